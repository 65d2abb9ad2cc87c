import json
import os
import subprocess

import pytest

from tests.world import PAW, wait_for


@pytest.mark.parametrize("count", [1, 7, 12, 25])
def test_each_agent_gets_its_own_prompt_once_in_its_own_worktree(world, count):
    world.program("dummy", 'for last; do :; done; echo "${last##*task-}" >>got; git branch --show-current >>got; cat')
    world.paw("start", *(f"--task=feat/n{number}=task-{number}" for number in range(count)))
    agents = world.agents()
    assert len({entry["pane_id"] for entry in agents.values()}) == count
    for number in range(count):
        got = world.base / f"shop-feat-n{number}" / "got"
        wait_for(lambda got=got: got.exists() and got.read_text().count("\n") == 2)
        assert got.read_text() == f"{number}\nfeat/n{number}\n"
    if count == 25:
        refused = world.paw("add", "one-too-many", code=1)
        assert "split into multiple sessions" in refused.stderr
        assert not world.git("branch", "--list", "one-too-many")


def test_bad_requests_are_refused_before_anything_is_created(world):
    world.git("branch", "team")
    world.git("worktree", "add", "-q", "-b", "mine", "../elsewhere")
    world.write({"../shop-blocked/file": "x"})
    cases = {
        "not a valid branch name": ["--branches", "ok,tidy the docs"],
        "'..'": ["--branches", "a..b"],
        ".lock": ["--branches", "x.lock"],
        "leading -": ["--branches=-n"],
        "share the agent id 'feat-x'": ["--branches", "feat/x,feat-x"],
        "cannot hold both": ["--branches", "team/fix"],
        "already has an agent": ["--branches", "a,a"],
        "is checked out in": ["--branches", "main"],
        "elsewhere": ["--branches", "mine"],
        "in the way": ["--branches", "blocked"],
        "unknown CLI 'nope'": ["--branches", "a", "--cli", "nope"],
        "needs `claude`": ["--branches", "a", "--cli", "claude"],
        "model_args": ["--branches", "a", "--model", "m"],
        "not a branch or commit": ["--branches", "a", "--base=--help"],
        "no preset": ["--preset", "nope"],
        "cannot read": ["--branches", "a", "--prompt-file", "nope"],
        "split into multiple sessions": ["--branches", ",".join(f"n{n}" for n in range(26))],
    }
    before = world.git("for-each-ref"), sorted(os.listdir(world.base))
    for message, args in cases.items():
        assert message in world.paw("start", *args, code=1).stderr
    assert "name the branches" in world.paw(code=2).stderr
    assert (world.git("for-each-ref"), sorted(os.listdir(world.base))) == before
    assert world.json("status") == {"session": None}
    assert world.run("tmux", "ls", code=None).returncode


def test_a_missing_program_or_commit_or_a_bad_config_is_named(world):
    tools = world.base / "tools"
    tools.mkdir()
    for missing in ("git", "tmux"):
        refused = world.run(*PAW, "start", "--branches", "a", env={"PATH": str(tools)}, code=1)
        assert f"{missing} was not found" in refused.stderr or "Python" in refused.stderr
        (tools / missing).symlink_to(world.run("sh", "-c", f"command -v {missing}").stdout.strip())
    world.write({".git-paw/config.toml": "mouse = 3\n"})
    assert "config.toml: mouse: expected true or false" in world.paw("start", "--branches", "a", code=1).stderr
    world.git("init", "-q", "../empty")
    assert "no commit yet" in world.paw("start", "--branches", "a", cwd=world.base / "empty", code=1).stderr
    assert os.listdir(world.base / "empty") == [".git"]
    assert "not inside a git repository" in world.paw("status", cwd=world.home, code=1).stderr


def test_dry_run_shows_the_plan_and_writes_nothing(world):
    world.configure('worktree_placement = "child"\n[presets.back]\nbranches = ["feat/api"]\ncli = "typed"')
    shown = world.json("start", "--preset", "back", "--task", "fix/db=Mend it", "--dry-run")
    assert [(one["branch"], one["cli"], one["prompt"]) for one in shown["agents"]] == [
        ("feat/api", "typed", ""),
        ("fix/db", "dummy", "Mend it"),
    ]
    assert shown["agents"][0]["worktree_path"] == str(world.repo / ".git-paw/worktrees/feat-api")
    assert not (world.home / ".local").exists() and not (world.repo / ".git-paw").exists()


def test_two_starts_at_once_give_one_session(world):
    argv = [*PAW, "start", "--branches", "a,b", "--prompt", "go"]
    starts = [subprocess.Popen(argv, cwd=world.repo, env=world.env, stdin=subprocess.DEVNULL) for _ in range(2)]
    assert [start.wait(60) for start in starts] == [0, 0]
    assert world.tmux("ls", "-F", "#{session_name}") == "paw-shop"
    assert len(world.launches(world.base / "shop-a")) == 1
    again = world.paw("start", "--task", "c=new work")
    assert "not applied: c and its prompt" in again.stderr and "git paw add" in again.stderr
    assert list(world.agents()) == ["a", "b"]


def test_stop_and_start_resume_each_conversation_without_repeating_the_prompt(world):
    world.configure(
        '[clis.keeper]\ncommand = "dummy"\nprompt_args = "{{PROMPT}}"\n'
        'session_id_args = "--id {{SESSION_ID}}"\nresume_args = "--resume {{SESSION_ID}}"',
        broker=False,
    )
    a, b = world.start("a", "b", args=["--cli", "keeper", "--prompt", "go"])
    ids = {name: entry["cli_session_id"] for name, entry in world.agents().items()}
    assert world.launches(a)[0]["args"] == ["--id", ids["a"], "go"] and ids["a"] != ids["b"]
    world.launches(b)
    world.write({"wip": "kept"}, a)
    world.paw("stop")
    assert world.json("status")["status"] == "stopped"
    world.paw("start")
    assert world.launches(b, 2)[1]["args"] == ["--resume", ids["b"]]
    world.launches(a, 2)
    world.tmux("kill-server")
    wait_for(lambda: world.json("status")["status"] == "stale")
    world.paw("start")
    assert world.launches(a, 3)[2]["args"] == ["--resume", ids["a"]]
    assert (a / "wip").read_text() == "kept"
    world.paw("stop", "a")
    assert [entry["state"] == "stopped" for entry in world.agents().values()] == [True, False]
    world.paw("restart", "a")
    assert world.launches(a, 4)[3]["args"] == ["--resume", ids["a"]]


def test_a_cli_that_exits_leaves_a_shell_that_is_never_typed_into(world):
    world.program("dummy", "echo launched >>count; echo it broke; exit 3")
    [tree] = world.start("a")
    world.wait_state("a", "exited")
    status = world.json("status")
    assert (status["status"], status["tmux_running"], status["worktrees"][0]["exit_code"]) == ("stopped", True, 3)
    assert "it broke" in world.screen("a")
    assert "not running" in world.paw("tell", "a", "touch oops", code=1).stderr
    assert "No stale sessions" in world.paw("purge", "--stale").stdout
    world.paw("start")
    wait_for(lambda: (tree / "count").read_text() == "launched\n" * 2)


@pytest.mark.slow
def test_an_agent_added_while_paused_holds_its_prompt(world):
    assert "No active session" in world.paw("pause").stdout
    world.start("a")
    world.paw("pause")
    assert "already paused" in world.paw("pause").stdout
    assert "broker" not in world.tmux("list-windows", "-F", "#{window_name}")
    world.paw("add", "b", "--prompt", "held-task")
    tree = world.base / "shop-b"
    assert world.launches(tree)[0]["args"] == []
    world.wait_state("b", "idle")
    assert not world.events(tree, "input")
    world.paw("start")
    [typed] = world.inputs(tree)
    assert typed.endswith("held-task") and len(world.launches(tree)) == 1


@pytest.mark.slow
def test_tasks_beyond_the_limit_wait_for_a_free_place(world):
    world.paw("start", "--branches", "a,b", "--max-agents", "1")
    world.paw("add", "c", "--after", "a")
    assert [entry["state"] == "queued" for entry in world.agents().values()] == [False, True, True]
    assert "not an agent" in world.paw("add", "d", "--after", "nobody", code=1).stderr
    assert world.json("tell", "b", "early word")["deliveries"][0]["state"] == "queued"
    world.run(".git-paw/scripts/broker.sh", "done", cwd=world.base / "shop-a")
    assert world.inputs(world.base / "shop-b") == ["[git-paw] early word"]
    assert world.agents()["c"]["state"] == "queued"


def test_fork_carries_commits_and_uncommitted_work(world):
    world.configure("", broker=False)
    [source] = world.start("a")
    tip = world.commit({"done.txt": "1"}, source)
    world.write({"README.md": "edited", "new.txt": "2"}, source)
    world.paw("fork", "a", "a2")
    copy = world.base / "shop-a2"
    assert world.git("rev-parse", "HEAD", cwd=copy) == tip
    assert world.git("status", "--porcelain", cwd=copy) == world.git("status", "--porcelain", cwd=source)
    assert world.agents()["a2"]["base"] == "main"


@pytest.mark.slow
def test_a_worker_acts_only_on_itself_and_its_descendants(world):
    world.configure("", broker=False)
    a, _ = world.start("a", "b")
    inside = {"cwd": a, "env": world.launches(a)[0]["env"]}
    world.paw("add", "kid", **inside)
    assert world.agents()["kid"]["parent"] == "agent-a"
    assert world.launches(world.base / "shop-kid")[0]["env"]["GIT_PAW_AGENT_ID"] == "agent-kid"
    for args in (["stop", "b"], ["remove", "b"], ["tell", "b", "hi"], ["purge", "--force"], ["stop"]):
        assert "may" in world.paw(*args, code=1, **inside).stderr
    world.paw("stop", "--children", **inside)
    assert [name for name, entry in world.agents().items() if entry["state"] == "stopped"] == ["kid"]
    world.paw("rename", "a", "boss")
    world.paw("remove", "boss", "--children")
    assert list(world.agents()) == ["b"]
    discovery = json.loads((world.repo / ".git-paw/sessions/paw-shop.json").read_text())
    assert [entry["branch_id"] for entry in discovery["agents"]] == ["agent-b"]


def test_without_a_broker_branches_may_share_an_id(world):
    world.configure("", broker=False)
    world.paw("start", "--task", "feat/x=one", "--task", "feat-x=two")
    prompts = [world.launches(entry["worktree_path"])[0]["args"][-1] for entry in world.agents().values()]
    assert prompts == ["one", "two"]
    assert "unrecognized" in world.json("status", "--bogus", code=2)["error"]
