"""On a host: runs a gate job that the hub has sent, for as long as the hub keeps asking how it goes.

The hub calls `run` once and, beside it, `follow` again and again. All these calls reach the same process.
"""

import base64
import os
import queue
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, NamedTuple

from paw.errors import PawError
from paw.gates import passes
from paw.gates.local_slot import LocalSlot
from paw.gates.slot import Cancelled, Failure, Gate, Job
from paw.link import outbox
from paw.session import host_setup
from paw.session.host_setup import Setup
from paw.state.project import Project
from paw.system.files import Busy
from paw.worktree import gate_place

FOLLOW_SECONDS = 1  # that output is gathered for
FORSAKEN_SECONDS = 30  # without a call of `follow`, as when the hub's command was killed
TURN_SECONDS = 120  # for a cancelled run to leave the slot
TICK_SECONDS = 0.1


class Order(NamedTuple):
    id: str
    place: int  # of the slot, among the host's
    commit: str
    gates: Sequence[Gate]
    low_priority: bool
    variables: Mapping[str, str]
    setup: Setup
    checkout: str  # the commit for the clone's main checkout


class News(NamedTuple):
    output: str  # in base64, since a character may be cut in two
    progress: Sequence[str]
    is_over: bool


class _Run:
    """What `run` and `follow` share."""

    def __init__(self) -> None:
        self.cancelled = threading.Event()
        self.followed = threading.Event()
        self.followed_at = time.monotonic()
        self.over = threading.Event()
        self.progress: queue.SimpleQueue[str] = queue.SimpleQueue()
        self.log: IO[bytes] | None = None


_RUNS: dict[str, _Run] = {}  # by the order's id


def run(project: Project, order: Order) -> Failure | None:
    """Run the gates, and return the first that fails."""
    shared = _RUNS.setdefault(order.id, _Run())
    threading.Thread(target=_cancel_if_forsaken, args=(project, shared), daemon=True).start()
    try:
        if not shared.followed.wait(FORSAKEN_SECONDS):
            raise Cancelled
        return _run(project, order, shared)
    except Cancelled:
        raise PawError("the run was ended, since nobody was following it") from None
    finally:
        shared.over.set()


def follow(project: Project, id: str) -> News:
    """Return what a run has put out since the last call."""
    shared = _RUNS.setdefault(id, _Run())
    shared.followed_at = time.monotonic()
    shared.followed.set()
    is_over = shared.over.wait(FOLLOW_SECONDS)
    lines = [shared.progress.get() for _ in range(shared.progress.qsize())]
    output = _unread(shared.log) if shared.log else b""
    if is_over:
        _forget(id)
    return News(base64.b64encode(output).decode(), lines, is_over)


def cancel(project: Project, id: str) -> None:
    """End a run, or keep it from starting."""
    shared = _RUNS.setdefault(id, _Run())
    shared.cancelled.set()
    shared.followed.set()


def _run(project: Project, order: Order, shared: _Run) -> Failure | None:
    slot = LocalSlot(project, gate_place.NAMES[order.place])
    with ExitStack() as held:
        _take_turn(project, slot.lock, held, shared.cancelled)
        host_setup.apply(project, order.setup)
        host_setup.check_out(project, order.checkout, order.setup)
        log = held.enter_context(tempfile.NamedTemporaryFile(prefix="gate-log-", dir=project.folder))
        shared.log = open(log.name, "rb", buffering=0)  # noqa: SIM115 (`follow` reads it after it is deleted)
        conditions = passes.conditions(project, [gate.command for gate in order.gates], order.variables)
        job = Job(order.commit, order.gates, conditions, Path(log.name), order.low_priority, order.variables)
        return slot.run(job, shared.progress.put, shared.cancelled).failure


def _take_turn(project: Project, lock: str, held: ExitStack, cancelled: threading.Event) -> None:
    """Take the slot's lock, which a run that is being ended may still hold."""
    deadline = time.monotonic() + TURN_SECONDS
    while time.monotonic() < deadline:
        if cancelled.is_set():
            raise Cancelled
        with suppress(Busy):
            held.enter_context(project.lock(lock, TICK_SECONDS))
            return
    raise PawError("an earlier run still holds the slot")


def _cancel_if_forsaken(project: Project, shared: _Run) -> None:
    while not shared.over.wait(TICK_SECONDS):
        is_connected = project.holder(outbox.LOCK) == os.getpid()
        if not is_connected or time.monotonic() > shared.followed_at + FORSAKEN_SECONDS:
            shared.cancelled.set()
            shared.followed.set()


def _unread(log: IO[bytes]) -> bytes:
    if log.tell() > os.fstat(log.fileno()).st_size:  # its older half has been dropped
        log.seek(0)
    return log.read()


def _forget(id: str) -> None:
    """Let go of this run, and of those that ended while nobody followed them."""
    forsaken_before = time.monotonic() - FORSAKEN_SECONDS
    for key, shared in list(_RUNS.items()):
        if key == id or (shared.over.is_set() and shared.followed_at < forsaken_before):
            _RUNS.pop(key, None)
            if shared.log:
                shared.log.close()
