"""The configured gate commands, and running them on a commit."""

import hashlib
import os
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

from paw.errors import UsageError
from paw.integrate.scratch import Scratch
from paw.progress import Progress
from paw.state import trust
from paw.state.project import Project
from paw.system import files, shell
from paw.system.git import INERT
from paw.system.run import kill_group, started
from paw.system.text import age, one_line, plain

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
MAX_LOGS, MAX_LOG_BYTES, MAX_PASSES = 50, 8 << 20, 500
TAIL_LINES, TAIL_BYTES = 40, 4000
TICK_SECONDS, REMIND_SECONDS = 0.25, 30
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


class _Pass(NamedTuple):
    at: float


class Ungated(UsageError):
    """No gate is configured, and nobody has said to go without."""

    def __init__(self, otherwise: str = "") -> None:
        super().__init__(f"no gate is configured; set `[supervisor] test_command` in .git-paw/config.toml{otherwise}")


def configured(project: Project) -> list[Gate]:
    """With the set-up command first; but that alone tests nothing, and counts as no gate."""
    settings = trust.settings(project, "supervisor", "worktree", "sandbox", "land").supervisor
    gates = [Gate(name, command) for name in TAGS if (command := getattr(settings, f"{name}_command") or "").strip()]
    return gates if any(gate.name != "setup" for gate in gates) else []


class Runner:
    """Runs the gates, and counts how often. `meanwhile` is called several times a second as one runs."""

    def __init__(
        self, project: Project, gates: Sequence[Gate], progress: Progress, meanwhile: Callable[[], None] | None = None
    ) -> None:
        self.project, self.gates, self.progress, self.meanwhile = project, gates, progress, meanwhile
        self.scratch, self.runs = Scratch(project, progress), 0
        self._passes = project.table("passes", _Pass)

    def check(
        self, label: str, commit: str, base: str, specs: Sequence[str] = (), *, fresh: bool = False
    ) -> Failure | None:
        """Return the first gate that fails on the commit. A pass is remembered, and a failure never is.

        With `fresh`, the gates run even if they passed before.
        """
        gates = [one for gate in self.gates for one in _for_specs(gate, specs)]
        if not gates:
            return None
        tree = self.project.git("rev-parse", f"{commit}^{{tree}}")
        key = hashlib.blake2s(ascii((tree, gates, self.project.config.sandbox.enabled)).encode()).hexdigest()
        if not fresh and self._passes.get(key):
            self.progress(f"Gates on {label}: passed before")
            return None
        with self.scratch.holding(commit, base):
            self.runs += 1
            self.progress(f"Gates on {label}:")
            if failure := self._run_all(gates, commit):
                self._passes.delete(key)
                return failure
        with self.project.db.transaction():
            self._passes.put(key, _Pass(time.time()))
            for old in list(self._passes.items())[:-MAX_PASSES]:
                self._passes.delete(old)
        return None

    def run_extra(self, label: str, commit: str, base: str, extra: Gate, staged_on: str = "") -> Failure | None:
        """Run one more command, such as a commit hook, as a gate would run: after the set-up command.

        With `staged_on`, HEAD is that commit, and what `commit` changes from it is staged.
        Nothing is remembered, and it does not count as a gate run.
        """
        setup = [gate for gate in self.gates if gate.name == "setup" and _SPEC not in gate.command]
        with self.scratch.holding(commit, base):
            self.progress(f"Checks on {label}:")
            return self._run_all(setup, commit) or self._run_all([extra], commit, staged_on)

    def _run_all(self, gates: Sequence[Gate], commit: str, staged_on: str = "") -> Failure | None:
        path = _new_log(self.project, commit)
        with open(path, "a+b", buffering=0) as log:
            for gate in gates:
                self.scratch.restore(commit)
                if staged_on:
                    self.scratch.git(*INERT, "update-ref", "--no-deref", "HEAD", staged_on)
                if how := self._run(gate, log):
                    return Failure(gate, how, self._tail(log, gate), str(path))
        return None

    def _run(self, gate: Gate, log: IO[bytes]) -> str | None:
        """How it failed, if it did."""
        argv, env, began = ["/bin/sh", "-c", gate.command], self.scratch.environment(), time.monotonic()
        if self.project.config.sandbox.enabled:
            from paw.session import confine

            argv = confine.gate(self.project, self.scratch.path, argv, env)
        log.write(_heading(gate))
        with started(argv, cwd=self.scratch.path, env=env, stdout=log, stderr=log, group=True) as process:
            how = self._wait(gate, process, log, began)
        _trim(log)
        self.progress(f"  {gate.name}: {how or 'passed'} ({time.monotonic() - began:.1f} s)")
        return how

    def _wait(self, gate: Gate, process: "subprocess.Popen[bytes]", log: IO[bytes], began: float) -> str | None:
        limit, remind_at = self.project.config.supervisor.gate_timeout_seconds, REMIND_SECONDS
        while (elapsed := time.monotonic() - began) < limit:
            with suppress(subprocess.TimeoutExpired):
                code = process.wait(TICK_SECONDS)
                return f"failed with exit {code}" if code else None
            _trim(log)
            if elapsed >= remind_at:
                remind_at += REMIND_SECONDS
                self.progress(f"  {gate.name}: still running after {age(elapsed)}")
            if self.meanwhile:
                self.meanwhile()
        kill_group(process.pid)
        return f"did not finish within {limit} s (`[supervisor] gate_timeout_seconds`)"

    def _tail(self, log: IO[bytes], gate: Gate) -> str:
        """Without the scratch worktree's path, which would send an agent to edit the wrong files."""
        output = files.tail(log, 8 * TAIL_BYTES).rpartition(_heading(gate))[2].decode(errors="replace")
        lines = [plain(line.rstrip().rpartition("\r")[2]) for line in output.rstrip().split("\n")[-TAIL_LINES:]]
        return "\n".join(lines).replace(f"{self.scratch.path}/", "")[-TAIL_BYTES:]


def _for_specs(gate: Gate, specs: Sequence[str]) -> list[Gate]:
    """A command that names a spec runs once for each that is being landed."""
    if _SPEC not in gate.command:
        return [gate]
    command = gate.command.replace(_SPEC, "{change_id}")
    return [gate._replace(command=shell.expanded(command, {"change_id": spec})) for spec in specs]


def _heading(gate: Gate) -> bytes:
    return os.fsencode(f"\n=== {gate.name}: {gate.command}\n")


def _new_log(project: Project, tree: str) -> Path:
    folder = project.folder / "logs/gates"
    folder.mkdir(parents=True, exist_ok=True)
    for old in sorted(folder.iterdir(), key=os.path.getmtime)[: 1 - MAX_LOGS]:
        old.unlink()
    return folder / f"{time.strftime('%Y%m%d-%H%M%S')}-{tree[:7]}-{os.urandom(2).hex()}.log"


def _trim(log: IO[bytes]) -> None:
    if os.fstat(log.fileno()).st_size > MAX_LOG_BYTES:
        kept = files.tail(log, MAX_LOG_BYTES // 2)
        log.truncate(0)
        log.write(b"[earlier output dropped]\n" + kept)
