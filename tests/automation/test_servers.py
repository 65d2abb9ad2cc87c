"""Managed MCP servers, with a stand-in for Claude Code that runs them as it does."""

import json
import subprocess
from pathlib import Path

import pytest

from paw.agent import mcp_servers
from paw.session import mcp_restart
from tests.world import wait_for

SERVER = """
[[mcp_servers]]
name = "notes"
command = "sh"
args = ["-c", 'echo "$1 $TOKEN" >&2; echo ready; exec cat', "sh", "{session_name} $(nothing)"]
env.TOKEN = "it's-secret"
"""


@pytest.mark.slow
def test_a_server_is_handed_over_logged_and_dropped_by_a_reload(world, project):
    world.program("claude", 'exec dummy "$@"')
    world.configure(SERVER + '[[mcp_servers]]\nname = "off"\ndisabled = true')
    [tree] = world.start("feat/a", args=["--cli", "claude"])
    args = world.launches(tree)[0]["args"]
    given = Path(args[args.index("--mcp-config") + 1]).read_text()
    [(name, server)] = json.loads(given)["mcpServers"].items()
    assert name == "notes" and "secret" not in given + str(args)

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([server["command"], *server["args"]], **pipes) as running:
        assert running.stdout.readline() == b"ready\n"
        listed = world.json("mcp", "list")["servers"]
    assert [[use["pid"] for use in one["agents"]] for one in listed] == [[running.pid], []]
    assert world.paw("mcp", "logs", "notes").stdout == "feat/a: feat/a $(nothing) it's-secret\n"
    assert "a worker may not" in world.paw("mcp", "restart", "notes", cwd=tree, code=1).stderr
    assert "the servers are: notes, off" in world.paw("mcp", "restart", "nope", code=1).stderr

    log = project.mcp_log("feat-a", "notes")
    log.write_text("old\n" * mcp_servers.MAX_LOG_BYTES + "newest\n")
    mcp_servers.trim_logs(project)
    assert log.stat().st_size == mcp_servers.MAX_LOG_BYTES and log.read_text().endswith("newest\n")

    world.paw("broker", "start")
    world.run("curl", "-s", project.session.origin + "/status")  # it is serving
    world.configure("")
    world.paw("broker", "reload")
    assert [agent.id for agent in wait_for(lambda: mcp_restart.owed(project))] == ["feat-a"]
    assert len(world.launches(tree)) == 1  # its screen shows no input box, so it is not known to be idle
    world.paw("restart", "feat/a")
    assert "--mcp-config" not in world.launches(tree, 2)[1]["args"] and not mcp_restart.owed(project)
