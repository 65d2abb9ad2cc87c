"""What a remote agent does itself gives what a local agent gets, and no more."""

import json

import pytest

from paw.link import wire
from paw.ops import relayed
from paw.ops.operation import AGENT_TYPES
from paw.state.model import Session
from tests.ops.test_operations import operations
from tests.world import PAW, wait_for

FOR_WORKERS = ("anyone", "member", "family")
# Each takes an agent and is not declared `beside` it. Before adding one, try it on an agent of a host.
NEED_NO_WORKTREE_OR_ROUTE_THEMSELVES = """
    agents attempts changes dashboard land launch lifecycle listing mcp_servers naming output panes prompts review
    supervising team tokens work worktrees
"""


def as_agent(machine, worktree, *words, **options):
    env = machine.launches(worktree)[-1]["env"]
    return machine.run(*PAW, *words, cwd=worktree, env=env, **options)


def test_every_operation_of_a_worker_has_its_place():
    names = {operation.name for operation in operations() if operation.who in FOR_WORKERS}
    for name in names:
        is_refused = relayed.NOT_FOR_A_HOST & {name, name.partition(".")[0]}
        assert relayed.is_relayed(name) or relayed.stays_on_host(name) or is_refused, f"put {name} in ops/relayed.py"
    modules = {name.partition(".")[0] for name in names}
    assert {*relayed.CAN_WAIT, *relayed.NEED_ANSWER} <= names
    assert names | modules >= relayed.ON_ITS_HOST | relayed.NOT_FOR_A_HOST


def test_every_operation_on_an_agent_is_known_to_reach_a_host():
    for operation in operations():
        takes_agent = any(kind in AGENT_TYPES for key, kind in operation.function.__annotations__.items())
        if takes_agent and not operation.beside:
            assert operation.name.partition(".")[0] in NEED_NO_WORKTREE_OR_ROUTE_THEMSELVES.split(), operation.name


def test_the_owners_secret_never_crosses():
    assert "open sesame" not in json.dumps(wire.encode([Session("shop", "active", 0, "open sesame")]))


SAME_OUTPUT = [
    "list -q",
    "radar",
    "diff near",
    "diff nea --json",
    "tokens",
    "approvals --pending",
    "trigger list",
    "scenario list",
    "mcp list",
    "store --shared get plan",
    "msg topics",
    "path near",
    "info nobody",
]


@pytest.mark.slow
def test_its_commands_see_the_whole_session(world, box):
    trigger = '[[trigger]]\nname = "t"\nschedule = { every = "24h" }\naction = { type = "command", command = "true" }\n'
    world.configure(box.table() + trigger)
    [near] = world.start("near")
    far = box.add("far")
    world.write({"README.md": "one\nnear\nthree\n"}, near)
    box.write({"README.md": "one\nfar\nthree\n"}, far)
    wait_for(lambda: world.agents()["far"]["conflicts"])
    as_agent(box, far, "store", "--shared", "put", "plan", "everyone's")
    for command in SAME_OUTPUT:
        local = as_agent(world, near, *command.split(), code=None)
        remote = as_agent(box, far, *command.split(), code=local.returncode)
        assert remote.stdout == local.stdout, command
    for command in ("list --json", "undo --list", "logs"):
        as_agent(box, far, *command.split())
    status = as_agent(box, far, "status").stdout
    assert "conflicts with far" in status and "Broker:  on the hub (running" in status
    assert "Broker:  http://" in as_agent(world, near, "status").stdout
    assert json.loads(as_agent(box, far, "info", "near", "--json").stdout)["conflicts"] == ["far"]
    assert "git paw diff AGENT" in (far / ".git-paw/AGENTS.local.md").read_text()
    assert "git paw diff AGENT" not in (near / ".git-paw/AGENTS.local.md").read_text()


@pytest.mark.slow
def test_it_rules_its_children_and_nobody_else(world, box):
    world.start("near")
    far = box.add("far")
    assert "child" in as_agent(box, far, "add", "child", "--dry-run").stdout
    as_agent(box, far, "add", "child", "-p", "Help")
    child = world.agents()["child"]
    assert (child["host"], child["parent"]) == ("box", "agent-far")
    assert as_agent(box, far, "list", "-q", "--children", "far").stdout == "child\n"
    as_agent(box, far, "tell", "child", "hello")
    as_agent(box, far, "stop", "child")
    assert world.agents()["child"]["state"] == "stopped"
    as_agent(box, far, "restart", "child")
    world.wait_state("child", "idle")
    as_agent(box, far, "add", "later", "--after", "child")
    assert "agent-later" in as_agent(box, far, "msg", "send", "--children", "news").stdout
    as_agent(box, far, "remove", "--children", "--force")
    assert set(world.agents()) == {"near", "far"}

    for words in ("tell near hi", "remove near", "logs near", "fork near copy"):
        assert "only itself and the agents it added" in as_agent(box, far, *words.split(), code=1).stderr, words
    for words in ("land", "host list"):
        assert "a worker may not" in as_agent(box, far, *words.split(), code=1).stderr, words

    box.cut()
    assert "out of reach" in as_agent(box, far, "list", code=1).stderr
    assert as_agent(box, far, "note", "still here").stdout == "far: still here\n"
    box.mend()
    wait_for(lambda: world.agents()["far"]["note"] == "still here")
