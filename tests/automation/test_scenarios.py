import json
import subprocess

import pytest

from paw.automation.scenarios import file, start
from paw.errors import PawError
from tests.world import PAW, wait_for

HEAD = 'version = 1\n[scenario]\nname = "tracing"\ngoal = "Trace it all"\n'
TRIGGER = '[[trigger]]\nname = "t"\n'
MESSAGE = 'action = { type = "message", body = "hi", deliver.topic = "x" }\n'


def member(name, **keys):
    return "[[sessions]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in {"name": name, **keys}.items())


def traces(world, *repos):
    """All that a start could leave behind."""
    return (
        [(world.git("for-each-ref", cwd=repo), world.git("worktree", "list", cwd=repo)) for repo in repos],
        [
            (world.git("status", "--porcelain", "--ignored", cwd=repo), (repo / ".git/info/exclude").read_text())
            for repo in repos
        ],
        sorted(path.name for path in world.base.iterdir() if not path.name.startswith(".")),
        world.tmux("list-panes", "-aF", "#{pane_id}", code=None),
        world.json("scenario", "list"),
    )


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        (HEAD.replace("1", "2") + member("a"), "version: 2 is not a version"),
        (HEAD.replace("tracing", "Big One") + member("a"), "scenario.name: 'Big One' is not a name"),
        (HEAD, "sessions: is required"),
        (HEAD + member("a", tsak="x"), r"sessions\[1\].tsak: is not a key"),
        (HEAD + member("a") + member("a"), r"sessions\[2\].name: 'a' is used twice"),
        (HEAD + member("a") + member("b", repo="../nowhere"), r"sessions\[2\].repo: .* does not exist"),
        (HEAD + member("a") + member("b", agent="nope"), r"sessions\[2\].agent: .*nope"),
        (HEAD + member("a") + member("b", base="nope"), r"sessions\[2\].base: .*not a branch"),
        (HEAD + member("a", branch="a..b"), r"sessions\[1\].branch: .*not a valid branch"),
        (HEAD + member("a", after=["c"]), r"sessions\[1\].after: 'c' is neither"),
        (HEAD + member("a", after=["b"]) + member("b", after=["a"]), "sessions: .*wait for each other"),
        (HEAD + member("a", shared=True), r"sessions\[1\].name: no agent 'a'"),
        (HEAD + member("a", agent_hooks=False), r"sessions\[1\]: agent_hooks = false is not supported"),
        (HEAD + member("a", includes=["x"]), r"sessions\[1\]: includes is not supported"),
        (HEAD + member("a", role="r") + TRIGGER + 'watch.role = "q"\n' + MESSAGE, r"trigger\[1\].watch.role: .*\(r\)"),
    ],
)
def test_a_fault_names_the_file_key_and_cause(project, text, fault):
    with pytest.raises(PawError, match=f"^team.toml: {fault}"):
        start.start(file.parse(text, "team.toml"), "team.toml", project.root)
    assert not project.session


@pytest.mark.slow
def test_a_team_across_repositories(world):
    api = world.make_repo("api")
    [old] = world.start("old")
    text = (
        HEAD
        + member("web", role="builder", task="Build the page")
        + member("docs", after=["web"], task="Document it")
        + member("back", repo=str(api), task="Build the API")
        + member("old", shared=True, role="reviewer")
        + TRIGGER
        + 'watch = { role = "builder", debounce = "0s" }\n'
        + 'action = { type = "message", body = "Review {changed_files}", deliver.inbox = "back" }\n'
    )
    assert "a worker may not" in world.paw("scenario", "start", "-", input=text, cwd=old, code=1).stderr
    started = world.json("scenario", "start", "-", input="\ufeff" + text.replace("\n", "\r\n"))
    assert started["status"] == "running"
    assert {one["name"]: one["state"] for one in started["sessions"]}["docs"] == "queued"
    web, back = world.base / "shop-tracing-web", world.base / "api-tracing-back"
    [launch] = world.launches(web)
    assert "Build the page\n\nYou are web (builder)" in launch["args"][-1] and f"back in {api}" in launch["args"][-1]
    assert launch["env"]["GIT_PAW_SCENARIO_ROLE"] == "builder"
    manifest = json.loads(world.paw("store", "get", "--shared", f"scenarios/{started['id']}/manifest-back.json").stdout)
    assert [one["name"] for one in manifest["siblings"]] == ["web", "docs", "old"]
    assert "exists already" in world.paw("scenario", "start", "-", input=text, code=1).stderr

    wait_for(lambda: world.write({"page.html": "x"}, web) or world.events(back, "input"))
    assert "Review page.html" in world.inputs(back)[0]
    assert "a worker may not" in world.paw("scenario", "stop", "tracing", cwd=web, code=1).stderr
    world.commit({"api.py": "x"}, back)
    assert world.json("scenario", "stop", "tracing", cwd=api)["status"] == "stopped"
    assert world.json("trigger", "status", "tracing/t")["state"] == "disabled"
    assert world.json("scenario", "resume", "tracing")["status"] == "running"
    assert world.launches(web, 2)[1]["env"]["GIT_PAW_SCENARIO_NAME"] == "tracing"

    assert "web has 1 uncommitted change" in world.paw("scenario", "delete", "tracing", code=1).stderr
    assert back.exists()
    world.paw("scenario", "delete", "tracing", "--force")
    assert list(world.agents()) == ["old"] and len(world.launches(old)) == 1
    assert not back.exists() and world.git("show", "tracing/back:api.py", cwd=api) == "x"
    assert world.json("scenario", "list") == {"scenarios": []}
    assert world.tmux("list-sessions", "-F", "#S") == "paw-shop"


@pytest.mark.parametrize("third", ["shop", "api"])
def test_a_third_member_that_fails_leaves_nothing(world, third):
    api = world.make_repo("api")
    world.configure("[worktree.hooks]\non_create = 'case {worktree_id} in *-c) echo no room >&2; exit 1; esac'")
    before = traces(world, world.repo, api)
    text = HEAD + member("a", star=True, task="Go") + member("b", after=["a"]) + member("c", repo=f"../{third}")
    failed = world.paw("scenario", "start", "-", input=text, code=1)
    assert "tracing/c: " in failed.stderr and "no room" in failed.stderr
    assert traces(world, world.repo, api) == before


def test_a_start_that_is_killed_is_taken_back_by_the_next(world):
    api = world.make_repo("api")
    world.write({"team.toml": HEAD + member("a") + member("b", repo=str(api))})
    world.write({".git-paw/config.toml": "[worktree.hooks]\non_create = 'kill -9 $PPID'"}, api)
    killed = subprocess.run([*PAW, "scenario", "start", "team.toml"], cwd=world.repo, env=world.env, check=False)
    assert killed.returncode == -9
    assert world.json("scenario", "status", "tracing")["status"] == "errored"
    (api / ".git-paw/config.toml").unlink()
    assert world.json("scenario", "start", "team.toml")["status"] == "running"
