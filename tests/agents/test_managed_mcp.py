"""A real Claude Code and a managed MCP server."""

import sys

from tests.agents.steps import hold, tool
from tests.world import alive, wait_for

SERVER = """\
import json, os, sys

print("serving", sys.argv[1], file=sys.stderr, flush=True)
for request in map(json.loads, sys.stdin):
    results = {
        "initialize": {
            "protocolVersion": request.get("params", {}).get("protocolVersion"),
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "who", "version": "1"},
        },
        "tools/list": {"tools": [{"name": "ask", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": f"{os.environ['WORD']} from {os.getpid()}"}]},
    }
    if "id" in request:
        found = results.get(request["method"])
        reply = {"result": found} if found else {"error": {"code": -32601, "message": "no such method"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
"""


def test_a_tool_is_called_before_and_after_a_restart(world, model):
    def configure(word):
        world.configure(
            f'[[mcp_servers]]\nname = "who"\ncommand = "{sys.executable}"\n'
            f'args = ["{world.base}/server.py", "{{session_id}}"]\nenv.WORD = "{word}"'
        )

    def use():
        listed = world.json("mcp", "list")["servers"][0]["agents"]
        return listed[0] if listed else {"pid": None}  # between its two launches

    world.write({"server.py": SERVER}, world.base)
    world.settings(".claude/settings.json", {"permissions": {"allow": ["mcp__who__ask"]}})
    configure("first-word")
    world.start("feat/a", args=["--cli", "claude", "--prompt", "task-a"])
    model.wait_done("task-a")
    first = wait_for(lambda: use()["pid"])
    world.paw("tell", "feat/a", f"{tool('mcp__who__ask')} {hold()}")
    model.wait_held()
    assert f"first-word from {first}" in model.latest("task-a").results[-1]

    configure("second-word")
    assert world.json("mcp", "restart", "who")["pending"] == ["feat/a"]  # it is in the middle of a turn
    assert use()["restart_pending"] and alive(first)
    model.release()
    second = wait_for(lambda: (pid := use()["pid"]) != first and pid, 60)
    world.wait_state("feat/a", "idle")
    world.paw("tell", "feat/a", str(tool("mcp__who__ask")))
    model.wait_done("task-a", f"first-word from {first}", f"second-word from {second}")
    assert not alive(first)
    assert world.paw("mcp", "logs", "who").stdout == "feat/a: serving feat-a\n" * 2
