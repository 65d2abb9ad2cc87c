"""The slot that is a scratch worktree on this machine."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from paw.gates import gate_worktree, installed, logs, set_up
from paw.gates.gate_worktree import Scratch, SetUpFailed
from paw.gates.slot import Cancelled, Failure, Gate, Job, Outcome
from paw.progress import Progress
from paw.state.project import Project
from paw.system import contained
from paw.system.run import which
from paw.system.text import age, listed
from paw.worktree import gate_place
from paw.worktree.gate_place import MARK, NAME
from paw.worktree.shared_hooks import SharedHooks

TICK_SECONDS = 0.05
SLEPT_SECONDS = 1.5
REMIND_SECONDS = 30


class LocalSlot:
    """See `Slot` for what each member does."""

    host = None

    def __init__(self, project: Project, name: str) -> None:
        self._project = project
        self.name = name
        self.lock = gate_place.lock_of(name)

    def run(self, job: Job, progress: Progress, cancelled: threading.Event) -> Outcome:
        with (
            gate_worktree.opened(self._project, self.name, job.commit, progress, job.variables) as scratch,
            open(job.log, "a+b", buffering=0) as log,
        ):
            try:
                failure = _Run(scratch, job, log, cancelled).all_gates()
            except Cancelled:
                failure = None
            installed.drop_edited(scratch)
            blobs = scratch.store_files(job.rewrite.names) if job.rewrite else {}
        if cancelled.is_set():  # raised only here, so that the next run does not take it for a crash
            raise Cancelled
        advice = _about_redirection(scratch) if failure else ""
        return Outcome(failure, scratch.state.borrowed, advice, blobs)


class _Run:
    """One job in a scratch worktree."""

    def __init__(self, scratch: Scratch, job: Job, log: IO[bytes], cancelled: threading.Event) -> None:
        self._scratch = scratch
        self._project = scratch.project
        self._job = job
        self._log = log
        self._cancelled = cancelled

    def all_gates(self) -> Failure | None:
        """Set the worktree up, and run the gates until one fails."""
        scratch = self._scratch
        job = self._job
        try:
            with self._ending_hooks_if_cancelled():
                set_up.prepare(scratch, job.conditions)
            for number, gate in enumerate(job.gates, 1):
                if job.rewrite and number == len(job.gates):
                    scratch.move_to(job.rewrite.commit)
                elif number > 1:
                    scratch.restore()
                failure = self._one_gate(gate)
                if failure:
                    return failure
        except SetUpFailed as error:
            self._stop_if_cancelled()
            gate = Gate("setup", error.command)
            self._log.write(logs.heading(gate) + os.fsencode(str(error)))
            scratch.progress("  setup: failed")
            return self._failure(gate, "failed")
        return None

    def _one_gate(self, gate: Gate) -> Failure | None:
        """Run one command on the files as they are."""
        self._stop_if_cancelled()
        scratch = self._scratch
        staged_on = self._job.staged_on
        env = scratch.environment()
        argv = self._argv(gate, env)
        if staged_on and gate.name != "setup":
            scratch.move_head(staged_on)
        self._log.write(logs.heading(gate))
        began = time.monotonic()
        with (
            SharedHooks(self._project).protected(scratch.path, NAME),
            contained.running(argv, scratch.path, env, self._log, MARK) as command,
        ):
            how = self._wait(gate, command)
        seconds = time.monotonic() - began
        logs.trim(self._log)
        scratch.require_in_place()
        if staged_on:
            scratch.move_head(scratch.commit)
        how = _spoilt(scratch, gate) or how
        self._stop_if_cancelled()
        if gate.name == "setup" and not how:
            installed.accept(scratch)
        scratch.progress(f"  {gate.name}: {how or 'passed'} ({seconds:.1f} s)")
        return self._failure(gate, how) if how else None

    def _argv(self, gate: Gate, env: dict[str, str]) -> list[str]:
        """Return what runs a gate's command. The sandbox changes `env` to suit."""
        argv = ["/bin/sh", "-c", self._scratch.redirect.command(gate.command)]
        if self._project.config.sandbox.enabled:
            from paw.sandbox import confine

            argv = confine.gate(self._project, self._scratch.path, argv, env)
        nice = which("nice") if self._job.low_priority else None
        if nice:
            argv = [nice, "-n", "10", *argv]
        return argv

    def _wait(self, gate: Gate, command: contained.Command) -> str | None:
        """Wait for a command to end or to run out of time, and say how it failed if it did."""
        limit = self._project.config.supervisor.gate_timeout_seconds
        remind_at = REMIND_SECONDS
        elapsed = 0.0
        last_tick = time.monotonic()
        while elapsed < limit:
            code = command.wait(TICK_SECONDS)
            if code == 0:
                return None
            if code is not None:
                return f"failed with exit {code}"
            if self._cancelled.is_set():
                return "was cancelled"
            logs.trim(self._log)
            if elapsed >= remind_at:
                remind_at += REMIND_SECONDS
                self._scratch.progress(f"  {gate.name}: still running after {age(elapsed)}")
            now = time.monotonic()
            # Some clocks run on while the machine sleeps, as in a virtual machine. That shows as one long tick.
            if now - last_tick < SLEPT_SECONDS:
                elapsed += now - last_tick
            else:
                elapsed += TICK_SECONDS
            last_tick = now
        return f"did not finish within {limit} s (`[supervisor] gate_timeout_seconds`)"

    @contextmanager
    def _ending_hooks_if_cancelled(self) -> Iterator[None]:
        """Watch for a cancellation while the block waits for a hook, such as a long install."""
        over = threading.Event()

        def watch() -> None:
            while not over.wait(TICK_SECONDS):
                if self._cancelled.is_set():
                    gate_place.end_processes(self._project, self._scratch.name)

        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield
        finally:
            over.set()
            watcher.join()
            if self._cancelled.is_set():  # a hook that was ended may seem to have finished
                self._scratch.distrust_hooks_of_this_run()

    def _stop_if_cancelled(self) -> None:
        if self._cancelled.is_set():
            raise Cancelled

    def _failure(self, gate: Gate, how: str) -> Failure:
        return Failure(gate, how, logs.tail(self._log, gate, self._scratch.path), str(self._job.log))


def _spoilt(scratch: Scratch, gate: Gate) -> str | None:
    """Say what a command did that makes its result worthless. That counts as a failure, which blame can follow."""
    if scratch.is_emptied():
        return "deleted the files that it was to test"
    if gate.name == "setup":  # no test has used its links yet, so they can still be redirected
        copies = [scratch.relative(copy) for copy in scratch.repair_links()]
        scratch.save(disposable=[*scratch.state.disposable, *copies])
        return None
    links = scratch.remove_stray_links()
    if links:
        return f"linked {links[0]}, so it did not test the commit alone (`setup_command` may make such a link)"
    return None


def _about_redirection(scratch: Scratch) -> str:
    """Say why a gate that passes in the person's shell may fail here."""
    names = scratch.redirected_variables()
    if not names:
        return ""
    return f"  (redirected to the scratch worktree: {listed(names)}; see docs/gates.md)"
