"""The configured gate commands, and running them on a commit."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from paw.errors import UsageError
from paw.gates.memory import Check, Memory, Role
from paw.gates.scheduler import Answers, Scheduler
from paw.gates.slot import Failure as Failure
from paw.gates.slot import Gate as Gate
from paw.gates.slot import Rewrite
from paw.progress import Progress
from paw.state import trust
from paw.state.project import Project
from paw.status import gate_runs
from paw.system import shell, trees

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
_SPEC = "{{CHANGE_ID}}"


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
        self,
        project: Project,
        gates: Sequence[Gate],
        progress: Progress,
        meanwhile: Callable[[], None] | None = None,
        role: Role = "alone",
    ) -> None:
        self.project = project
        self.gates = gates
        self.progress = progress
        self.meanwhile = meanwhile
        self.role = role
        self.memory = Memory(project, role)
        self._scheduler = Scheduler(project, self.memory, progress, self._tick, ahead=role == "ahead")

    @property
    def runs(self) -> int:
        return self._scheduler.runs

    @property
    def width(self) -> int:
        """How many runs there may be at once."""
        return len(self._scheduler.slots)

    @contextmanager
    def going_first(self) -> Iterator[None]:
        """Keep testing ahead from starting a run between two of this runner's."""
        if self.role == "ahead":
            yield
            return
        with gate_runs.claiming(self.project):
            yield

    def question(self, label: str, commit: str, specs: Sequence[str] = (), tree: str = "") -> Check:
        """Return the check of a commit. Giving its tree saves asking git."""
        gates = []
        for gate in self.gates:
            gates += _for_specs(gate, specs)
        if gates and not tree:
            tree = trees.as_stored(self.project.git)("rev-parse", f"{commit}^{{tree}}")
        return Check(label, commit, tree, gates)

    def answer(self, checks: Sequence[Check], is_enough: Callable[[Answers], bool] = lambda _: False) -> Answers:
        """Answer several checks at once. Once the answers are enough, the runs that are left are cancelled."""
        return self._scheduler.answer(checks, is_enough)

    def check(self, label: str, commit: str, specs: Sequence[str] = (), *, fresh: bool = False) -> Failure | None:
        """Return the first gate that fails on the commit. With `fresh`, the gates run even if they passed before."""
        self.memory.refresh()
        check = self.question(label, commit, specs)._replace(fresh=fresh)
        return self.answer([check])[0]

    def run_extra(self, label: str, commit: str, extra: Gate, staged_on: str = "", subject: str = "") -> Failure | None:
        """Run one more command, such as a commit hook, as a gate would run: after the set-up command.

        With `staged_on`, HEAD is that commit, and what `commit` changes from it is staged. A pass is remembered only
        for a `subject`, which must stand for all that the command judges. It does not count as a gate run.
        """
        check = Check(label, commit, subject, self._set_up_gates(), extra=extra, staged_on=staged_on)
        return self.answer([check])[0]

    def regenerate(
        self, label: str, base: str, commit: str, gate: Gate, names: Sequence[str]
    ) -> Failure | dict[str, str]:
        """Run a command on `commit` as a gate would run, and return the blobs of the files that it left at `names`.

        The set-up is that of `base`, since an install would refuse a lock file that has yet to be written.
        """
        check = Check(label, base, "", self._set_up_gates(), extra=gate, rewrite=Rewrite(commit, names))
        return self.answer([check])[0] or dict(self._scheduler.blobs)

    def _set_up_gates(self) -> list[Gate]:
        return [gate for gate in self.gates if gate.name == "setup" and _SPEC not in gate.command]

    def _tick(self) -> None:
        if self.meanwhile:
            self.meanwhile()


def _for_specs(gate: Gate, specs: Sequence[str]) -> list[Gate]:
    """Repeat a command that names a spec for each spec that is being landed."""
    if _SPEC not in gate.command:
        return [gate]
    command = gate.command.replace(_SPEC, "{change_id}")
    return [gate._replace(command=shell.expanded(command, {"change_id": spec})) for spec in specs]
