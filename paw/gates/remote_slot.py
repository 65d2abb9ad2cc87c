"""The slot that is a scratch worktree on a host.

A call to a host can hang until the link notices its loss. So each is made in a thread that can be left behind.
"""

import base64
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

from paw.errors import PawError
from paw.gates import for_hub, logs
from paw.gates.slot import Cancelled, Failure, Job, Outcome, Vanished
from paw.link import records, shared
from paw.link.calls import Remote
from paw.progress import Progress
from paw.session import host_setup
from paw.state.project import Project
from paw.system import environment
from paw.system.text import one_line, plain

R = TypeVar("R")
DIAL_SECONDS = 5  # after which the other slots do without this host
CANCEL_SECONDS = 1
TICK_SECONDS = 0.05


class RemoteSlot:
    """See `Slot` for what each member does."""

    def __init__(self, project: Project, host: str, place: int) -> None:
        self.host = host
        self.name = f"{host}:{place + 1}"
        self.lock = f"hosts/{host}/slot{place + 1}"
        self._project = project
        self._place = place

    def run(self, job: Job, progress: Progress, cancelled: threading.Event) -> Outcome:
        try:
            failure = self._run(job, progress, cancelled)
        except PawError as error:  # whatever keeps a host from testing, another slot may do better
            raise Vanished(str(error)) from error
        if not failure:
            return Outcome(None)
        if failure.gate not in job.gates:
            failure = failure._replace(gate=failure.gate._replace(name="setup"))
        output = plain(failure.output[-logs.TAIL_BYTES :])
        return Outcome(Failure(failure.gate, one_line(failure.how), output, str(job.log), self.host))

    def _run(self, job: Job, progress: Progress, cancelled: threading.Event) -> Failure | None:
        order = self._order(job)
        records.with_gates(self._project).put(self.host, records.WithGates())
        sender = Remote(self._project, self.host, [order.commit, order.checkout])
        running = _in_thread(lambda: sender.run(for_hub.run, order))
        self._await_link(running, cancelled)

        left = threading.Event()
        following = _in_thread(lambda: self._follow(order.id, job, progress, left))
        try:
            while not (running.done() and following.done()):
                if cancelled.is_set():
                    self._cancel(order.id)
                    raise Cancelled
                for call in (running, following):
                    if call.done():
                        call.result()  # raises if it has failed
                time.sleep(TICK_SECONDS)
        finally:
            left.set()
        return running.result()

    def _order(self, job: Job) -> for_hub.Order:
        project = self._project
        return for_hub.Order(
            id=os.urandom(8).hex(),
            place=self._place,
            commit=job.commit,
            gates=job.gates,
            low_priority=job.low_priority,
            variables=host_setup.variables(project.config.hosts[self.host], environment.inherited()),
            setup=host_setup.of(project, self.host),
            checkout=shared.checkout(project, self.host, [job.commit]),
        )

    def _await_link(self, running: Future[Failure | None], cancelled: threading.Event) -> None:
        """Wait a little for the connection that the first call opens. The host starts no run until it is followed."""
        deadline = time.monotonic() + DIAL_SECONDS
        while not records.is_connected(self._project, self.host):
            if cancelled.wait(TICK_SECONDS):
                raise Cancelled
            if running.done():
                running.result()
            if time.monotonic() > deadline:
                raise PawError(f"it did not answer within {DIAL_SECONDS} s")

    def _follow(self, id: str, job: Job, progress: Progress, left: threading.Event) -> None:
        """Copy the run's output to the log here, as it comes."""
        host = Remote(self._project, self.host)
        with open(job.log, "a+b", buffering=0) as log:
            while not left.is_set():
                news = host.run(for_hub.follow, id)
                log.write(base64.b64decode(news.output))
                logs.trim(log)
                if left.is_set():
                    return
                for line in news.progress:
                    progress(plain(line))
                if news.is_over:
                    return

    def _cancel(self, id: str) -> None:
        """Tell the host. One that does not hear it ends the run by itself, once that is no longer followed."""
        host = Remote(self._project, self.host)
        wait([_in_thread(lambda: host.run(for_hub.cancel, id))], CANCEL_SECONDS)


def _in_thread(call: Callable[[], R]) -> Future[R]:
    """Start a call for which the process will not wait when it ends, as it would for an executor's."""
    future: Future[R] = Future()

    def work() -> None:
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return future
