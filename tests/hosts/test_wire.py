"""What crosses a link comes out as it went in, or is refused; and no wait on a link is endless."""

import errno
import json
import math
import os
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple, get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from paw.errors import PawError, Unreachable
from paw.link import channel, outbox, wire
from paw.link.channel import Channel, Lines
from paw.link.messages import Report, Seen
from paw.link.outbox import Call
from paw.state.model import Agent, Task


class Inner(NamedTuple):
    state: Literal["on", "off"]
    at: float = 0.0


class Outer(NamedTuple):
    text: str
    count: int | None
    flag: bool
    path: Path
    pair: tuple[str, int]
    many: tuple[int, ...]
    items: Sequence[Inner]
    named: Mapping[str, Inner | None]


NUMBERS = st.integers(-(2**62), 2**62)
TEXT = st.sampled_from(["", "plain", "é 🐾", '"\\\n\0', os.fsdecode(b"raw \xff")])
INNER = st.builds(Inner, st.sampled_from(["on", "off"]), st.floats(-1e9, 4e9))
OUTER = st.builds(
    Outer,
    TEXT,
    st.none() | NUMBERS,
    st.booleans(),
    TEXT.map(Path),
    st.tuples(TEXT, NUMBERS),
    st.lists(NUMBERS, max_size=2).map(tuple),
    st.lists(INNER, max_size=2),
    st.dictionaries(TEXT, st.none() | INNER, max_size=2),
)
ODD = [None, True, 1, 10**400, 1.5, math.inf, math.nan, "", "on", "\ud800", [], [[]], ["x", 1], {}, {"state": "on"}]


def crossed(value):
    return json.loads(json.dumps(wire.encode(value)))


@given(OUTER)
def test_a_value_comes_out_as_it_went_in(value):
    assert wire.decode(Outer, crossed(value)) == value


@pytest.mark.parametrize("shape", [Outer, Inner, Report, Seen, Call, Task, Agent])
def test_any_field_is_refused_or_can_be_stored_and_shown(shape):
    for kind in shape.__annotations__.values():
        for value in ODD:
            try:
                decoded = wire.decode(kind, value)
            except wire.Misfit:
                continue
            os.fsencode(json.dumps(wire.encode(decoded), allow_nan=False, ensure_ascii=False))
            if kind in (str, int, bool):
                assert type(decoded) is kind
            if decoded is None:
                assert type(None) in get_args(kind)


def test_an_agent_crosses_without_its_secret_and_is_the_receivers_own_record():
    ours = Agent("a", "a", "/ours", "cli", "main", "start", "ready", uid="1", secret="hidden")
    assert "hidden" not in json.dumps(wire.encode({"nested": [ours]}))
    sent = crossed([ours._replace(path="/theirs"), ours._replace(uid="2")])
    assert wire.decode(list[Agent], sent, {"1": ours}.get) == [ours]
    with pytest.raises(wire.UnknownAgent):
        wire.decode(Agent, sent[1], {"1": ours}.get)


@pytest.fixture
def pipes():
    ends = [*os.pipe(), *os.pipe()]
    yield ends
    for end in ends:
        os.close(end)


def test_a_long_call_on_a_silent_link_ends(pipes):
    link = Channel(Lines(pipes[0]), pipes[3], print, 0.1)
    threading.Thread(target=channel.answer, args=(link.run,), daemon=True).start()
    with pytest.raises(Unreachable):
        link.call("update", "x" * (4 << 20))


def test_a_result_that_cannot_be_sent_is_an_error_and_no_endless_wait(pipes):
    near = Channel(Lines(pipes[0]), pipes[3], print, 30)
    far = Channel(Lines(pipes[2]), pipes[1], lambda *_: object(), 30)
    readers = [threading.Thread(target=channel.answer, args=(link.run,)) for link in (near, far)]
    for reader in readers:
        reader.start()
    with pytest.raises(PawError, match="not JSON serializable"):
        near.call("run", None)
    for output in (pipes[1], pipes[3]):
        os.write(output, b"the end\n")
    for reader in readers:
        reader.join()


@pytest.mark.parametrize(("number", "kind"), [(errno.ENOSPC, "Fault"), (errno.ENAMETOOLONG, "PawError")])
def test_only_a_failure_that_may_pass_keeps_a_call_queued(number, kind):
    def fail():
        raise OSError(number, os.strerror(number))

    assert channel.answer(fail)["kind"] == kind


def test_a_question_ends_when_a_new_connection_takes_over_at_once(project):
    def take_over():
        project.db.until(outbox.table(project).all, 30)
        outbox.drop_stale(project)

    threading.Thread(target=take_over, daemon=True).start()
    with project.lock(outbox.LOCK), pytest.raises(Unreachable):
        outbox.ask(project, Call("one", "uid", "store.get", {}, can_wait=False), bool)
