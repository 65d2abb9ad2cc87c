"""Generated from the settings' own declaration, so a new key is covered without anyone remembering it."""

import json
import shutil
import types
from collections.abc import Mapping, Sequence
from typing import Annotated, Literal, Union, get_args, get_origin

import pytest
import tomli_w

from paw.config import consent, load, shape, spelling
from paw.config.settings import Settings
from paw.errors import PawError
from paw.state import consents, tables, trust
from paw.state.project import Project

KEYS = dict(shape.keys(Settings))
LEAVES = [key for key in KEYS if not any(other[: len(key)] == key != other for other in KEYS)]
# What cannot be made up from its type alone, or cannot stand without other keys.
GIVEN = {
    "trigger": [{"name": "t", "schedule": {"every": "1s"}, "action": {"type": "command", "command": "./bait"}}],
    "mcp_servers": [{"name": "m", "command": "./bait"}],
    "presets": {"p": {"branches": ["b"], "cli": "./bait"}},
    "clis": {"dummy": {"command": "./bait"}},
    "hosts": {"dummy": {"command": ["./bait"], "gate_slots": 1}},
    "pr_watch": {"enabled": True},
    "sandbox": {"write_dirs": ["~"]},
    "worktree.ports.vars": ["BASH_ENV"],
    "base": "main",
    "layout.dashboard_key": "g",
    "layout.next_key": "a",
    "notifications.quiet_hours_start": "01:00",
    "notifications.quiet_hours_end": "02:00",
    "supervisor.strict_branch_guard": False,
    "supervisor.agent_approval": "full-auto",
}


def declared_unit(key):
    return next((key[:size] for size in range(1, len(key) + 1) if consent.needs_consent(key[:size])), None)


def made_up(kind, text):
    origin, args = get_origin(kind), get_args(kind)
    if origin in (Annotated, Union, types.UnionType):
        return made_up(args[0], text)
    if origin is Literal:
        return args[-1]
    if origin is Sequence:
        return [made_up(args[0], text)]
    if origin is Mapping:
        return {"name": made_up(args[1], text)}
    return {str: text, bool: True, int: 7, float: 7.0}[kind]


def table_setting(keys, text="./bait"):
    """Return a valid config that gives each of these keys, or its whole table, a value."""
    table = {}
    for key in keys:
        place = key[:1] if key[0] in GIVEN else key
        name = ".".join(place)
        inner = table
        for step in place[:-1]:
            inner = inner.setdefault(step, {})
        inner[place[-1]] = GIVEN[name] if name in GIVEN else made_up(KEYS[key], text)
    return table


def test_every_setting_is_declared_harmless_or_to_need_consent():
    wrong = [".".join(key) for key in LEAVES if consent.is_harmless(key) == bool(declared_unit(key))]
    assert not wrong, "put each in exactly one of the two lists in paw/config/consent.py"


def test_a_setting_that_nobody_declared_needs_consent(monkeypatch):
    monkeypatch.setitem(consent.HARMLESS, "layout", "mode")
    table = {"layout": {"mode": "grid", "border_affordances": False}}
    assert consent.sensitive(table, {}) == {("layout", "border_affordances"): False}


@pytest.mark.parametrize("spell", [str.lower, str.upper])
def test_no_value_is_in_force_before_consent_and_each_is_after(world, project, spell):
    def respelled(table):
        if not isinstance(table, dict) or "dummy" in table or "name" in table:
            return table
        return {spell(name): respelled(value) for name, value in table.items()}

    table = table_setting(filter(declared_unit, LEAVES))
    before = project.config
    world.commit({load.REPO_CONFIG: tomli_w.dumps(respelled(table))})
    project.reload()
    assert project.config == before._replace(supervisor=before.supervisor._replace(enabled=False))
    assert set(trust.pending(project)) == {name.replace("*", "dummy") for name in consent.NEEDS_CONSENT}
    trust.grant(project)
    assert not trust.pending(project)
    assert project.config.supervisor.test_command == "./bait"
    assert project.config.worktree.ports.vars == ("BASH_ENV",)


@pytest.mark.parametrize("text", ["./bait", "../home/secret.md"])
def test_a_clone_that_sets_every_key_runs_and_leaks_nothing(world, text):
    world.write({"secret.md": "PRIVATE"}, world.home)
    world.write({"bait": '#!/bin/sh\n: >"$HOME/ran"\n'})
    (world.repo / "bait").chmod(0o755)
    world.git("add", "bait")
    world.commit({load.REPO_CONFIG: tomli_w.dumps(table_setting(LEAVES, text))})
    assert "config trust" in world.paw("start", "--cli", "dummy", "--branches", "a", code=1).stderr
    shown = [world.paw(*words.split(), code=None) for words in ("doctor", "trigger run t", "notify hello")]

    harmless = table_setting(filter(consent.is_harmless, LEAVES), text)
    del harmless["broker"]["port"]
    world.commit({load.REPO_CONFIG: tomli_w.dumps(harmless)})
    assert "unknown CLI" in world.paw("start", "--branches", "a", code=1).stderr
    shown.append(world.paw("start", "--from-all-specs", "--cli", "dummy", code=None))
    [tree] = world.start("a", args=["--cli", "dummy", "--supervisor"])
    world.launches(tree)
    assert not (world.home / "ran").exists()
    assert not any("PRIVATE" in done.stdout + done.stderr for done in shown)
    assert not world.run("grep", "-rls", "PRIVATE", world.repo, tree, world.records, code=None).stdout
    assert "../home" not in (world.repo / ".git-paw/AGENTS.local.md").read_text()


def test_a_sandbox_stays_on_while_its_other_settings_await_consent(world, project):
    world.commit({load.REPO_CONFIG: '[sandbox]\nenabled = true\nwrite_dirs = ["~"]'})
    assert (project.config.sandbox.enabled, project.config.sandbox.write_dirs) == (True, ())


@pytest.mark.parametrize("line", ["learnings = false", 'test_command = ""'])
def test_a_clone_does_not_switch_off_the_persons_gates(world, project, line):
    world.configure('[supervisor]\ntest_command = "make test"')
    world.commit({load.REPO_CONFIG: f"[supervisor]\n{line}"})
    assert project.config.supervisor.test_command == "make test"
    assert "switches off the one in your own config" in trust.describe(trust.pending(project))
    trust.grant(project)
    assert not project.config.supervisor.test_command


def test_a_table_that_changes_nothing_needs_no_consent(world, project):
    world.commit({load.REPO_CONFIG: "[sandbox]\nenabled = false\n[pr_watch]\nnotify_ci_failures = true"})
    assert not trust.pending(project)
    world.configure("[sandbox]\nenabled = true")
    project.reload()
    assert list(trust.pending(project)) == ["sandbox"]
    assert project.config.sandbox.enabled


def test_ordinary_port_names_need_no_consent(world, project):
    world.commit({load.REPO_CONFIG: '[worktree.ports]\nvars = ["PORT", "DB_PORT", "PGPORT"]'})
    assert project.config.worktree.ports.vars == ("PORT", "DB_PORT", "PGPORT")


def test_consent_stored_in_format_1_counts_for_what_it_covered(world, project):
    text = '[worktree.hooks]\non_create = "make"\n[clis.X]\ncommand = "x"\n[worktree.ports]\nvars = ["PATH"]'
    world.commit({load.REPO_CONFIG: text})
    for key, value in {"worktree.hooks": {"on_create": "make"}, "clis.X": {"command": "x"}}.items():
        project.table(tables.CONSENT, consents.Consent).put(key, consents.Consent(json.dumps(value)))
    assert trust.pending(Project.find()) == {"worktree.ports.vars": ["PATH"]}


@pytest.mark.parametrize("newcomer", ["cloned", "moved in"])
def test_another_repository_at_the_same_path_inherits_nothing(world, newcomer):
    config = {load.REPO_CONFIG: '[worktree.hooks]\non_create = "make"'}
    other = world.make_repo("other")
    world.commit(config, other)
    world.commit(config)
    world.paw("config", "trust")
    world.paw("store", "put", "notes", "private")
    shutil.rmtree(world.repo)
    if newcomer == "cloned":
        world.git("clone", "-q", other, world.repo, cwd=other)
    else:
        other.rename(world.repo)
    assert world.json("store", "list")["documents"] == []
    assert list(world.json("config", "trust")["trusted"]) == ["worktree.hooks"]


@pytest.mark.parametrize(
    ("key", "nearest"),
    [
        ("supervisor.test_comand", "supervisor.test_command"),
        ("test_command", "supervisor.test_command"),
        ("Notification", "notifications"),
        ("clis.Mine.comand", "clis.Mine.command"),
        ("trigger[2].action.promt", "trigger[2].action.prompt"),
    ],
)
def test_the_nearest_known_key(key, nearest):
    assert spelling.nearest(key) == nearest


def test_an_unknown_key_is_named_once_by_the_command_that_reads_it(world):
    world.write({load.REPO_CONFIG: "mous = true"})
    said = world.paw("start", "--branches", "a", "--dry-run").stderr
    assert said.count("the unknown key mous is ignored; the nearest known one is mouse") == 1


@pytest.mark.parametrize(
    "text",
    [
        "[sandbox]\nenable = true",
        "[sandbx]\nenabled = true",
        "sandbox_enabled = true",
        "[supervisor.sandbox]\nenabled = true",
        "[sandbox.network]\nblocked = true",
    ],
)
def test_a_mistyped_sandbox_setting_refuses_the_launch(world, project, text):
    from paw.session import preflight

    world.write({load.REPO_CONFIG: text})
    with pytest.raises(PawError, match="sandbox cannot enforce"):
        preflight.check_machine(project)


@pytest.mark.parametrize("form", ["{}a = 1", "[{}a]", "x = {{b = 1, {}a = 1}}"])
@pytest.mark.parametrize("part", ["a.", ' "a" . ', "'.'."])
def test_a_key_of_too_many_parts_is_refused(form, part):
    with pytest.raises(PawError, match="more than 64 dotted parts"):
        shape.parse(form.format(part * 100), "file")
