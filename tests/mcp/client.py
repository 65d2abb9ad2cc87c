"""A bare MCP client, which fails on anything but JSON-RPC on the server's standard output."""

import itertools
import json
import subprocess

from tests.world import PAW


class Client:
    def __init__(self, world, *args, cwd=None, env=None):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with open(world.base / "mcp.stderr", "ab") as errors:
            self.process = subprocess.Popen(
                [*PAW, "mcp", *args], cwd=cwd or world.repo, env=world.env | (env or {}), stderr=errors, **pipes
            )
        self._ids, self.replies = itertools.count(1), {}
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
        self.info = self.result(self.send("initialize", hello))["serverInfo"]
        self._write({"method": "notifications/initialized"})

    def send(self, method, params):
        self._write({"id": (number := next(self._ids)), "method": method, "params": params})
        return number

    def result(self, number):
        while number not in self.replies:
            reply = json.loads(self.process.stdout.readline())
            assert reply["jsonrpc"] == "2.0"
            self.replies[reply.get("id")] = reply
        return self.replies.pop(number)["result"]

    def tools(self):
        return {tool["name"]: tool for tool in self.result(self.send("tools/list", {}))["tools"]}

    def begin(self, tool, /, **arguments):
        return self.send("tools/call", {"name": tool, "arguments": arguments})

    def __call__(self, tool, /, **arguments):
        result = self.result(self.begin(tool, **arguments))
        assert not result.get("isError"), result
        assert json.loads(result["content"][0]["text"]) == result["structuredContent"]
        return result["structuredContent"]

    def error(self, tool, /, **arguments):
        result = self.result(self.begin(tool, **arguments))
        assert result["isError"], result
        return result["content"][0]["text"]

    def _write(self, message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        with self.process:
            try:
                self.process.communicate(timeout=20)
            finally:
                self.process.kill()
        assert any(failure) or self.process.returncode == 0
