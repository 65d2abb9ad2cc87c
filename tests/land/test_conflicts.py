import time

import pytest

from paw.mail import board, deliveries, post
from paw.mail.protocol import message
from paw.radar import conflicts, regions
from paw.radar.compare import Finding, Place, Report
from paw.state.model import Agent
from tests.land.radar_kit import said

CLASH = Report([Finding(("feat/a", "feat/b"), ["x.py"], ["feat-a", "feat-b"], [Place("x.py", "contents")])])


@pytest.fixture(autouse=True)
def agents(project):
    for name in "ab":
        project.agents.put(f"feat-{name}", Agent(f"feat-{name}", f"feat/{name}", "", "", "main", "", "ready"))


def intend(project, member, *files):
    post.publish(project, message("intent", member, files=list(files), summary="Work", valid_for_seconds=900))


def function(name):
    return {"kind": "function", "name": name}


def lines(first, last):
    return {"kind": "range", "start_line": first, "end_line": last}


def told(project, keyword):
    return [(one["agent_id"], one["errors"][0]) for one in said(project, "feedback", conflicts.PREFIX + keyword)]


@pytest.mark.parametrize(
    ("one", "other", "meet"),
    [
        ([], [function("f")], True),
        ([lines(1, 5)], [lines(5, 9)], True),
        ([lines(1, 4)], [lines(5, 9)], False),
        ([lines(1, 4)], [function("f")], True),
        ([function("def Check_token()")], [{"kind": "block", "anchor": "check - token"}], True),
        ([function("define")], [function("ine")], False),
    ],
)
def test_regions(one, other, meet):
    ours, theirs = ([{"path": path, "regions": found}] for path, found in (("./x", one), ("x", other)))
    assert bool(regions.shared(regions.claims(ours), regions.claims(theirs))) == meet


def test_a_forward_conflict_is_told_once_until_an_intent_changes(project):
    intend(project, "feat-a", {"path": "x.py", "regions": [function("f")]})
    for _ in range(2):
        intend(project, "feat-b", {"path": "x.py", "regions": [lines(3, 9)]})
        conflicts.detect(project, Report(), {})
    (_, text), _ = told(project, "forward conflict")
    assert "feat-b" in text and "x.py (regions: function f, range 3-9)" in text
    intend(project, "feat-b", "x.py")
    conflicts.detect(project, Report(), {})
    assert len(told(project, "forward conflict")) == 4 and len(deliveries.table(project).all()) == 2
    intend(project, "feat-b", "y.py")
    conflicts.detect(project, Report(), {})
    assert not deliveries.table(project).all()


def test_one_question_follows_the_window_and_closes_with_the_conflict(project):
    now = time.time()
    assert conflicts.detect(project, CLASH, {}, now) == now + 120
    conflicts.detect(project, CLASH, {}, now + 119)
    assert not said(project, "question")
    for later in (121, 500):
        conflicts.detect(project, CLASH, {}, now + later)
    assert len(said(project, "question", "[conflict-detector] in-flight conflict")) == 1
    conflicts.detect(project, Report(unread={"feat/a": "broken"}), {})
    assert board.questions(project).all()
    conflicts.detect(project, Report(), {})
    assert not board.questions(project).all()


def test_separate_regions_get_feedback_in_place_of_the_question(project):
    for member in ("feat-a", "feat-b"):
        intend(project, member, {"path": "x.py", "regions": [function(member)]})
    for later in (0, 121, 122):
        conflicts.detect(project, CLASH, {}, time.time() + later)
    assert len(told(project, "shared file, additive")) == 2 and not said(project, "question")


def test_an_acknowledged_file_raises_no_question(project):
    conflicts.detect(project, CLASH, {})
    conflicts.acknowledge(project, "feat/b", "feat-a", "x.py", "b goes second")
    conflicts.detect(project, CLASH, {}, time.time() + 121)
    assert [one["errors"][1] for one in said(project, "feedback", "[conflict-ack]")] == ["b goes second"] * 2
    assert not said(project, "question")


@pytest.mark.parametrize("escalate", [True, False])
def test_ownership_violations_and_the_switches(world, project, escalate):
    keys = f"escalate_on_violation = {str(escalate).lower()}\nwarn_on_intent_overlap = false"
    world.configure(f"[supervisor.conflict]\n{keys}")
    intend(project, "feat-a", "x.py", "both.py", "spec/tasks.md")
    intend(project, "feat-b", "both.py")
    for _ in range(2):
        conflicts.detect(project, Report(), {"feat-b": ["both.py", "spec/tasks.md", "x.py", "y.py"]})
    ((member, text),) = told(project, "")
    assert member == "feat-b" and "ownership violation: feat-b changed x.py, which feat-a" in text
    assert len(said(project, "question")) == escalate


def test_a_full_queue_delays_the_warning_and_loses_nothing(project, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(deliveries, "MAX_QUEUED", 0)
        conflicts.detect(project, CLASH, {})
    conflicts.detect(project, CLASH, {})
    assert len(told(project, "in-flight conflict")) == 2
