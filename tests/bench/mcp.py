"""Each MCP read tool, once the server is up, on 10,000 files with a session of five agents."""

from functools import partial

from tests.bench import kit
from tests.mcp.client import Client
from tests.world import wait_for

CONFIG = """\
[specs]
type = "markdown"
[governance]
adr = "docs/adr"
docs = "docs"
dod = "docs/dod.md"
readme = "README.md"
security = "docs/dod.md"
test_strategy = "docs/dod.md"
constitution = "docs/dod.md"
"""
# These two snapshot whole worktrees, so they are held to the commands that do the same.
COMMANDS = {"radar": ["radar", "--json"], "get_changes": ["diff", "feat/0", "--json"]}
VALUES = {
    "agent": "feat/0",
    "branch": "feat/0",
    "branch_id": "feat-0",
    "id": "s7",
    "spec": "s7",
    "name": "coordination",
}
ARGUMENTS = {
    "get_adr": [{"query": "record 40"}],
    "get_doc": [{"path": "dod.md"}],
    "get_changes": [{"agent": "feat/0"}],
    "read_file": [{"path": "src/p3/m70/f1400.py"}],
    "search_code": [{"query": "value_"}, {"query": "value_9999_39"}],
    "wait_for_events": [{"timeout_seconds": 0}],
}


def rows():
    with kit.machine(10_000) as world:
        pages = {f"specs/s{n}.md": f"---\npaw_status: pending\n---\n# Spec {n}\n- [ ] Do it\n" for n in range(50)}
        pages |= {f"docs/adr/{n:04}-choice.md": f"# Record {n}\nStatus: accepted\n" for n in range(50)}
        world.commit(pages | {"docs/dod.md": "- [ ] Tests\n", ".git-paw/config.toml": CONFIG})
        for number, tree in enumerate(world.start(*(f"feat/{number}" for number in range(5)))):
            world.commit({"README.md": f"{number}\n"}, cwd=tree)
        world.configure('[supervisor]\ntest_command = "seq 1000"')
        world.paw("verify", "feat/0")  # so that there is a gate's output to read
        with Client(world) as call:
            wait_for(lambda: len(call("get_conflicts")["conflicts"]) == 10, 120)
            for name, tool in call.tools().items():
                needed = {key: VALUES.get(key) for key in tool["inputSchema"].get("required", [])}
                for arguments in ARGUMENTS.get(name, [needed]) if tool["annotations"]["readOnlyHint"] else ():
                    call(name, **arguments)
                    seconds = kit.median(partial(answered, call, name, arguments), 7)
                    work = f"MCP {name} {arguments.get('query', '')}".strip()
                    if name in COMMANDS:
                        command = kit.median(partial(world.paw, *COMMANDS[name], code=None), 7)
                        yield kit.ratio(f"{work}, 10,000 files", seconds, command, "command", 1)
                    else:
                        yield kit.limit(f"{work}, 10,000 files", seconds * 1000, 100, "ms")


def answered(call, name, arguments):
    call.result(call.begin(name, **arguments))
