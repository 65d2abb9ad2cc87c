import pytest
from hypothesis import given
from hypothesis import strategies as st

from paw.mail import board, log, post, protocol
from paw.mail.protocol import Invalid, message


def kinds(project, owner):
    return [entry.type.partition(".")[2] for entry in post.inbox(project, owner, 0)]


def test_routing(project):
    post.publish(project, message("artifact", "feat-early", status="done"))
    for name in ("feat-a", "feat-b"):
        post.publish(project, message("status", name, status="working"))
    for sent in (
        message("artifact", "feat-a", status="committed"),
        message("blocked", "feat-a", needs="it", sender="feat/b"),
        message("question", "feat-a", question="Why?"),
        message("question", "feat-a", question="Why?"),
        message("feedback", "feat-a", sender="human", errors=["no"]),
        message("verified", "feat-a", verified_by="feat-b"),
        {
            "type": "agent.advanced-main",
            "from": "supervisor",
            "merged_branch": "a",
            "new_main_sha": "1",
            "base": "main",
        },
    ):
        post.publish(project, sent)
    assert kinds(project, "feat-a") == ["feedback", "verified", "advanced-main"]
    assert kinds(project, "feat-b") == ["artifact", "blocked", "advanced-main"]
    assert kinds(project, "supervisor") == ["artifact", "artifact", "verify-now", "question", "verified"]
    assert kinds(project, "feat-nobody") == []
    assert [member["agent_id"] for member in board.members(project)] == ["feat-a", "feat-b", "feat-early"]
    assert [entry.seq for entry in post.events(project, 0)] == list(range(1, 12))


@pytest.mark.parametrize(
    ("reports", "status"),
    [
        (["done", "working"], "done"),
        (["committed", "working"], "working"),
        (["blocked", "working"], "blocked"),
        (["blocked", "done"], "done"),
    ],
)
def test_a_settled_status_yields_only_as_specified(project, reports, status):
    for report in reports:
        post.publish(project, message("status", "feat-a", status=report))
    assert board.roster(project).get("feat-a").status == status


def test_a_cursor_pages_through_everything_once(project, monkeypatch):
    monkeypatch.setattr(log, "PAGE", 7)
    post.publish(project, message("status", "feat-a", status="working"))
    for number in range(30):
        direct = message("answer", "feat-a", sender="supervisor", answer="yes")
        post.publish(project, direct if number % 3 else message("artifact", "feat-b", status="done"))
    seen = []
    while page := post.inbox(project, "feat-a", seen[-1] if seen else 0):
        seen += [entry.seq for entry in page]
    assert seen == list(range(2, 32))


@pytest.mark.parametrize(
    "sent",
    [
        message("status", "human", status="working"),
        message("status", "feat-a", status=" "),
        message("question", "feat-a", question="<question>"),
        message("feedback", "feat-a", sender="supervisor", errors=[]),
        message("intent", "feat-a", files=["a"], summary="s", valid_for_seconds=0),
        message(
            "intent", "feat-a", files=[{"path": "a", "regions": [{"kind": "x"}]}], summary="s", valid_for_seconds=1
        ),
        message("status", "feat-a", status="working", detail=float("nan")),
    ],
)
def test_invalid_messages(sent):
    with pytest.raises(Invalid):
        protocol.validate(sent)


FIELDS = st.sampled_from(sorted({name for kind in protocol.KINDS.values() for name in kind.fields}))
VALUES = st.recursive(st.none() | st.integers() | st.text(max_size=4), lambda inner: st.lists(inner, max_size=2))


@given(st.sampled_from(sorted(protocol.KINDS)), st.dictionaries(FIELDS, VALUES))
def test_validation_refuses_or_is_stable(kind, payload):
    try:
        kept = protocol.validate({"type": kind, "agent_id": "feat-a", "payload": payload, **payload})
    except Invalid:
        return
    assert protocol.validate(kept) == kept and "\n" not in protocol.summary(kept)


def test_old_entries_of_one_type_expire_and_their_numbers_are_not_reused(project, monkeypatch):
    monkeypatch.setattr(log, "PAGE", 2)
    for kind in "aabaaaa":
        log.append(project.db, {"type": kind}, "feat-a", None)
    project.db.execute("UPDATE messages SET at = seq")
    log.expire(project.db, "a", before=7)
    assert [entry.seq for entry in log.since(project.db, 0)] == [3, 7]
    log.expire(project.db, "a", before=8)
    assert log.append(project.db, {"type": "a"}, "feat-a", None) == 8
