"""The MCP server, as the TypeScript SDK's client and the real Claude Code see it."""

import json

from tests.agents.steps import say, tool
from tests.agents.world import INSTALLED
from tests.world import PAW

UP_FRONT = {"ENABLE_TOOL_SEARCH": "false"}  # or Claude Code shows the model a tool only once it searches for it
CLIENT = """
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");
(async () => {
  const [command, ...args] = process.argv.slice(1);
  const client = new Client({ name: "test", version: "1" }), errors = [];
  client.onerror = (error) => errors.push(String(error));  // such as a line that is not JSON-RPC
  await client.connect(new StdioClientTransport({ command, args, env: process.env, cwd: "/" }));
  const call = (name, given = {}) => client.callTool({ name, arguments: given });
  const seen = {
    tools: (await client.listTools()).tools.map((tool) => tool.name),
    before: await call("get_session_status"),
    started: await call("start_session", { branches: ["feat/a"] }),
    after: await call("get_session_summary"),
    file: await call("read_file", { path: "README.md" }),
    refused: await call("purge_session", { confirm: false }),
  };
  await client.close();
  console.log(JSON.stringify({ ...seen, errors }));
})();
"""


def test_the_typescript_client(world):
    env = {"NODE_PATH": str(INSTALLED / "node_modules")}
    seen = json.loads(world.run("node", "-e", CLIENT, "--", *PAW, "mcp", "--repo", world.repo, env=env).stdout)
    assert {"get_specs", "radar", "land", "purge_session"} <= set(seen["tools"]) and not seen["errors"]
    assert seen["before"]["structuredContent"] == {"session": None}
    assert seen["started"]["structuredContent"]["outcome"] == "started"
    assert seen["after"]["structuredContent"]["summary"]["agent_count"] == 1
    assert seen["file"]["structuredContent"] == {"content": "one\ntwo\nthree\n"}
    assert seen["refused"]["isError"]
    assert world.agents()["feat/a"]["state"] != "stopped"  # the session outlives the server


def test_claude_code_as_the_orchestrator(world, model):
    world.env |= UP_FRONT
    world.commit({"notes.txt": "the password is swordfish\n"})
    servers = json.dumps({"mcpServers": {"paw": {"command": "git", "args": ["paw", "mcp"]}}})
    prompt = f"task-m {tool('mcp__paw__search_code', query='the password')} {say('Found')}"
    world.run("claude", "-p", "--mcp-config", servers, "--allowedTools", "mcp__paw", "--", prompt)
    assert {"mcp__paw__land", "mcp__paw__get_specs"} <= set(model.wait_done("task-m", "swordfish").tools)


def test_claude_code_as_a_worker(world, model):
    world.env |= UP_FRONT
    world.configure('[[mcp_servers]]\nname = "paw"\ncommand = "git"\nargs = ["paw", "mcp"]')
    world.settings(".claude/settings.json", {"permissions": {"allow": ["mcp__paw"]}})
    steps = f"{tool('WaitForMcpServers')} {tool('mcp__paw__publish_question', question='Which colour?')}"
    world.start("feat/a", args=["--cli", "claude", "--prompt", f"task-w {steps}"])
    tools = model.wait_done("task-w", '"published"').tools
    assert "mcp__paw__radar" in tools and "mcp__paw__land" not in tools
    world.wait_state("feat/a", "waiting")
    assert world.agents()["feat/a"]["waiting_for"] == "question: Which colour?"
