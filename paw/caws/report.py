"""What `status`, `doctor`, the listing commands and the MCP tools show. Nothing here changes `.caws/`."""

import os
import time
from collections import Counter
from typing import NamedTuple

from paw.caws import authority, claims, diagnosis, formats, log
from paw.caws.claims import Claim
from paw.caws.diagnosis import Contents, Diagnostic
from paw.caws.formats import Spec, Waiver
from paw.caws.schema import Data, Malformed, Missing
from paw.caws.store import AGENTS, ARCHIVE, WORKTREES, Store
from paw.state.project import Project
from paw.system.text import counted

STATUS_LOG_BYTES = 1 << 19  # how much of the log's end `status` verifies


class GovernanceStatus(NamedTuple):
    policy: str  # ok, missing or malformed
    specs: dict[str, int]  # by state
    active_waivers: int
    events: int
    events_verified: int
    chain: str  # ok, broken or absent
    worktrees: list[Claim]
    here: Claim | None
    findings: list[Diagnostic]


def findings(project: Project) -> list[Diagnostic]:
    """List what is wrong for `doctor`, with the whole log verified."""
    runtime = [WORKTREES, AGENTS, log.FILE]
    ignored = project.git.run("check-ignore", "--", *runtime).out.split("\n")
    snapshot = _snapshot(Store(project, observing=True), None)
    unignored = [file for file in runtime if file not in ignored]
    return diagnosis.inspect(snapshot._replace(unignored=unignored), time.time())


def status(project: Project) -> GovernanceStatus:
    """Sum up `.caws/`, without writing a byte anywhere."""
    store = Store(project, observing=True)
    now = time.time()
    snapshot = _snapshot(store, STATUS_LOG_BYTES)
    entries = snapshot.worktrees or {}
    worktrees = {name: claims.described(store, name, entry) for name, entry in entries.items()}
    own_name = authority.entry_at(store, entries, project.here or project.root).name
    states = Counter(spec.lifecycle_state for spec in snapshot.specs)
    return GovernanceStatus(
        policy=_policy_state(snapshot),
        specs={state: states[state] for state in formats.STATES if states[state]},
        active_waivers=sum(waiver.state(now) == "active" for waiver in snapshot.waivers),
        events=snapshot.log.events,
        events_verified=snapshot.log.checked,
        chain=_chain_state(snapshot.log),
        worktrees=list(worktrees.values()),
        here=worktrees.get(own_name or ""),
        findings=diagnosis.inspect(snapshot, now),
    )


def _policy_state(snapshot: Contents) -> str:
    if snapshot.policy:
        return "ok"
    if "policy" in dict(snapshot.malformed):
        return "malformed"
    return "missing"


def _chain_state(health: log.Health) -> str:
    if health.problems:
        return "broken"
    if health.exists:
        return "ok"
    return "absent"


def status_lines(found: GovernanceStatus) -> list[str]:
    """Write the Governance section of `status`, heading first."""
    specs = ", ".join(f"{count} {state}" for state, count in found.specs.items())
    lines = [
        "Governance:",
        _row("Policy", found.policy),
        _row("Specs", specs or "none"),
        _row("Events", _events_text(found)),
    ]
    if found.active_waivers:
        lines.append(_row("Waivers", f"{found.active_waivers} in force"))
    for claim in found.worktrees:
        label = "Here" if claim == found.here else "Worktree"
        spec_id = claim.spec_id or "no spec"
        owner = claim.owner or "nobody"
        lines.append(_row(label, f"{claim.worktree}: {spec_id}, claimed by {owner}"))

    errors = [finding for finding in found.findings if finding.severity == "error"]
    for error in errors[:5]:
        lines.append(_row("Error", error.detail))
    counts = Counter(finding.severity for finding in found.findings if finding.severity != "info")
    if counts:
        summary = ", ".join(counted(count, severity) for severity, count in counts.items())
        lines.append(_row("Findings", f"{summary}; run `git paw doctor`"))
    return lines


def _row(label: str, text: str) -> str:
    return f"  {label + ':':<10}{text}"


def _events_text(found: GovernanceStatus) -> str:
    if found.chain == "absent":
        return "none yet"
    text = f"{found.events}, chain {found.chain}"
    if found.chain == "ok" and found.events_verified < found.events:
        text += f" in the newest {found.events_verified} (`git paw doctor` verifies all)"
    return text


def specs(project: Project, state: str | None = None, archived: bool = False) -> Data:
    """List the specs, as `{"specs": [summary], "problems": [text]}`."""
    store = Store(project)
    found, problems = store.specs()
    if archived or state == "archived":
        archive = store.specs(ARCHIVE)
        found += archive.valid
        problems += archive.problems
    summaries = [spec_summary(spec) for spec in found if state in (None, spec.lifecycle_state)]
    return {"specs": summaries, "problems": problems}


def spec(project: Project, spec_id: str) -> Data:
    """Return a spec's summary, with the parsed `spec` and its `text`."""
    store = Store(project)
    found = store.spec(spec_id, archived=True)
    text = store.text(found.file).removeprefix("\ufeff")
    return spec_summary(found) | {"spec": found.data, "text": text}


def spec_summary(spec: Spec) -> Data:
    summary = spec._asdict()
    del summary["data"]
    return summary


def waivers(project: Project, states: tuple[str, ...] = ("active",)) -> Data:
    """List the waivers that are active, expired or revoked, as `{"waivers": [summary], "problems": [text]}`."""
    found, problems = Store(project).waivers()
    summaries = [waiver_summary(waiver) for waiver in found]
    return {
        "waivers": [summary for summary in summaries if summary["state"] in states],
        "problems": problems,
    }


def waiver(project: Project, waiver_id: str) -> Data:
    return waiver_summary(Store(project).waiver(waiver_id))


def waiver_summary(waiver: Waiver) -> Data:
    return waiver._asdict() | {"state": waiver.state(time.time())}


def policy(project: Project) -> Data:
    return Store(project).policy().data


def _snapshot(store: Store, log_bytes: int | None) -> Contents:
    """Read all of `.caws/`, noting what cannot be read instead of raising."""
    all_specs = store.specs()
    all_waivers = store.waivers()
    malformed = [("spec", problem) for problem in all_specs.problems]
    malformed += [("waiver", problem) for problem in all_waivers.problems]

    rules = None
    try:
        rules = store.policy()
    except Missing:
        pass
    except Malformed as error:
        malformed.append(("policy", str(error)))

    registries = {}
    for file in (WORKTREES, AGENTS):
        try:
            registries[file] = store.registry(file)
        except Malformed as error:
            malformed.append(("registry", str(error)))

    worktrees = registries.get(WORKTREES)
    folders = authority.folders(store, worktrees or {})
    return Contents(
        policy=rules,
        specs=all_specs.valid,
        waivers=all_waivers.valid,
        worktrees=worktrees,
        gone=[name for name, folder in folders.items() if not authority.place_of(store.project, folder)],
        malformed=malformed,
        names=os.listdir(store.root / ".caws"),
        unignored=(),
        log=_log_health(store, log_bytes),
    )


def _log_health(store: Store, log_bytes: int | None) -> log.Health:
    try:
        return store.log.health(log_bytes)
    except OSError as error:
        problem = f"cannot read {log.FILE}: {error.strerror}"
        return log.Health(exists=True, events=0, checked=0, problems=[problem], replaced=None, set_aside=[])
