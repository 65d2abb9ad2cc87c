"""An agent's uid, its id, and the names that stand for it."""

import json
import sqlite3
from contextlib import closing

import pytest

from paw.automation.scenarios import records
from paw.automation.triggers import spawned
from paw.errors import PawError
from paw.mail import protocol
from paw.state import location
from paw.state.migrations import MIGRATIONS
from paw.state.model import agent_id

OLD_AGENT = {"branch": "a", "path": "/a", "cli": "dummy", "base": "main", "start": "0", "phase": "ready"}


def store_as_1_1(project, space, key, **fields):
    project.folder.mkdir(parents=True, exist_ok=True)
    is_new = not project.db.path.exists()
    with closing(sqlite3.connect(project.db.path)) as db, db:
        if is_new:
            db.executescript(f"{MIGRATIONS[0]} PRAGMA user_version = 1;")
        db.execute("INSERT INTO records VALUES (?, ?, ?)", (space, key, json.dumps(fields)))


def test_agents_stored_by_1_1_get_a_lasting_uid_that_their_records_share(project):
    spawn = {"trigger": "nightly", "watched": "", "cleanup": "", "idle_seconds": None}
    member = {"scenario": "s", "name": "n", "agent_id": "agent-a", "role": ""}
    store_as_1_1(project, "agents", "agent-a", id="agent-a", created_at=1700000000.25, **OLD_AGENT)
    store_as_1_1(project, "agents", "agent-b", id="agent-b", created_at=1700000001.5, **OLD_AGENT)
    store_as_1_1(project, "triggers.spawned", "agent-a", born=1700000000.25, **spawn)
    store_as_1_1(project, "triggers.spawned", "agent-b", born=1600000000.0, **spawn)  # an earlier agent's
    store_as_1_1(project, "scenarios.members", "shared", enrolled=1700000000.25, **member)
    store_as_1_1(project, "scenarios.members", "own", enrolled=None, **member)

    a, b = project.agents.all()
    assert a.uid and b.uid and a.uid != b.uid
    assert project.agents.update_work(a.id, note="written again").uid == a.uid
    assert [agent.id for agent, _ in spawned.living(project)] == ["agent-a"]
    assert [one.uid for one in records.members(project).all()] == [a.uid, ""]


def test_a_later_agent_of_the_same_branch_is_another_agent(world, project):
    world.configure("", broker=False)
    world.start("a", "b")
    first = project.agent("a")
    world.paw("remove", "a")
    world.paw("add", "a")
    assert project.agent("a").id == first.id
    with pytest.raises(PawError, match="has been removed"):
        project.fresh(first)


def test_ids_tell_apart_branches_in_any_script():
    assert [agent_id(name) for name in ("feat/Auth_2", "api", "_")] == ["feat-auth-2", "agent-api", "agent-unnamed"]
    branches = ["feat/вход", "feat/оплата", "登录", "支付", "feat/café", "feat/cafè"]
    ids = {protocol.identifier("id", agent_id(branch)) for branch in branches}
    assert len(ids) == len(branches)


def test_the_command_that_stop_prints_names_the_agent_that_was_stopped(world):
    world.configure("", broker=False)
    world.start("feat/x", "feat-x")
    command = world.paw("stop", "feat/x").stdout.partition("git paw ")[2].split()
    assert world.json(*command)["restarted"] == ["feat/x"]


def test_a_worker_cannot_resume_the_session_or_change_the_global_config(world):
    world.configure("", broker=False)
    [tree] = world.start("a")
    config = world.config_file.read_text()
    for env in (world.launches(tree)[0]["env"], {"CLAUDECODE": "1"}):
        for command in ("start", "add-cli claude true", "remove-cli typed", "config reset --force"):
            assert "a worker may not" in world.paw(*command.split(), cwd=tree, env=env, code=1).stderr
    assert world.config_file.read_text() == config
    world.paw("add-cli", "mine", "true", cwd=tree)  # the person, who happens to stand there


def test_a_command_that_looked_just_before_another_recorded_the_state_gets_the_same(project, monkeypatch):
    project.register()
    tag = location._tag
    answers = iter([("", False)])
    monkeypatch.setattr(location, "_tag", lambda common: next(answers, None) or tag(common))
    assert location.key_of(project.common) == project.key
