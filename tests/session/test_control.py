"""Token totals, headless runs and migration, with shell scripts that keep Claude Code's formats."""

import json
import os
import subprocess

import pytest

from paw.delivery import headless
from paw.session import migrate
from paw.state.model import Agent, Launch, Task
from paw.status import tokens
from paw.status.tokens import Count, Usage
from tests.world import PAW, wait_for

# Saves a conversation under the id that it is given, and then waits at a prompt.
CLAUDE = """
while [ $# -gt 0 ]; do
    case $1 in --session-id | --resume) echo "$1 $2" >>"$DUMMY_RECORDS/claude"; id=$2;; esac
    shift
done
mkdir -p ~/.claude/projects/p
echo '{"type":"user","uuid":"1","message":{"content":"The word is plum"}}' >>~/.claude/projects/p/$id.jsonl
exec cat </dev/tty
"""


def reply(name, output):
    usage = {"input_tokens": 1, "output_tokens": output, "cache_read_input_tokens": 10}
    return json.dumps({"type": "assistant", "uuid": name, "message": {"id": name, "usage": usage}}) + "\n"


def say(folder, conversation, *lines):
    (folder / "projects/p").mkdir(parents=True, exist_ok=True)
    with open(path := folder / f"projects/p/{conversation}.jsonl", "a") as file:
        file.writelines(lines)
    return path


def enrol(project, name, *conversations, cli="claude", fork_of=None, **launched):
    launch = Launch(conversations=[["claude", conversation] for conversation in conversations], **launched)
    agent = Agent(name, name, f"/{name}", cli, "main", "", "ready", launch=launch)
    project.agents.put(name, agent)
    project.tasks.put(name, Task(name, fork_of=fork_of))
    return agent


def test_each_response_counts_once_for_the_agent_that_got_it(world, project):
    home, elsewhere = world.home / ".claude", world.base / "elsewhere"
    parent = enrol(project, "parent", "one")
    enrol(project, "fork", "two", "three", fork_of="parent")
    enrol(project, "away", "four", homes={"CLAUDE_CONFIG_DIR": str(elsewhere)})
    say(home, "one", reply("a", 100), reply("a", 100))
    say(home, "two", reply("a", 100), reply("b", 5))
    last = say(home, "three", reply("b", 5), reply("c", 7))
    say(elsewhere, "four", reply("d", 9))
    tokens.before_removal(project, parent)
    project.agents.delete("parent")
    assert {name: count.usage for name, count in tokens.counts(project).items()} == {
        "fork": Usage(2, 12, 20),
        "away": Usage(1, 9, 10),
    }

    say(home, "three", reply("c", 8), reply("e", 1)[:30])
    assert tokens.counts(project)["fork"] == Count(Usage(2, 13, 20), approximate=True)
    say(home, "three", reply("e", 1)[30:])
    assert tokens.counts(project)["fork"] == Count(Usage(3, 14, 30))
    last.unlink()
    os.mkfifo(last)
    assert tokens.counts(project)["fork"] == Count(Usage(3, 14, 30))


def test_unknown_is_never_zero(world, project):
    enrol(project, "unread", cli="dummy")
    enrol(project, "silent", "none-yet")
    enrol(project, "moved", "one", cli="dummy")
    say(world.home / ".claude", "one", reply("a", 12_000))
    entries = world.json("tokens")["agents"]
    assert [(one["total"], one["approximate"]) for one in entries] == [(None, False), (None, False), (12011, True)]
    assert [line.split()[-1] for line in world.paw("tokens").stdout.splitlines()] == [
        *("TOTAL", "unknown", "unknown", "12,011~", "12,011~")
    ]
    shown = [tokens.compact(Count(Usage(total))) for total in (0, 999, 1000, 999_999)]
    assert [*shown, tokens.compact(Count())] == ["0", "999", "1.0k", "1.0M", "-"]


def test_a_headless_run_lands_and_one_that_breaks_off_does_not(world, project):
    ended = {"type": "result", "session_id": "s-1", "result": "Wrote \x1b[2Jit", "total_cost_usd": 0.25}
    ended["modelUsage"] = {"m": {"inputTokens": 7, "outputTokens": 3}}
    world.write({"ended": json.dumps(ended)}, world.home)
    world.program(
        "claude", 'cat >/dev/null; echo hi >"$GIT_PAW_BRANCH"; [ -f a ] && exec cat ~/ended; echo out of memory >&2'
    )
    world.configure('[supervisor]\ntest_command = "test -f a"', broker=False)
    for branch in "ab":
        world.paw("add", branch, "--headless", "--cli", "claude", "--prompt", "Write a file\nwith care")
    for branch in "ab":
        world.wait_state(branch, "exited")
    good, bad = world.agents().values()
    assert (good["done"], good["note"], good["cli_session_id"]) == (True, "finished: Wrote it", "s-1")
    assert (bad["done"], bad["exit_code"]) == (False, 1) and bad["note"].endswith("before finishing: out of memory")
    assert world.git("log", "--format=%B", "main..a") == "Write a file\n\nWrote it"
    assert "out of memory" in headless.log_file(project, project.agent("b")).read_text()
    counted = world.json("tokens", "a")["agents"][0]
    assert (counted["total"], counted["cost_usd"]) == (10, 0.25)
    assert world.json("land")["landed"] == ["a"] and (world.repo / "a").exists()


@pytest.fixture
def talking(world):
    """The worktree of agent `a`, which has a conversation."""
    world.program("claude", CLAUDE)
    world.program("broken", "while [ -f ~/hold ]; do sleep 0.05; done; echo no licence; exit 3")
    world.configure('[clis.broken]\ncommand = "broken"')
    [tree] = world.start("a", args=["--cli", "claude", "--model", "big", "--prompt", "first task"])
    wait_for(lambda: list(world.home.glob(".claude/projects/p/*")))
    return tree


def assert_restored(world):
    wait_for(lambda: len((world.records / "claude").read_text().split()) == 4)
    _, begun, flag, resumed = (world.records / "claude").read_text().split()
    entry = world.agents()["a"]
    assert (flag, resumed, entry["cli"], entry["model"], entry["queued_messages"]) == (
        "--resume",
        begun,
        "claude",
        "big",
        0,
    )


@pytest.mark.slow
def test_migrate_restores_the_old_cli_or_hands_over_the_history(world, talking):
    for arguments, complaint in [
        (["claude"], "already runs"),
        (["nope"], "unknown CLI"),
        (["dummy", "-m", "x"], "model"),
    ]:
        assert complaint in world.paw("migrate", "a", "--cli", *arguments, code=1).stderr
    assert "exit status 3: no licence" in world.paw("migrate", "a", "--cli", "broken", code=1).stderr
    assert_restored(world)

    world.paw("migrate", "a", "--cli", "dummy")
    [named] = [word for word in world.launches(talking)[0]["args"][-1].split() if "history-" in word]
    assert "The word is plum" in (talking / named.rstrip(",")).read_text()
    assert "first task" in (talking / ".git-paw/AGENTS.local.md").read_text()
    assert "cannot read dummy's" in world.paw("migrate", "a", "--cli", "claude", code=1).stderr


def test_the_old_cli_comes_back_although_migrate_was_killed(world, project, talking):
    (world.home / "hold").touch()
    with subprocess.Popen([*PAW, "migrate", "a", "--cli", "broken"], cwd=world.repo, env=world.env) as command:
        wait_for(lambda: migrate.pending(project).all())
        command.kill()
    (world.home / "hold").unlink()
    assert_restored(world)
    assert not migrate.pending(project).all()


def test_removing_a_parent_charges_nothing_to_its_fork(world, talking):
    world.paw("fork", "a", "b")
    world.paw("stop")  # so that no dashboard reads the parent first
    for entry, own in zip(world.agents().values(), ([], [reply("b", 5)]), strict=True):
        say(world.home / ".claude", entry["cli_session_id"], reply("a", 100), *own)
    world.paw("remove", "a")
    assert world.json("tokens")["total"]["output"] == 5


@pytest.mark.slow
def test_a_fork_that_was_migrated_lands_with_its_sources_commits(world, talking):
    world.commit({"theirs": "1\n"}, talking)
    world.paw("fork", "a", "b")
    fork = world.agents()["b"]
    wait_for((world.home / f".claude/projects/p/{fork['cli_session_id']}.jsonl").exists)
    world.paw("migrate", "b", "--cli", "dummy")
    world.commit({"mine": "1\n"}, fork["worktree_path"])
    world.paw("land", "b", "--no-gates")
    assert (world.repo / "theirs").exists() and (world.repo / "mine").exists()
