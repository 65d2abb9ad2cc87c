"""The commands, helper verbs, routes and MCP tools of a running session, at a usual size and at a large one.

The large one has 100,000 files in place of 10,000, a million messages and a 1 GB pane log. Work that
must read every file may grow tenfold with them; the rest may not grow much at all.
"""

import os
from contextlib import ExitStack
from functools import partial

from tests.bench import kit
from tests.bench.broker import STATUS, fill_log
from tests.broker.client import owner
from tests.mcp.client import Client
from tests.world import PAW, wait_for

FLAT, LINEAR = 2, 12
COMMANDS = {
    FLAT: "status|list|info a|tokens|logs a -n 100|note a hi|undo --list|approvals|msg pub -t t hi|msg topics"
    "|store put k v|store get k|trigger list|scenario list|config show|broker url|start --dry-run",
    LINEAR: "radar|diff a|verify a|land a --dry-run|doctor",
}
VERBS = {
    FLAT: "broker.sh status hi|broker.sh poll|broker.sh note hi|broker.sh intent x README.md|broker.sh msg topics"
    "|broker.sh store get k|sweep.sh status|sweep.sh inbox|sweep.sh events 0 0|sweep.sh snapshot",
    LINEAR: "broker.sh done|broker.sh sync|sweep.sh worktrees-status|sweep.sh detect-stuck",
}
ROUTES = ("/status", "/messages/agent-a", "/log?since=999999999")
TOOLS = {
    FLAT: {"get_session_status": {}, "get_conflicts": {}, "get_learnings": {}, "get_branches": {}},
    LINEAR: {"list_files": {}, "search_code": {"query": "no such text"}, "read_file": {"path": "README.md"}},
}


def actions(world, tree, stack):
    for growth, lines in COMMANDS.items():
        yield from ((line, growth, kit.command(world, [*PAW, *line.split()])) for line in lines.split("|"))
    for growth, lines in VERBS.items():
        for line in lines.split("|"):
            place = tree if line.startswith("broker.sh") else None
            yield line, growth, kit.command(world, f".git-paw/scripts/{line}".split(), place)
    client, call = owner(world), stack.enter_context(Client(world))
    yield "POST /publish", FLAT, partial(client.post, STATUS)
    yield from ((f"GET {route}", FLAT, partial(client.get, route)) for route in ROUTES)
    for growth, tools in TOOLS.items():
        yield from ((f"MCP {name}", growth, partial(call, name, **given)) for name, given in tools.items())


def measure(files, messages, log_bytes):
    with kit.machine(files) as world, ExitStack() as stack:
        world.configure('[logging]\nenabled = true\n[supervisor]\ntest_command = "true"')
        tree, _ = world.start("a", "b")
        world.commit({"README.md": "changed\n"}, tree)
        wait_for(lambda: owner(world).log("agent.artifact"), 120)
        world.paw("broker", "stop")
        fill_log(world, messages)
        with open(world.repo / ".git-paw/logs/paw-shop/a.log", "ab") as log:
            log.writelines([b"a line of output, as a CLI prints one\r\n" * 25_000] * (log_bytes // 1_000_000))
        world.paw("broker", "start")
        world.paw("verify", "a")  # makes the scratch worktree
        os.sync()  # or the disk would still be writing all that
        return {(name, growth): kit.median(action, 3) for name, growth, action in actions(world, tree, stack)}


def rows():
    usual, large = measure(10_000, 2_000, 1_000_000), measure(100_000, 1_000_000, 1_000_000_000)
    for (name, growth), seconds in large.items():
        # Below 10 ms, a ratio says more of the scheduler than of the work.
        yield kit.ratio(f"{name}, large", seconds, max(usual[name, growth], 0.01), "usual", growth)
