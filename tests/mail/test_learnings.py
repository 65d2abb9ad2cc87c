import os
import signal

import pytest

from paw.mail import learnings, log, post
from paw.mail.protocol import learning, message
from paw.ops import coordination
from paw.panes import live
from paw.state.caller import Caller
from paw.state.model import Agent, Session
from paw.system import checkouts
from tests.world import wait_for

ON = "[supervisor]\nenabled = true\nlearnings = true\n[supervisor.learnings_config]\n"


def learn(project, category, title, **body):
    payload = {"agent_id": "supervisor", "category": category, "title": title, "body": body, "timestamp": "t"}
    post.publish(project, {"type": "agent.learning", "payload": payload})


def recorded(project):
    return {heading: entries for heading, entries in learnings.sections(project) if entries}


@pytest.fixture
def session(project):
    project.open_session(Session("paw-shop", "active", 0, "secret"))


@pytest.mark.parametrize(("mode", "published"), [("auto", 3), ("force_off", 0)])
def test_each_learning_is_recorded_once(world, project, session, mode, published):
    world.configure(f'{ON}broker_publish = "{mode}"')
    for member in ("feat-a", "feat-b"):
        post.publish(project, message("blocked", member, needs="api", sender="feat-c"))
    post.publish(project, message("artifact", "feat-a", status="committed"))
    for error in ("[testing] red", "[tell] hello", "[scope] wide"):
        post.publish(project, message("feedback", "feat-a", sender="supervisor", errors=[error]))
    learn(project, "doc_gap", "Lint first", convention="lint")
    learnings.flush(project, closing=False)
    post.publish(project, message("verified", "feat-a", verified_by="supervisor"))
    learn(project, "doc_gap", "Said again", convention="Lint")
    learn(project, "odd", "Two\n### lines", a=1)
    learnings.flush(project)
    learnings.flush(project)
    assert recorded(project) == {
        "Where agents got stuck": ["feat-a: blocked on feat-c for 0s", "feat-b: blocked on feat-c for 0s, unresolved"],
        "Recovery cycles": ["feat-a: 2 rounds of feedback before it passed"],
        "Documentation gaps": ['Lint first {"convention":"lint"}'],
        "Other learnings": ['Two ### lines {"a":1}'],
    }
    assert (world.repo / learnings.FILE).read_text().count("## Session Learnings") == 1
    assert len(log.since(project.db, 0, ["agent.learning"])) == 3 + published


@pytest.mark.parametrize("written", [False, True])
def test_a_crash_around_the_write_loses_and_repeats_nothing(world, project, session, monkeypatch, written):
    world.configure(ON)
    learn(project, "odd", "one")
    write = checkouts.write

    def dying(*given):
        if written:
            write(*given)
        raise SystemExit

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(checkouts, "write", dying)
        learnings.flush(project)
    learn(project, "odd", "two")
    learnings.flush(project)
    assert recorded(project) == {"Other learnings": ["one", "two"]}


def test_off_by_default(world, project, session):
    learn(project, "odd", "one")
    learnings.flush(project)
    assert not (world.repo / learnings.FILE).exists()
    assert [section.entries for section in learnings.sections(project)] == [[]] * 4


@pytest.mark.slow
def test_the_broker_records_real_conflicts_across_a_kill(world, project):
    world.configure(f"{ON}flush_interval_seconds = 1")
    a, b = world.start("feat/a", "feat/b")
    for tree in (a, b):
        world.run(".git-paw/scripts/broker.sh", "intent", "s", "x.py", "--region", "x.py#function=f", cwd=tree)
    wait_for(lambda: recorded(project))
    os.kill(live.broker_pid(project), signal.SIGKILL)
    world.run(".git-paw/scripts/broker.sh", "intent", "s", "README.md", cwd=a)
    world.write({"README.md": "a\nb\nc\nd\n"}, a)
    world.write({"README.md": "one\n2\nthree\n"}, b)
    wait_for(lambda: len(recorded(project)["Conflict events"]) >= 3, explain=lambda: recorded(project))
    assert sorted(recorded(project)["Conflict events"]) == [
        "forward conflict: feat-a and feat-b in x.py (regions: function f)",
        "in-flight conflict: feat-a and feat-b in README.md",
        "ownership violation: feat-b changed README.md of feat-a",
    ]


def test_what_an_attempt_learnt_is_kept_from_its_rivals(world, project, session):
    world.configure(ON)
    for name, group in (("x-1", "x"), ("x-2", "x"), ("y-1", "y")):
        project.agents.put(name, Agent(name, name, name, "dummy", "main", "", "stopped", group=group))
    post.publish(project, learning("x-1", "doc_gap", "Lint first", {}), "x-1")
    learnings.flush(project)
    for reader, count in (("x-1", 1), ("x-2", 0), ("y-1", 1)):
        sections = coordination.learned(project, Caller(reader, "worker"))
        assert sum(len(section.entries) for section in sections) == count
