"""Spreads checks over the slots, which it shares with every other git-paw process of the repository.

Each run has a thread. All that the caller gave, such as `progress`, is called only in the caller's own thread.

A host may fail where this machine passes. So the first run of each confirmation is made here, which means that nobody
is blamed on a host's word alone, and a host that this machine contradicts is left out for the rest of the command.
"""

import os
import queue
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import NamedTuple

from paw.errors import PawError
from paw.gates import logs, slots
from paw.gates.agreement import Agreement, Result
from paw.gates.gate_worktree import WAIT_SECONDS
from paw.gates.memory import Check, Memory
from paw.gates.slot import Cancelled, Failure, Job, Outcome, Slot, Vanished
from paw.progress import Progress
from paw.state.project import Project
from paw.status import gate_runs
from paw.system.files import Busy

TICK_SECONDS = 0.2
RETRY_SECONDS = 0.03  # a lock rings no bell when it is let go

Answers = dict[int, Failure | None]  # by the check's place in its list


class GaveWay(Exception):
    """Testing ahead has stopped, because a command wants the slots."""


class _Running(NamedTuple):
    check: Check
    key: str
    slot: Slot
    job: Job
    cancelled: threading.Event
    thread: threading.Thread
    held: ExitStack  # the slot's lock, and the record of the run


class Scheduler:
    """With `ahead`, it gives way to commands. `meanwhile` is called several times a second, and may raise to cancel."""

    def __init__(
        self, project: Project, memory: Memory, progress: Progress, meanwhile: Callable[[], None], ahead: bool
    ) -> None:
        self.slots = slots.listed(project)
        self.runs = 0
        self.blobs: Mapping[str, str] = {}  # what the last run has rewritten
        self._project = project
        self._memory = memory
        self._progress = progress
        self._meanwhile = meanwhile
        self._ahead = ahead
        self._said: set[str] = set()
        self._events: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._waiting: dict[int, Check] = {}
        self._running: dict[int, _Running] = {}
        self._answers: Answers = {}
        self._agreement = Agreement()
        self._only_here: set[int] = set()  # the checks that no host may take

    def answer(self, checks: Sequence[Check], is_enough: Callable[[Answers], bool]) -> Answers:
        """Answer the checks, earlier ones first, until all are answered or the answers so far are enough."""
        self._events = queue.SimpleQueue()
        self._waiting = dict(enumerate(checks))
        self._answers = {}
        self._only_here = {index for index, check in enumerate(checks) if check.extra or (check.fresh and not index)}
        self._answer_from_memory()
        if not self._waiting or is_enough(self._answers):
            return self._answers
        with ExitStack() as stack:
            if not self._ahead:
                want = stack.enter_context(gate_runs.claiming(self._project))
                want([self._memory.key(check) for check in self._waiting.values() if not check.fresh])
            stack.callback(self._cancel_all)
            self._run(is_enough)
        return self._answers

    def _run(self, is_enough: Callable[[Answers], bool]) -> None:
        deadline = time.monotonic() + WAIT_SECONDS
        while (self._waiting or self._running) and not is_enough(self._answers):
            if self._ahead and gate_runs.is_claimed(self._project):
                self._give_way()
            else:
                self._start_what_fits()
            if self._running:
                deadline = time.monotonic() + WAIT_SECONDS
            elif not self._waiting or is_enough(self._answers):
                return
            elif time.monotonic() > deadline:
                raise Busy("another git-paw command is still running the gates")
            self._handle_next_event()
            self._meanwhile()

    def _handle_next_event(self) -> None:
        waits_for_others = self._waiting and len(self._running) < len(self.slots)
        try:
            event = self._events.get(timeout=RETRY_SECONDS if waits_for_others else TICK_SECONDS)
        except queue.Empty:
            return
        event()

    def _give_way(self) -> None:
        """Cancel the runs that no command is waiting for, and raise once none is left."""
        if not self._running:
            raise GaveWay
        wanted = gate_runs.wanted(self._project)
        if wanted is None:
            return
        for running in self._running.values():
            if running.key not in wanted:
                running.cancelled.set()

    def _answer_from_memory(self) -> None:
        for index, check in list(self._waiting.items()):
            known = self._memory.recall(check)
            if not known:
                continue
            del self._waiting[index]
            self._answers[index] = known.failure
            if check.gates and not check.extra:
                self._progress(f"Gates on {check.label}: {'failed' if known.failure else 'passed'} before")

    def _start_what_fits(self) -> None:
        """Start the waiting checks in the free slots, but for those that another run is about to answer."""
        if not self._waiting or len(self._running) >= len(self.slots):
            return
        others = {run.key: run for run in gate_runs.under_way(self._project) if run.pid != os.getpid()}
        self._answer_from_memory()  # only now, or a run that has just ended could be missed by both
        for index, check in list(self._waiting.items()):
            other = others.get(self._memory.key(check))
            if other and check.subject and not check.fresh:
                self._say_once(f"Gates on {check.label}: joining the run that is under way…")
            elif not self._start(index) and index not in self._only_here:
                return

    def _start(self, index: int) -> bool:
        """Start a check in the first free slot, and say whether there was one."""
        in_use = [running.slot for running in self._running.values()]
        for slot in self.slots:
            if slot in in_use or (slot.host and index in self._only_here):
                continue
            with suppress(Busy), ExitStack() as held:
                held.enter_context(self._project.lock(slot.lock, timeout=0))
                self._start_in(slot, index, held)
                return True
        for run in gate_runs.under_way(self._project):
            if not self._running and not run.ahead:
                self._say_once(f"Waiting for process {run.pid}, which is verifying or landing…")
        return False

    def _start_in(self, slot: Slot, index: int, held: ExitStack) -> None:
        memory = self._memory
        check = self._waiting.pop(index)
        if not self._running:
            memory.refresh()  # the wait for a slot may have been long
        gates = [*check.gates, check.extra] if check.extra else check.gates
        log = logs.new(self._project, check.commit, memory.failures.logs_in_use())
        conditions = memory.conditions(check)
        job = Job(check.commit, gates, conditions, log, check.spare, staged_on=check.staged_on, rewrite=check.rewrite)
        key = memory.key(check)
        run = gate_runs.Run(
            slot.name, slot.lock, os.getpid(), key, check.label, check.commit, str(log), time.time(), self._ahead
        )
        held.enter_context(gate_runs.shown(self._project, run))
        self._say_in(slot, self._heading(check))
        if not check.extra:
            self.runs += 1

        cancelled = threading.Event()
        thread = threading.Thread(target=self._work, args=(index, slot, job, cancelled), daemon=True)
        self._running[index] = _Running(check, key, slot, job, cancelled, thread, held.pop_all())
        thread.start()

    def _heading(self, check: Check) -> str:
        if check.rewrite:
            return f"Regenerating {check.label}:"
        if check.extra:
            return f"Checks on {check.label}:"
        changes = " and ".join(self._memory.changes(check))
        if changes:
            return f"Gates on {check.label} (again, after a change of {changes}):"
        return f"Gates on {check.label}:"

    def _work(self, index: int, slot: Slot, job: Job, cancelled: threading.Event) -> None:
        """Run a job in this thread, and leave all that comes of it to the caller's."""
        events = self._events

        def progress(line: str) -> None:
            events.put(partial(self._say_in, slot, line))

        result: Outcome | BaseException
        try:
            result = slot.run(job, progress, cancelled)
        except BaseException as error:
            result = error
        events.put(partial(self._finish, index, result))

    def _finish(self, index: int, result: Outcome | BaseException) -> None:
        running = self._running.pop(index)
        with running.held:
            if isinstance(result, Outcome) and self._stands(index, running, result):
                self._memory.record(running.check, running.job.conditions, result)
                self._answers[index] = result.failure
                self.blobs = result.blobs
                self._say_once(result.advice)
                return
        if isinstance(result, Vanished):
            self._leave_out(running.slot.host, str(result))
        elif not isinstance(result, Cancelled | Outcome):
            raise result
        self._waiting = dict(sorted({**self._waiting, index: running.check}.items()))

    def _stands(self, index: int, running: _Running, outcome: Outcome) -> bool:
        """Compare an outcome with those of other machines, and say whether it may be taken as the answer."""
        host = running.slot.host
        if running.check.extra:
            return True
        for odd in self._agreement.add(running.key, Result(host, not outcome.failure, str(running.job.log))):
            how = "passes there and fails here" if odd.passed else "fails there and passes here"
            self._leave_out(odd.host, f"{running.check.label} {how}; see {odd.log}")
        if not host:
            return True
        if running.slot not in self.slots:
            return False

        if outcome.failure:  # what fails ahead is remembered, and there is time to make sure
            is_in_doubt = self._ahead
        else:  # a pass would end the run that is under way here
            is_in_doubt = any(other.key == running.key and not other.slot.host for other in self._running.values())
        if is_in_doubt:
            self._only_here.add(index)
        return not is_in_doubt

    def _leave_out(self, host: str | None, why: str) -> None:
        """Do without a host's slots from now on. The others take over its runs."""
        others = [slot for slot in self.slots if slot.host != host]
        if not others:
            raise PawError(f"no slot is left to run the gates: {why}")
        if others == self.slots:
            return
        self.slots = others
        for running in self._running.values():
            if running.slot.host == host:
                running.cancelled.set()
        self._progress(f"The gates go on without {host}: {why}")

    def _cancel_all(self) -> None:
        """End the runs that are left, and wait until their slots are clean."""
        ending = list(self._running.values())
        self._running.clear()
        with ExitStack() as stack:
            for running in ending:
                running.cancelled.set()
                stack.enter_context(running.held)
            for running in ending:
                running.thread.join()

    def _say_in(self, slot: Slot, line: str) -> None:
        """Pass on a line about a run. Where several may be interleaved, it names its slot."""
        if len(self.slots) > 1:
            line = f"[{slot.name}] {line}"
        self._progress(line)

    def _say_once(self, line: str) -> None:
        if line and line not in self._said:
            self._said.add(line)
            self._progress(line)
