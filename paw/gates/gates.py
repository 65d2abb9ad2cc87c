"""The configured gate commands, and running them on a commit."""

import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO, NamedTuple

from paw.errors import UsageError
from paw.gates import passes
from paw.gates.gate_worktree import Scratch, SetUpFailed, holding
from paw.progress import Progress
from paw.state import trust
from paw.state.project import Project
from paw.system import contained, files, shell, trees
from paw.system.text import age, listed, one_line, plain
from paw.worktree.gate_place import MARK, NAME
from paw.worktree.shared_hooks import SharedHooks

# In the order in which they run, each with the tag of its feedback.
TAGS = {
    "setup": "testing",
    "fmt_check": "testing",
    "lint": "testing",
    "build": "testing",
    "test": "testing",
    "spec_validate": "spec audit",
    "doc_build": "doc audit",
    "doc_tool": "doc audit",
    "security_audit": "security audit",
}
MAX_LOGS = 50
MAX_LOG_BYTES = 8 << 20
TAIL_LINES = 40
TAIL_BYTES = 4000
TICK_SECONDS = 0.25
SLEPT_SECONDS = 1.5
REMIND_SECONDS = 30
_SPEC = "{{CHANGE_ID}}"


class Gate(NamedTuple):
    name: str
    command: str


class Failure(NamedTuple):
    gate: Gate
    how: str
    output: str  # its end
    log: str

    @property
    def text(self) -> str:
        return f"the {self.gate.name} gate (`{one_line(self.gate.command)}`) {self.how}:\n{self.output}".rstrip(":\n")


class Ungated(UsageError):
    """No gate is configured, and nobody has said to go without."""

    def __init__(self, otherwise: str = "") -> None:
        super().__init__(f"no gate is configured; set `[supervisor] test_command` in .git-paw/config.toml{otherwise}")


def configured(project: Project) -> list[Gate]:
    """List the gates in order. The set-up command alone tests nothing, and counts as none."""
    settings = trust.settings(project, "supervisor", "worktree", "sandbox", "land").supervisor
    gates = []
    for name in TAGS:
        command = getattr(settings, f"{name}_command")
        if command and command.strip():
            gates.append(Gate(name, command))
    if all(gate.name == "setup" for gate in gates):
        return []
    return gates


class Runner:
    """Runs the gates, and counts how often. `meanwhile` is called several times a second as one runs.

    A run that cannot be made clean, or cannot be believed, raises a `PawError`. That is no commit's fault.
    """

    def __init__(
        self, project: Project, gates: Sequence[Gate], progress: Progress, meanwhile: Callable[[], None] | None = None
    ) -> None:
        self.project = project
        self.gates = gates
        self.progress = progress
        self.meanwhile = meanwhile
        self.runs = 0
        self._passes = passes.Passes(project)
        self._mentioned_redirection = False

    def check(self, label: str, commit: str, specs: Sequence[str] = (), *, fresh: bool = False) -> Failure | None:
        """Return the first gate that fails on the commit. A pass is remembered, and a failure never is.

        With `fresh`, the gates run even if they passed before.
        """
        gates = []
        for gate in self.gates:
            gates += _for_specs(gate, specs)
        if not gates:
            return None
        tree = trees.as_stored(self.project.git)("rev-parse", f"{commit}^{{tree}}")
        if not fresh and self._passes.has(tree, self._conditions(gates)):
            self.progress(f"Gates on {label}: passed before")
            return None
        with holding(self.project, commit, self.progress) as scratch:
            conditions = self._conditions(gates)  # the wait for the worktree may have been long
            changes = " and ".join(self._passes.changes(tree, conditions))
            if changes:
                self.progress(f"Gates on {label} (again, after a change of {changes}):")
            else:
                self.progress(f"Gates on {label}:")
            self.runs += 1
            failure = self._run_all(scratch, conditions, gates)
            if failure:
                self._passes.forget(tree, conditions)
            else:
                self._passes.remember(tree, conditions, scratch.state.borrowed)
            return failure

    def run_extra(self, label: str, commit: str, extra: Gate, staged_on: str = "") -> Failure | None:
        """Run one more command, such as a commit hook, as a gate would run: after the set-up command.

        With `staged_on`, HEAD is that commit, and what `commit` changes from it is staged.
        Nothing is remembered, and it does not count as a gate run.
        """
        gates = [*self._set_up_gates(), extra]
        with holding(self.project, commit, self.progress) as scratch:
            self.progress(f"Checks on {label}:")
            return self._run_all(scratch, self._conditions(gates), gates, staged_on)

    def regenerate(
        self, label: str, base: str, commit: str, gate: Gate, names: Sequence[str]
    ) -> Failure | dict[str, str]:
        """Run a command on `commit` as a gate would run, and return the blobs of the files that it left at `names`.

        The set-up is that of `base`, since an install would refuse a lock file that has yet to be written.
        """
        set_up = self._set_up_gates()
        with holding(self.project, base, self.progress) as scratch:
            self.progress(f"Regenerating {label}:")
            failure = self._run_each(scratch, self._conditions(set_up), set_up, "")
            if not failure:
                failure = self._run_on(scratch, commit, gate)
            scratch.drop_edited_dependencies(passed=False)
            return failure or scratch.store_files(names)

    def _run_on(self, scratch: Scratch, commit: str, gate: Gate) -> Failure | None:
        """Run one command on another commit, in a worktree that has been set up."""
        scratch.move_to(commit)
        path = _new_log(self.project, commit)
        with open(path, "a+b", buffering=0) as log:
            how = self._run(scratch, gate, log, "")
            if how:
                return Failure(gate, how, _tail(log, gate, scratch.path), str(path))
        return None

    def _set_up_gates(self) -> list[Gate]:
        return [gate for gate in self.gates if gate.name == "setup" and _SPEC not in gate.command]

    def _conditions(self, gates: Sequence[Gate]) -> passes.Conditions:
        return passes.conditions(self.project, [gate.command for gate in gates])

    def _run_all(
        self, scratch: Scratch, conditions: passes.Conditions, gates: Sequence[Gate], staged_on: str = ""
    ) -> Failure | None:
        failure = self._run_each(scratch, conditions, gates, staged_on)
        scratch.drop_edited_dependencies(passed=not failure)
        return failure

    def _run_each(
        self, scratch: Scratch, conditions: passes.Conditions, gates: Sequence[Gate], staged_on: str
    ) -> Failure | None:
        """Set the worktree up, and run the gates until one fails."""
        path = _new_log(self.project, scratch.commit)
        with open(path, "a+b", buffering=0) as log:
            try:
                scratch.prepare(conditions)
                for number, gate in enumerate(gates):
                    if number:
                        scratch.restore()
                    how = self._run(scratch, gate, log, staged_on)
                    if how:
                        self._mention_redirection(scratch)
                        return Failure(gate, how, _tail(log, gate, scratch.path), str(path))
            except SetUpFailed as error:
                gate = Gate("setup", error.command)
                log.write(_heading(gate) + os.fsencode(str(error)))
                self.progress("  setup: failed")
                return Failure(gate, "failed", _tail(log, gate, scratch.path), str(path))
        return None

    def _mention_redirection(self, scratch: Scratch) -> None:
        """Say once why a gate that passes in the person's shell may fail here."""
        if self._mentioned_redirection:
            return
        self._mentioned_redirection = True
        names = scratch.redirected_variables()
        if names:
            self.progress(f"  (redirected to the scratch worktree: {listed(names)}; see docs/gates.md)")

    def _run(self, scratch: Scratch, gate: Gate, log: IO[bytes], staged_on: str) -> str | None:
        """Run one command, and say how it failed if it did."""
        argv = ["/bin/sh", "-c", scratch.redirect.command(gate.command)]
        env = scratch.environment()
        if self.project.config.sandbox.enabled:
            from paw.sandbox import confine

            argv = confine.gate(self.project, scratch.path, argv, env)
        if staged_on and gate.name != "setup":
            scratch.move_head(staged_on)
        log.write(_heading(gate))
        began = time.monotonic()
        with (
            SharedHooks(self.project).protected(scratch.path, NAME),
            contained.running(argv, scratch.path, env, log, MARK) as command,
        ):
            how = self._wait(gate, command, log)
        seconds = time.monotonic() - began
        _trim(log)
        scratch.require_in_place()
        if staged_on:
            scratch.move_head(scratch.commit)
        how = _spoilt(scratch, gate) or how
        if gate.name == "setup" and not how:
            scratch.accept_dependencies()
        self.progress(f"  {gate.name}: {how or 'passed'} ({seconds:.1f} s)")
        return how

    def _wait(self, gate: Gate, command: contained.Command, log: IO[bytes]) -> str | None:
        """Wait for a command to end or to run out of time, and say how it failed if it did."""
        limit = self.project.config.supervisor.gate_timeout_seconds
        remind_at = REMIND_SECONDS
        elapsed = 0.0
        last_tick = time.monotonic()
        while elapsed < limit:
            code = command.wait(TICK_SECONDS)
            if code == 0:
                return None
            if code is not None:
                return f"failed with exit {code}"
            _trim(log)
            if elapsed >= remind_at:
                remind_at += REMIND_SECONDS
                self.progress(f"  {gate.name}: still running after {age(elapsed)}")
            if self.meanwhile:
                self.meanwhile()
            now = time.monotonic()
            # Some clocks run on while the machine sleeps, as in a virtual machine. That shows as one long tick.
            if now - last_tick < SLEPT_SECONDS:
                elapsed += now - last_tick
            else:
                elapsed += TICK_SECONDS
            last_tick = now
        return f"did not finish within {limit} s (`[supervisor] gate_timeout_seconds`)"


def _spoilt(scratch: Scratch, gate: Gate) -> str | None:
    """Say what a command did that makes its result worthless. That counts as a failure, which blame can follow."""
    if scratch.is_emptied():
        return "deleted the files that it was to test"
    if gate.name == "setup":  # no test has used its links yet, so they can still be redirected
        scratch.repair_links()
        return None
    links = scratch.remove_stray_links()
    if links:
        return f"linked {links[0]}, so it did not test the commit alone (`setup_command` may make such a link)"
    return None


def _tail(log: IO[bytes], gate: Gate, worktree: Path) -> str:
    """Return the end of a gate's output, without the worktree's path, which would send an agent to the wrong files."""
    end = files.tail(log, 8 * TAIL_BYTES)
    _, _, own_output = end.rpartition(_heading(gate))
    output = own_output.decode(errors="replace").rstrip()
    lines = []
    for line in output.split("\n")[-TAIL_LINES:]:
        _, _, last_drawn = line.rstrip().rpartition("\r")  # a progress bar draws over itself
        lines.append(plain(last_drawn))
    text = "\n".join(lines).replace(f"{worktree}/", "")
    return text[-TAIL_BYTES:]


def _for_specs(gate: Gate, specs: Sequence[str]) -> list[Gate]:
    """Repeat a command that names a spec for each spec that is being landed."""
    if _SPEC not in gate.command:
        return [gate]
    command = gate.command.replace(_SPEC, "{change_id}")
    return [gate._replace(command=shell.expanded(command, {"change_id": spec})) for spec in specs]


def _heading(gate: Gate) -> bytes:
    return os.fsencode(f"\n=== {gate.name}: {gate.command}\n")


def _new_log(project: Project, commit: str) -> Path:
    """Return the path for a run's log, and delete the oldest logs to make room."""
    folder = project.folder / "logs/gates"
    folder.mkdir(parents=True, exist_ok=True)
    newest_first = sorted(folder.iterdir(), key=os.path.getmtime, reverse=True)
    for old in newest_first[MAX_LOGS - 1 :]:
        old.unlink()
    began = time.strftime("%Y%m%d-%H%M%S")
    suffix = os.urandom(2).hex()
    return folder / f"{began}-{commit[:7]}-{suffix}.log"


def _trim(log: IO[bytes]) -> None:
    if os.fstat(log.fileno()).st_size > MAX_LOG_BYTES:
        kept = files.tail(log, MAX_LOG_BYTES // 2)
        log.truncate(0)
        log.write(b"[earlier output dropped]\n" + kept)
