"""The five policy gates, as functions of a change, a spec, the policy, the waivers and the time."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from paw.caws import scope
from paw.caws.formats import CawsPolicy, GateMode, Spec, Waiver, moment
from paw.caws.schema import Data

# How many violations of one gate are shown, and how many logged.
SHOWN = 20
LOGGED = 100


class FileChange(NamedTuple):
    path: str
    added: int = 0
    removed: int = 0
    renamed_from: str | None = None
    lines: int = 0  # afterwards; counted only for a text file that grew


class Marker(NamedTuple):
    """An added line that marks unfinished work."""

    place: str  # path:line
    line: str


class MeasuredChange(NamedTuple):
    files: Sequence[FileChange]
    markers: Sequence[Marker] = ()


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
        """Tell the agent what is wrong and what to do."""
        if self.violations:
            lines = [violation.details for violation in self.violations[:SHOWN]]
            left_out = len(self.violations) - SHOWN
            if left_out > 0:
                lines.append(f"and {left_out} more")
            lines.append(_REMEDIES[self.name])
            return "\n".join(lines)
        if self.waived_count:
            return f"{self.waived_count} waived by {', '.join(self.waiver_ids)}"
        return ""

    def event(self) -> Data:
        """Return the data of its `gate_evaluated` event."""
        data: Data = {
            "gate_id": self.name,
            "mode": self.mode,
            "result": "fail" if self.violations else self.status,
            "violations": [violation._asdict() for violation in self.violations[:LOGGED]],
            "waived_count": self.waived_count,
        }
        if self.waiver_ids:
            data["waiver_ids"] = list(self.waiver_ids)
        return data


def evaluate(
    change: MeasuredChange, spec: Spec | None, policy: CawsPolicy, waivers: Sequence[Waiver], now: float
) -> list[GateResult]:
    """Run each declared gate. A branch with no spec answers only for what it does to `.caws/`."""
    # These are generators, so a gate that is skipped does no work.
    violations = {"scope_boundary": _scope_boundary(change, spec, policy)}
    if spec:
        violations["budget_limit"] = _budget_limit(change, spec, policy)
        violations["spec_completeness"] = _spec_completeness(spec, now)
        violations["god_object"] = _god_object(change, policy)
        violations["todo_detection"] = _todo_detection(change)

    results = []
    for gate, mode in policy.modes.items():
        if gate in violations:
            waiver_ids = waiving(gate, spec, waivers, now)
            results.append(_result(gate, mode, violations[gate], waiver_ids))
    return results


def waiving(gate: str, spec: Spec | None, waivers: Sequence[Waiver], now: float) -> list[str]:
    """List the ids of the waivers that excuse a spec from a gate."""
    spec_id = spec.id if spec else None
    return sorted(waiver.id for waiver in waivers if waiver.covers(gate, spec_id, now))


def _result(gate: str, mode: GateMode, found: Iterator[Violation], waiver_ids: list[str]) -> GateResult:
    """Decide a gate's status. Waivers take violations away, and only the policy says what the rest mean."""
    if mode == "skip":
        return GateResult(gate, mode, "skipped")
    violations = list(found)
    if not violations:
        return GateResult(gate, mode, "pass", violations)
    if waiver_ids:
        return GateResult(gate, mode, "pass", waived_count=len(violations), waiver_ids=waiver_ids)
    return GateResult(gate, mode, mode, violations)


_REMEDIES = {
    "budget_limit": "Make the change smaller, or ask the owner for a waiver.",
    "spec_completeness": "Ask the owner to put the spec right in the main checkout.",
    "scope_boundary": "Undo these changes, or ask the owner to amend the scope or grant a waiver.",
    "god_object": "Put the new code in a file of its own.",
    "todo_detection": "Finish this work, or remove the marker.",
}


def _budget_limit(change: MeasuredChange, spec: Spec, policy: CawsPolicy) -> Iterator[Violation]:
    max_files, max_added = policy.budgets[spec.risk_tier]
    allows = f"risk tier {spec.risk_tier} allows"
    files = len(change.files)
    if files > max_files:
        yield Violation("max_files_exceeded", spec.id, f"{files} files changed; {allows} {max_files}")
    added = sum(file.added for file in change.files)
    if added > max_added:
        yield Violation("max_loc_exceeded", spec.id, f"{added} lines added; {allows} {max_added}")


def _spec_completeness(spec: Spec, now: float) -> Iterator[Violation]:
    if spec.lifecycle_state != "active":
        yield Violation("spec_not_active", spec.id, f"{spec.id} is {spec.lifecycle_state}, not active")
    trial = spec.data.get("experimental_mode", {})
    if trial.get("enabled") and (moment(trial["expires_at"]) or 0) <= now:
        details = f"the experimental mode of {spec.id} ended at {trial['expires_at']}"
        yield Violation("experimental_mode_expired", spec.id, details)


def _scope_boundary(change: MeasuredChange, spec: Spec | None, policy: CawsPolicy) -> Iterator[Violation]:
    for file in change.files:
        for path in filter(None, (file.renamed_from, file.path)):
            decision = scope.decide_change(path, spec, policy)
            if not decision.admitted:
                yield Violation(decision.rule, path, decision.message)


def _god_object(change: MeasuredChange, policy: CawsPolicy) -> Iterator[Violation]:
    for file in change.files:
        if file.lines > policy.max_lines and not scope.covered(policy.zones, file.path):
            details = f"{file.path} grew to {file.lines} lines; the limit is {policy.max_lines}"
            yield Violation("file_too_long", file.path, details)


def _todo_detection(change: MeasuredChange) -> Iterator[Violation]:
    for place, line in change.markers:
        yield Violation("todo_added", place, f"{place}: {line}")
