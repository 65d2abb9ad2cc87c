"""What depends on an agent's CLI, its conversation or its sandbox, with that agent on another machine."""

import json
import sys
from pathlib import Path

import pytest

from paw.dashboard import preview
from paw.dashboard.picture import Repository, rows
from paw.errors import Forbidden
from paw.link import records, wire
from paw.link.outbox import Call
from paw.ops import callers
from paw.relay import agents_calls
from paw.state.model import SUPERVISOR, Task
from paw.status import listing
from tests.mcp.client import Client
from tests.session.test_control import CLAUDE, reply, say
from tests.session.test_interruptions import hook
from tests.world import ROOT, wait_for

pytestmark = pytest.mark.slow
SERVER = '[[mcp_servers]]\nname = "notes"\ncommand = "sh"\nargs = ["-c", "echo %s >&2"]\n'


def previewed(project, branch):
    repository = Repository(project, callers.of_member(SUPERVISOR))
    [row] = [row for row in rows(repository, listing.survey(project)[1]) if row.label == branch]
    shown = preview.Reader().read(row)
    return shown.kind, [line.text for line in shown.lines]


def test_its_conversation_is_previewed_counted_and_migrated(world, box, project):
    box.program("claude", CLAUDE)
    far = box.add("far", "--cli", "claude")
    wait_for(lambda: previewed(project, "far") == ("conversation", ["> The word is plum"]))
    conversation = world.agents()["far"]["cli_session_id"]
    world.paw("migrate", "far", "--cli", "dummy")
    say(box.home / ".claude", conversation, reply("a", 100))
    assert world.json("tokens")["total"]["output"] == 100
    assert "history-" in box.launches(far)[0]["args"][-1]
    assert world.agents()["far"]["cli"] == "dummy"

    world.wait_state("far", "idle")
    hook(box, far, "halt", "StopFailure", error="rate_limit", last_assistant_message="Resets at 5pm")
    wait_for(lambda: world.agents()["far"]["interrupted"] == "usage-limit")
    world.paw("continue")
    assert "cut off by a usage limit" in box.inputs(far)[-1]
    box.cut()
    assert world.json("tokens")["total"]["output"] == 100


def test_its_mcp_servers_are_listed_read_and_restarted(world, box):
    box.program("claude", 'exec dummy "$@"')
    world.configure(box.table() + SERVER % "first")
    far = box.add("far", "--cli", "claude")

    def run_server():
        args = box.launches(far)[-1]["args"]
        server = json.loads(Path(args[args.index("--mcp-config") + 1]).read_text())["mcpServers"]["notes"]
        box.run(server["command"], *server["args"])

    run_server()
    assert [use["branch"] for use in world.json("mcp", "list")["servers"][0]["agents"]] == ["far"]
    assert world.paw("mcp", "logs", "notes").stdout == "far: first\n"
    world.configure(box.table() + SERVER % "second")
    assert world.json("mcp", "restart", "notes")["pending"] == ["far"]  # its screen does not show it to be idle
    assert "restarts when idle" in world.paw("mcp", "list").stdout
    world.paw("restart", "far")
    box.launches(far, 2)
    run_server()
    assert "far: second" in world.paw("mcp", "logs", "notes", "--agent", "far").stdout
    world.paw("broker", "reload")


def test_a_headless_agent_asks_finishes_and_is_billed(world, box):
    box.program("scripted", f'exec {sys.executable} -S {ROOT}/tests/session/acp_agent.py "$@"')
    world.configure(box.table() + '[clis.scripted]\ncommand = "scripted"\nacp_args = "--acp"\n')
    box.add("far", "--headless", "--cli", "scripted", "--prompt", "Make a file\nask one")
    wait_for(lambda: world.agents()["far"]["waiting_for"] == "touch one")
    world.paw("tell", "far", "--raw", "1")
    wait_for(lambda: world.agents()["far"]["done"])
    assert world.git("show", "far:one") == "made"
    assert wait_for(lambda: world.json("tokens")["agents"][0]["cost_usd"]) == 0.25
    assert "Wrote" in world.paw("logs", "far").stdout


def test_its_mcp_tools_and_http_routes_see_the_whole_session(world, box, project):
    [near] = world.start("near")
    world.commit({"near.txt": "near\n"}, near)
    far = box.add("far")
    tip = box.commit({"far.txt": "far\n"}, far)
    env = box.launches(far)[-1]["env"]
    with Client(box, cwd=far, env=env) as call:
        assert "list_hosts" not in call.tools()
        assert [one["branch"] for one in call("get_session_status")["session"]["agents"]] == ["near", "far"]
        assert [one["name"] for one in call("get_branches")["branches"] if one["current"]] == ["far"]
        assert tip in json.dumps(call("get_recent_commits", branch="HEAD", limit=1))
        assert "+near" in call("get_diff", branch="near")["diff"]
        assert "far.txt" in json.dumps(call("get_changes"))
        assert call("read_file", path="far.txt")["content"] == "far\n"
        call("send_message", to="near", text="hello")
        for tool in ("radar", "get_conflicts", "get_intents", "get_learnings", "read_messages", "get_session_summary"):
            call(tool)
        assert call("wait_for_events", timeout_seconds=0)["last_seq"]
    with Client(world) as owner:
        [host] = owner("list_hosts")["hosts"]
        assert (host["name"], host["agents"], host["survey"]["missing"]) == ("box", 1, [])
    for route, wanted in (("status", "agent-near"), ("log", "last_seq"), ("messages/agent-far", "last_seq")):
        assert wanted in box.run("curl", "-sf", f"{env['GIT_PAW_BROKER_URL']}/{route}").stdout

    # A host writes its calls itself, so the hub must not rely on the command line's checks.
    def ask(operation, **arguments):
        return agents_calls.do(project, "box", Call("1", project.agent("far").uid, operation, wire.encode(arguments)))

    with pytest.raises(Forbidden):
        ask("launch.add", tasks=[Task("copy", fork_of="agent-near")], options={})
    assert ask("launch.preview", tasks=[Task("child")], options={})["session"]["secret"] == ""


def test_a_host_gets_no_other_branch_than_its_agents_need(world, box):
    world.git("switch", "-c", "private")
    secret = world.commit({"secret.txt": "secret\n"})
    world.git("branch", "not-yet-private", "main")
    world.git("update-ref", "refs/remotes/origin/private", secret)
    world.git("tag", "v1")
    world.start("near")
    world.paw("add", "former")
    world.paw("remove", "former")
    far = box.add("far", "--base", "main")
    tip = box.commit({"far.txt": "far\n"}, far)
    as_far = {"cwd": far, "env": box.launches(far)[-1]["env"]}

    for base in (
        "private",
        "refs/heads/private",
        "origin/private",
        "not-yet-private",
        "near",
        "v1",
        secret,
        ":/Change",
    ):
        assert "only what is there" in box.paw("add", "child", "--base", base, code=1, **as_far).stderr
    assert "specs or issues" in box.paw("add", "--issue", "1", code=1, **as_far).stderr
    assert "former" not in box.paw("undo", "--list", **as_far).stdout
    with Client(box, **as_far) as call:
        assert [one["name"] for one in call("get_branches")["branches"]] == ["far", "main"]
        for name in ("private", "near", secret):
            assert secret not in json.dumps(call("get_recent_commits", branch=name)).replace(name, "")
            assert not call("get_diff", branch=name, base="main")["diff"]
        assert "+far" in call("get_diff", branch=tip[:10], base="far~1")["diff"]

    box.paw("add", "usual", **as_far)
    box.paw("add", "stacked", "--base", "far", **as_far)
    box.paw("add", "pinned", "--base", "far~1", **as_far)
    bases = [world.agents()[name]["base"] for name in ("usual", "stacked", "pinned")]
    assert bases == ["main", "far", world.git("rev-parse", "main")]
    box.git("cat-file", "-e", secret, cwd=far, code=1)


def test_a_branch_whose_name_describes_a_commit_does_not_bring_that_to_a_host(world, box):
    world.git("remote", "add", "origin", world.base / "nowhere")
    world.git("switch", "-c", "private")
    secret = world.commit({"secret.txt": "secret\n"})
    world.git("switch", "main")
    branch = f"fix-v1-1-g{secret[:7]}"
    far = box.add(branch)
    tip = box.commit({"far.txt": "far\n"}, far)
    assert "far.txt" in world.paw("diff", branch, "--stat").stdout
    assert world.git("rev-parse", branch) == tip
    box.git("cat-file", "-e", secret, cwd=far, code=1)


def test_a_base_that_git_svn_tracks_reaches_a_host(world, box):
    start = world.git("rev-parse", "main")
    world.git("update-ref", "refs/remotes/git-svn", start)
    far = box.add("far", "--base", "git-svn")
    assert box.git("rev-parse", "git-svn", cwd=far) == start


def test_an_agents_commits_never_become_the_main_checkout_of_its_host(world, box):
    world.git("switch", "--orphan", "pages")
    world.commit({"index.html": "private\n"})
    far = box.add("far", "--base", "main")
    box.commit({"far.txt": "far\n"}, far)
    world.paw("restart", "far")
    assert not box.git("ls-files", cwd=far.with_name("shop"))


@pytest.mark.skipif(sys.platform != "linux", reason="needs bubblewrap")
def test_a_sandbox_holds_on_both_machines(world, box, project):
    for machine in (world, box):  # this CLI runs a script once that is there
        machine.program("claude", "until [ -e go ]; do sleep 0.1; done; sh probe; exec cat")
    world.configure(box.table() + "[sandbox]\nenabled = true\n")
    [near] = world.start("near", args=["--cli", "claude"])
    far = box.add("far", "--cli", "claude")
    [settings] = box.home.glob(".local/share/git-paw/repos/*/hub.json")
    closed = {
        far: [settings, settings.with_name("state.db"), next(Path(box.sockets).glob("*/default"))],
        near: [project.db.path, Path(records.links(project).get("box").socket), world.config_file],
    }
    for branch, worktree in (("far", far), ("near", near)):
        assert all(path.exists() for path in closed[worktree])
        probe = f"""
            ls -d README.md {" ".join(map(str, closed[worktree]))} > seen
            .git-paw/scripts/broker.sh commit Looked && .git-paw/scripts/broker.sh done
        """
        world.write({"probe": probe, "go": ""}, worktree)
        wait_for(lambda branch=branch: world.agents()[branch]["done"])
        assert world.git("show", f"{branch}:seen") == "README.md"
        assert not world.json("sandbox", "why", "--agent", branch, "--path", closed[worktree][0])["allowed"]
    assert world.json("sandbox", "why", "--agent", "far", "--path", far / "seen", "--op", "write")["allowed"]
