"""Runs the slow actions beside the dashboard, each as the ordinary command, and keeps what it printed."""

import os
import queue
import tempfile
import threading
from collections.abc import Callable
from typing import IO, NamedTuple

from paw.state.project import Project
from paw.system import files
from paw.system.run import own_command, started

MAX_OUTPUT_BYTES = 2 << 20
PARTING_SECONDS = 1
LONGEST_SECONDS = 24 * 3600  # the commands have deadlines of their own


class Outcome(NamedTuple):
    title: str
    failed: bool
    text: str


class Jobs:
    """`finished` holds what is to be done about each outcome, on the thread that draws."""

    def __init__(self, wake: Callable[[], None]) -> None:
        self._wake = wake
        self.running: dict[threading.Thread, tuple[str, IO[bytes] | None]] = {}
        self.finished: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()

    def call(self, title: str, work: Callable[[], str], then: Callable[[Outcome], None]) -> None:
        self._start(title, None, lambda: Outcome(title, False, work()), then)

    def command(
        self, project: Project, title: str, words: list[str], then: Callable[[Outcome], None], given: str = ""
    ) -> None:
        """Run a command in a session of its own, so that closing the dashboard does not cut it short.

        `given` is its input, which keeps that text out of the process list.
        """
        output = tempfile.TemporaryFile()  # noqa: SIM115

        def work() -> Outcome:
            code = run_command(project, words, given, output)
            text = os.pread(output.fileno(), MAX_OUTPUT_BYTES, 0).decode(errors="replace")
            if os.fstat(output.fileno()).st_size > MAX_OUTPUT_BYTES:
                text += f"\n[cut short; `git paw {words[0]}` shows it all]"
            return Outcome(title, bool(code), text)

        self._start(title, output, work, then)

    def see_off(self) -> None:
        """Give what has just been asked for the time to begin, before the dashboard closes."""
        for job in self.running:
            job.join(PARTING_SECONDS)

    def is_running(self, title: str) -> bool:
        return any(title == other for other, _ in self.running.values())

    def progress(self) -> str:
        """Say what is running, and the last thing that each has said."""
        return "; ".join(f"{title}… {_last_line(output)}".strip() for title, output in self.running.values())

    def _start(
        self, title: str, output: IO[bytes] | None, work: Callable[[], Outcome], then: Callable[[Outcome], None]
    ) -> None:
        def finish(outcome: Outcome) -> None:
            del self.running[job]
            if output:
                output.close()
            then(outcome)

        def run() -> None:
            try:
                outcome = work()
            except Exception as error:
                outcome = Outcome(title, True, str(error))
            self.finished.put(lambda: finish(outcome))
            self._wake()

        job = threading.Thread(target=run, daemon=True)
        self.running[job] = (title, output)
        job.start()


def run_command(
    project: Project, words: list[str], given: str, output: IO[bytes], errors: IO[bytes] | None = None
) -> int:
    """Run one of git-paw's commands in the main checkout, with `given` as its input, and return its exit status."""
    argv = [*own_command(), *words]
    with tempfile.TemporaryFile(buffering=0) as source:
        source.write(given.encode(errors="replace"))
        source.seek(0)
        running = started(
            argv, cwd=project.root, stdin=source.fileno(), stdout=output, stderr=errors or output, group=True
        )
        with running as child:
            return child.wait(LONGEST_SECONDS)


def _last_line(output: IO[bytes] | None) -> str:
    if not output:
        return ""
    tail = files.tail(output, 400).decode(errors="replace")
    return tail.strip().rpartition("\n")[2]
