import json
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from paw.broker import calls
from paw.delivery.spool import Call
from paw.errors import PawError, UsageError
from paw.mail import deliveries, store, topics
from paw.ops import callers
from paw.state.database import Database, Table
from paw.state.model import Agent
from tests.world import PAW


@pytest.fixture
def script(project):
    """Calls broker.sh's handler for a family of agents that have no panes."""
    for name, parent in (("feat-a", None), ("feat-b", "feat-a"), ("feat-c", "feat-b")):
        project.agents.put(name, Agent(name, name, "/nowhere", "dummy", "main", "", "ready", parent=parent))

    def call(member, *words, stdin="", call_id="", code=0):
        reply = calls.answer(
            calls.Context(project, callers.of_member(member)), Call(call_id, "broker.sh", list(words), stdin)
        )
        assert reply.exit_code == code, reply.text
        return reply.text

    return call


@given(st.lists(st.tuples(st.sampled_from(["pub", "pub", "ack", "all"]), st.sampled_from([None, "x", "y"]))))
def test_read_positions_agree_with_a_list_of_the_unread(steps):
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setattr(topics, "PAGE", 3)
        db = Database(Path(folder))
        project = SimpleNamespace(db=db, agents={}, table=lambda space, shape: Table(db, space, shape))
        unread = [(topics.publish(project, "t", "first"), None)]
        for step, thread in steps:
            page = topics.read(project, "feat-a", "t", thread)
            expected = [one for one in unread if thread in (None, one[1])]
            assert [(one.seq, one.thread_id) for one in page.messages] == expected[:3]
            assert page.more == (len(expected) > 3)
            if step == "pub":
                unread.append((topics.publish(project, "t", "text", thread=thread), thread))
            elif step == "ack":
                topics.acknowledge(project, "feat-a", page.messages, thread)
                unread = [one for one in unread if one not in expected[:3]]
            else:
                assert topics.acknowledge_all(project, "feat-a", "t") == len(unread)
                unread = []
            assert topics.listing(project, "feat-a")[0].unread == len(unread)


def test_each_reader_has_a_position_and_a_repeated_call_counts_once(script):
    for _ in range(2):
        script("feat-a", "msg", "pub", "-t", "api", "v2 \x1b[31mis", "out", call_id="same")
        script("feat-a", "store", "append", "log.md", stdin="one\n", call_id="other")
    assert script("feat-b", "store", "get", "log.md") == "one\n"
    assert script("feat-b", "msg", "sub", "-t", "api", "--ack").count("\nv2 is out\n") == 1
    assert script("feat-b", "msg", "sub", "-t", "api") == "(no messages)\n"
    assert "v2" in script("feat-b", "msg", "sub", "-t", "api", "--all")
    assert script("feat-c", "msg", "topics") == "api  1 message, 1 unread\n"


def test_send_reaches_relatives_under_the_senders_name(script, project):
    script("feat-a", "msg", "send", "--children", "hello", "all")
    script("feat-c", "msg", "send", "--parent", "-q", "-", stdin="quietly")
    script("feat-c", "msg", "send", "feat-a", "--thread", "t", "- an item")
    script("feat-a", "msg", "send", "--parent", "up")
    assert [(one.agent_id, one.sender, one.text) for one in deliveries.table(project).all()] == [
        ("feat-b", "feat-a", "Message from feat-a: hello all"),
        ("feat-c", "feat-a", "Message from feat-a: hello all"),
        ("feat-a", "feat-c", "Message from feat-c, thread t: - an item"),
    ]
    inbox = json.loads(script("feat-b", "msg", "inbox", "--json", "--ack"))["messages"]
    assert [one["body"] for one in inbox] == ["hello all", "quietly"]
    assert not deliveries.waiting(project, "feat-b")
    assert "\nup\n" in script("supervisor", "msg", "inbox")


def test_refusals(script, world):
    script("feat-a", "store", "put", "k", "kept")
    assert "reads no files" in script("feat-a", "store", "put", "k", "-f", str(world.repo / "README.md"), code=2)
    assert "no text" in script("feat-a", "store", "put", "k", code=2)
    assert "--typo" in script("feat-a", "store", "put", "k", "--typo", "x", code=2)
    assert script("feat-a", "store", "get", "k") == "kept"
    assert "own inbox" in script("feat-a", "msg", "sub", "-t", "inbox:feat-b", code=1)
    assert "no agent" in script("feat-a", "msg", "send", "feat-z", "x", code=1)
    assert "no topic" in script("feat-a", "msg", "ack", "-t", "none", code=1)
    script("feat-a", "msg", "pub", "-t", "_system.x", "x", code=1)


def test_store_limits(project):
    documents = store.Store(project.db)
    for key in ("", "/a", "-a", "a/../b", "a//b", "a/", ".", "a/.GIT/b", "Store.lock", "a\nb", "a:b", "a*"):
        with pytest.raises(UsageError):
            documents.put(key, "x")
    documents.put(".notes/é 1.md", "x" * store.MAX_BYTES)
    with pytest.raises(PawError, match="8 MiB"):
        documents.append(".notes/é 1.md", "more")
    assert [one.size for one in documents.documents(".notes/")] == [store.MAX_BYTES]


def test_store_on_the_command_line(world):
    content = b"\xef\xbb\xbfone\r\n\x1b[1mtwo"
    (world.base / "doc").write_bytes(content)
    world.paw("store", "put", "a/doc", "-f", world.base / "doc")
    assert subprocess.check_output([*PAW, "store", "get", "a/doc"], cwd=world.repo, env=world.env) == content
    world.paw("store", "append", "b", "--shared", "a line", cwd=world.home)
    assert world.json("store", "get", "b", "--shared")["body"] == "a line\n"
    listed = world.json("store", "ls", "--repo", world.repo, cwd=world.home)["documents"]
    assert [one["key"] for one in listed] == ["a/doc"]
    world.paw("store", "rm", "a/doc")
    assert "no document" in world.paw("store", "get", "a/doc", code=1).stderr


def test_follow_shows_each_message_once(world, project):
    topics.publish(project, "t", "one")
    argv = [*PAW, "msg", "sub", "-t", "t", "--follow"]
    with subprocess.Popen(argv, cwd=world.repo, env=world.env, stdout=subprocess.PIPE, text=True) as reader:
        try:
            assert [reader.stdout.readline() for _ in range(3)][1] == "one\n"
            topics.publish(project, "t", "two")
            assert [reader.stdout.readline() for _ in range(3)][1] == "two\n"
        finally:
            reader.kill()
