"""On a host: takes the agents' calls from the outbox to the hub, and puts the replies back."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from paw.errors import PawError
from paw.link import channel, outbox, wire
from paw.link.channel import Channel
from paw.link.outbox import Call
from paw.mail import deliveries
from paw.state.project import Project

MAX_BATCH_BYTES = 8 << 20
MAX_QUESTIONS = channel.MAX_SERVED // 4  # at once. Each may be called off too, and the hub must still take reports


def batches(calls: Sequence[Call]) -> Iterator[list[Call]]:
    """Divide calls, in order, among as few reports as can hold them. There is always one."""
    batch: list[Call] = []
    size = 0
    for call in calls:
        own_size = len(ascii(call.arguments))
        if batch and size + own_size > MAX_BATCH_BYTES:
            yield batch
            batch = []
            size = 0
        batch.append(call)
        size += own_size
    yield batch


def settle(project: Project, calls: Sequence[Call], replies: Mapping[str, Any]) -> None:
    """Give each reply to its caller. If that has stopped waiting, tell its agent of a failure."""
    if not calls:
        return
    ids = {agent.uid: agent.id for agent in project.agents.all()}
    table = outbox.table(project)
    with project.db.transaction():
        for call in calls:
            reply = replies.get(call.id)
            stored = table.get(call.id)
            if stored and stored.awaited and reply:
                table.update(call.id, reply=reply)
                continue
            table.delete(call.id)
            if stored and reply and "error" in reply and call.uid in ids:
                _tell_of_failure(project, ids[call.uid], reply["error"])


def _tell_of_failure(project: Project, agent_id: str, error: str) -> None:
    with suppress(PawError):  # its queue is full
        deliveries.queue(project, agent_id, f"A call of yours that had been queued failed: {error[:2000]}", agent_id)


class Questions:
    """The calls that need an answer. Each is asked in a thread of its own, since it may wait for news."""

    def __init__(self, project: Project, link: Channel) -> None:
        self._table = outbox.table(project)
        self._link = link
        self._asked: set[str] = set()
        self._unstored: dict[str, dict[str, Any]] = {}  # replies, by the id of their call

    def pass_on(self, calls: Sequence[Call]) -> None:
        """Ask those that are new, and call off those whose callers have gone."""
        for call_id in list(self._unstored):
            self._store(call_id)
        ids = {call.id for call in calls}
        for gone in self._asked - ids:
            threading.Thread(target=self._call_off, args=(gone,), daemon=True).start()
        self._asked &= ids
        for call in calls:
            if call.id not in self._asked and len(self._asked) < MAX_QUESTIONS:
                self._asked.add(call.id)
                threading.Thread(target=self._ask, args=(call,), daemon=True).start()

    def _ask(self, call: Call) -> None:
        self._unstored[call.id] = channel.answer(lambda: self._link.call("ask", wire.encode(call)))
        channel.answer(lambda: self._store(call.id))  # if the disk is full, `pass_on` tries again

    def _store(self, call_id: str) -> None:
        reply = self._unstored.get(call_id)
        if reply:
            self._table.update(call_id, reply=reply)
            self._unstored.pop(call_id, None)

    def _call_off(self, call_id: str) -> None:
        with suppress(PawError):
            self._link.call("cancel", call_id)
