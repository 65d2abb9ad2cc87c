"""The five policy gates, as functions of a change, a spec, the policy, the waivers and the time."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from paw.caws import scope
from paw.caws.formats import GateMode, Policy, Spec, Waiver, moment
from paw.caws.schema import Data

SHOWN, LOGGED = 20, 100  # violations of one gate


class FileChange(NamedTuple):
    path: str
    added: int = 0
    removed: int = 0
    renamed_from: str | None = None
    lines: int = 0  # afterwards; counted only for a text file that grew


class Change(NamedTuple):
    files: Sequence[FileChange]
    markers: Sequence[tuple[str, str]] = ()  # added lines that mark unfinished work, after their `path:line`


class Violation(NamedTuple):
    rule: str
    subject: str
    details: str


class GateResult(NamedTuple):
    name: str
    mode: GateMode
    status: Literal["pass", "warn", "block", "skipped"]
    violations: Sequence[Violation] = ()
    waived_count: int = 0
    waiver_ids: Sequence[str] = ()

    @property
    def text(self) -> str:
        """For the agent: what is wrong and what to do."""
        if not self.violations:
            return f"{self.waived_count} waived by {', '.join(self.waiver_ids)}" if self.waived_count else ""
        lines = [violation.details for violation in self.violations[:SHOWN]]
        more = [f"and {len(self.violations) - SHOWN} more"] if len(self.violations) > SHOWN else []
        return "\n".join([*lines, *more, _REMEDIES[self.name]])

    def event(self) -> Data:
        """The data of its `gate_evaluated` event."""
        return {
            "gate_id": self.name,
            "mode": self.mode,
            "result": "fail" if self.violations else self.status,
            "violations": [violation._asdict() for violation in self.violations[:LOGGED]],
            "waived_count": self.waived_count,
        } | ({"waiver_ids": list(self.waiver_ids)} if self.waiver_ids else {})


def evaluate(
    change: Change, spec: Spec | None, policy: Policy, waivers: Sequence[Waiver], now: float
) -> list[GateResult]:
    """One result for each declared gate. A branch with no spec answers only for what it does to `.caws/`."""
    found = {"scope_boundary": _scope_boundary(change, spec, policy)}
    if spec:
        found |= {
            "budget_limit": _budget_limit(change, spec, policy),
            "spec_completeness": _spec_completeness(spec, now),
            "god_object": _god_object(change, policy),
            "todo_detection": _todo_detection(change),
        }
    return [
        disposed(gate, mode, [] if mode == "skip" else list(found[gate]), waiving(gate, spec, waivers, now))
        for gate, mode in policy.modes.items()
        if gate in found
    ]


def waiving(gate: str, spec: Spec | None, waivers: Sequence[Waiver], now: float) -> list[str]:
    return sorted(waiver.id for waiver in waivers if waiver.covers(gate, spec.id if spec else None, now))


def disposed(gate: str, mode: GateMode, violations: list[Violation], waiver_ids: list[str]) -> GateResult:
    """Waivers take violations away. Only the policy says what the rest mean."""
    if mode == "skip":
        return GateResult(gate, mode, "skipped")
    if violations and waiver_ids:
        return GateResult(gate, mode, "pass", (), len(violations), waiver_ids)
    return GateResult(gate, mode, mode if violations else "pass", violations)


_REMEDIES = {
    "budget_limit": "Make the change smaller, or ask the owner for a waiver.",
    "spec_completeness": "Ask the owner to put the spec right in the main checkout.",
    "scope_boundary": "Undo these changes, or ask the owner to amend the scope or grant a waiver.",
    "god_object": "Put the new code in a file of its own.",
    "todo_detection": "Finish this work, or remove the marker.",
}


def _budget_limit(change: Change, spec: Spec, policy: Policy) -> Iterator[Violation]:
    max_files, max_loc = policy.budgets[spec.risk_tier]
    for rule, used, limit, what in (
        ("max_files_exceeded", len(change.files), max_files, "files changed"),
        ("max_loc_exceeded", sum(file.added for file in change.files), max_loc, "lines added"),
    ):
        if used > limit:
            yield Violation(rule, spec.id, f"{used} {what}; risk tier {spec.risk_tier} allows {limit}")


def _spec_completeness(spec: Spec, now: float) -> Iterator[Violation]:
    if spec.lifecycle_state != "active":
        yield Violation("spec_not_active", spec.id, f"{spec.id} is {spec.lifecycle_state}, not active")
    trial = spec.data.get("experimental_mode", {})
    if trial.get("enabled") and (moment(trial["expires_at"]) or 0) <= now:
        details = f"the experimental mode of {spec.id} ended at {trial['expires_at']}"
        yield Violation("experimental_mode_expired", spec.id, details)


def _scope_boundary(change: Change, spec: Spec | None, policy: Policy) -> Iterator[Violation]:
    for file in change.files:
        for path in filter(None, (file.renamed_from, file.path)):
            if not (decision := scope.decide_change(path, spec, policy)).admitted:
                yield Violation(decision.rule, path, decision.message)


def _god_object(change: Change, policy: Policy) -> Iterator[Violation]:
    for file in change.files:
        if file.lines > policy.max_lines and not scope.covered(policy.zones, file.path):
            details = f"{file.path} grew to {file.lines} lines; the limit is {policy.max_lines}"
            yield Violation("file_too_long", file.path, details)


def _todo_detection(change: Change) -> Iterator[Violation]:
    for place, line in change.markers:
        yield Violation("todo_added", place, f"{place}: {line}")
