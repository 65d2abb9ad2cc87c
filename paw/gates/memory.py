"""Answers a check from what earlier runs showed, where that still holds."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from paw.gates import passes
from paw.gates.failures import Failures
from paw.gates.passes import Conditions
from paw.gates.slot import Failure, Gate, Outcome, Rewrite
from paw.state.project import Project

# "ahead" tests in the background, and leaves its failures for "land". "alone" takes only passes from memory.
Role = Literal["ahead", "land", "alone"]


class Check(NamedTuple):
    """A question for the gates."""

    label: str
    commit: str
    subject: str  # what a result is remembered for, usually the commit's tree; empty if it is not to be
    gates: Sequence[Gate]
    fresh: bool = False  # no earlier result will do
    spare: bool = False  # its answer may not be needed, so it runs at low priority
    extra: Gate | None = None  # one more command, which does not count as a gate run
    staged_on: str = ""
    rewrite: Rewrite | None = None


class Known(NamedTuple):
    failure: Failure | None


class Memory:
    def __init__(self, project: Project, role: Role) -> None:
        self.failures = Failures(project)
        self._passes = passes.Passes(project)
        self._project = project
        self._role = role
        self._conditions: dict[tuple[str, ...], Conditions] = {}  # by the commands
        self._held: dict[str, Failure] = {}  # by key, for this command alone

    def refresh(self) -> None:
        """Take the conditions anew when they are next needed, since time has passed."""
        self._conditions.clear()

    def conditions(self, check: Check) -> Conditions:
        commands = tuple(gate.command for gate in check.gates)
        if commands not in self._conditions:
            self._conditions[commands] = passes.conditions(self._project, list(commands))
        return self._conditions[commands]

    def key(self, check: Check) -> str:
        """Return what all the checks that have the same answer share."""
        return passes.key(check.subject, self.conditions(check))

    def recall(self, check: Check) -> Known | None:
        """Return the answer, if no run is needed for it."""
        if not check.gates and not check.extra:
            return Known(None)
        if check.fresh or not check.subject:
            return None
        if self._passes.has(check.subject, self.conditions(check)):
            return Known(None)
        if self.key(check) in self._held:
            return Known(self._held[self.key(check)])
        if self._role == "alone" or check.extra:
            return None
        failure = self.failures.get(self.key(check))
        return Known(failure) if failure else None

    def hold(self, check: Check, failure: Failure) -> None:
        """Answer this check with its failure until it runs again, as a confirmation does."""
        self._held[self.key(check)] = failure

    def changes(self, check: Check) -> list[str]:
        """Say what has changed since the same tree last passed, if it ever has."""
        return self._passes.changes(check.subject, self.conditions(check))

    def record(self, check: Check, conditions: Conditions, outcome: Outcome) -> None:
        """Keep the outcome of a run, in place of any earlier one."""
        if not check.subject:
            return
        key = passes.key(check.subject, conditions)
        self._held.pop(key, None)
        with self._project.db.transaction():
            self.failures.forget(key)
            if not outcome.failure:
                self._passes.remember(check.subject, conditions, outcome.borrowed)
                return
            self._passes.forget(check.subject, conditions)
            if self._role == "ahead":
                self.failures.remember(key, outcome.failure)

    def recall_blame(self, with_change: Check, without_change: Check, batch: str = "") -> Failure | None:
        """Return the failure for which testing ahead has blamed this very change."""
        key = self.key(with_change)
        if self._role == "alone" or not self.failures.is_confirmed(key, self.key(without_change), batch):
            return None
        return self.failures.get(key)

    def record_blame(self, with_change: Check, without_change: Check, failure: Failure, batch: str) -> None:
        if self._role == "ahead":
            self.failures.remember(self.key(with_change), failure, self.key(without_change), batch)
