"""What the declaration of an operation promises, and that no door goes round it."""

import ast
import importlib
import inspect
import pkgutil
from pathlib import Path

import pytest

import paw.ops
from paw.broker import loops
from paw.errors import Forbidden, PawError
from paw.ops import callers, launch
from paw.ops.operation import Operation, operation
from paw.state.caller import Caller
from paw.state.model import Agent

PAW = Path(paw.__file__).parent
DOORS = ("cli", "mcp", "dashboard", "web", "broker")
# The broker's own process and loops, and the hidden commands by which git-paw starts its own processes.
NOT_DOORS = ("broker/loops/*", "broker/process.py", "cli/commands/_[!cg]*.py", "cli/commands/_courier.py")
# The packages that change a repository, a session or its records.
CHANGING = ("automation", "land", "session", "delivery", "branches", "checkpoints", "worktree", "mail", "caws", "team")
# The functions of those packages that a door may call: they parse, read or put into words.
READING = {
    "board": "collisions questions roster slow slow_warning wave",
    "diagnosis": "unmatchable_entries",
    "dialogs": "present read",
    "file": "named parse read",
    "formats": "spec_from",
    "from_specs": "pending",
    "guard": "denial objection",
    "handed_out": "explained",
    "log": "cursor head latest since",
    "NewSpec": "_make",
    "protocol": "fields filled_in identifier summary",
    "rejections": "failure_text",
    "report": "spec_summary status status_lines waiver_summary",
    "retention": "only_copies",
    "services": "wanted",
    "spool": "decode",
    "summary": "described",
    "yamltext": "parse",
}
WRITING_METHODS = {"put", "delete", "execute", "transaction", "register", "open_session", "lock"}


def sources(*packages):
    for package in packages:
        for path in (PAW / package).rglob("*.py"):
            yield path.relative_to(PAW), ast.parse(path.read_text())


def doors():
    return [(path, tree) for path, tree in sources(*DOORS) if not any(map(path.match, NOT_DOORS))]


def imported(tree):
    """Map the names that a module imports from git-paw to their full dotted names."""
    names = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("paw."):
            names |= {alias.asname or alias.name: f"{node.module}.{alias.name}" for alias in node.names}
    return names


def calls(tree):
    """List what a module calls, each by its full dotted name where it is imported."""
    names = imported(tree)
    for node in ast.walk(tree):
        if isinstance(node, ast.Call):
            first, dot, rest = ast.unparse(node.func).partition(".")
            yield names.get(first, first) + dot + rest


def operations():
    for module in pkgutil.iter_modules(paw.ops.__path__):
        for value in vars(importlib.import_module(f"paw.ops.{module.name}")).values():
            if isinstance(value, Operation):
                yield value


def test_no_door_changes_state():
    found = []
    for path, tree in doors():
        for name in calls(tree):
            parts = name.split(".")
            if "(" in name or "project" in parts or "db" in parts:  # a method of a project, or of a table
                is_write = parts[-1] in WRITING_METHODS or parts[-1].startswith("update")
            elif parts[0] == "paw" and parts[1] in CHANGING:
                is_write = parts[-1].islower() and parts[-1] not in READING.get(parts[-2], "").split()
            else:
                is_write = False
            if is_write or name in ("paw.state.trust.grant", "paw.config.edit.put", "paw.config.edit.replace"):
                found.append(f"{path}: {name}")
    assert not found, "call an operation instead; a function that only reads may be added to READING"


def test_no_door_checks_authority():
    for path, tree in doors():
        called = set(calls(tree))
        assert not called & {"paw.errors.Forbidden", "paw.ops.authority.require"}, path
        assert "caller.role" not in ast.unparse(tree), path


def test_the_broker_runs_every_loop():
    assert sorted(loops.LOOPS) == [module.name for module in pkgutil.iter_modules(loops.__path__)]


def test_every_operation_takes_a_project_and_a_caller_and_says_what_it_does():
    declared = list(operations())
    assert len(declared) > 100
    for one in declared:
        assert list(inspect.signature(one.function).parameters)[:2] == ["project", "caller"], one.function
        assert one.function.__doc__, one.function


@pytest.fixture
def family(project):
    for name, parent in (("feat/a", None), ("feat/child", "feat-a"), ("feat/b", None)):
        agent = Agent(name.replace("/", "-"), name, "/nowhere", "dummy", "main", "", "ready", parent=parent, uid=name)
        project.agents.put(agent.id, agent)
    return project


@operation("family", "reads")
def visit(project, caller, one: Agent, more: list[Agent] | None = None):
    return [agent.id for agent in (one, *(more or []))]


def test_names_become_agents_and_a_worker_is_kept_to_its_family(family):
    worker = callers.of_member("feat-a")
    assert visit(family, worker, None, more=["feat/child", "feat-child"]) == ["feat-a", "feat-child"]
    assert visit(family, callers.of_member("supervisor"), "feat/b") == ["feat-b"]
    with pytest.raises(Forbidden, match="not feat/b"):
        visit(family, worker, "feat/a", ["feat/b"])
    with pytest.raises(PawError, match="has been removed"):
        visit(family, worker, family.agents.get("feat-a")._replace(uid="an earlier one"))


@pytest.mark.parametrize(
    ("who", "admitted"),
    [
        ("anyone", "owner visitor worker outsider guest"),
        ("member", "owner visitor worker outsider"),
        ("family", "owner visitor worker"),
        ("person", "owner visitor"),
        ("owner", "owner"),
        ("governor", "owner"),
    ],
)
def test_who_is_admitted(family, who, admitted):
    act = operation(who, "reads")(lambda project, caller: caller.role)
    for role in ("owner", "visitor", "worker", "outsider", "guest"):
        caller = Caller("feat-a", role)
        if role in admitted:
            assert act(family, caller) == role
        else:
            with pytest.raises(Forbidden):
                act(family, caller)


def test_start_session_gives_specs_the_prompt_and_queues_beyond_max_agents(world, project):
    world.commit({f"openspec/changes/{name}/tasks.md": "- [ ] Do it\n" for name in ("one", "two")})
    world.configure('[specs]\ntype = "openspec"', broker=False)
    owner = callers.of_member("supervisor")
    launched = launch.start_session(project, owner, prompt="Be brief.", from_all_specs=True, max_agents=1)
    assert [agent.phase for agent in launched.agents] == ["ready", "queued"]
    assert all(task.prompt.startswith("Be brief.\n\n") for task in project.tasks.all())
