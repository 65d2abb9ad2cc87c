"""What `status`, `doctor`, the listing commands and the MCP tools show. Nothing here changes `.caws/`."""

import os
import time
from collections import Counter
from typing import NamedTuple

from paw.caws import authority, claims, diagnosis, formats, log
from paw.caws.claims import Claim
from paw.caws.diagnosis import Finding, Snapshot
from paw.caws.formats import Spec, Waiver
from paw.caws.schema import Data, Malformed, Missing
from paw.caws.store import AGENTS, ARCHIVE, WORKTREES, Store
from paw.state.project import Project
from paw.system.text import counted

STATUS_LOG_BYTES = 1 << 19  # how much of the log's end `status` verifies


class Status(NamedTuple):
    policy: str  # ok, missing or malformed
    specs: dict[str, int]  # by state
    active_waivers: int
    events: int
    events_verified: int
    chain: str  # ok, broken or absent
    worktrees: list[Claim]
    here: Claim | None
    findings: list[Finding]


def findings(project: Project) -> list[Finding]:
    """For `doctor`, with the whole log verified."""
    runtime = [WORKTREES, AGENTS, log.FILE]
    ignored = project.git.run("check-ignore", "--", *runtime).out.split("\n")
    snapshot = _snapshot(Store(project, observing=True), None)
    unignored = [file for file in runtime if file not in ignored]
    return diagnosis.inspect(snapshot._replace(unignored=unignored), time.time())


def status(project: Project) -> Status:
    """Writes no byte anywhere."""
    store, now = Store(project, observing=True), time.time()
    snapshot = _snapshot(store, STATUS_LOG_BYTES)
    entries, health = snapshot.worktrees or {}, snapshot.log
    worktrees = {name: claims.described(store, name, entry) for name, entry in entries.items()}
    states = Counter(spec.lifecycle_state for spec in snapshot.specs)
    return Status(
        policy="ok" if snapshot.policy else "malformed" if "policy" in dict(snapshot.malformed) else "missing",
        specs={state: states[state] for state in formats.STATES if states[state]},
        active_waivers=sum(waiver.state(now) == "active" for waiver in snapshot.waivers),
        events=health.events,
        events_verified=health.checked,
        chain="broken" if health.problems else "ok" if health.exists else "absent",
        worktrees=list(worktrees.values()),
        here=worktrees.get(authority.entry_at(store, entries, project.here or project.root)[0] or ""),
        findings=diagnosis.inspect(snapshot, now),
    )


def status_lines(found: Status) -> list[str]:
    """The Governance section, heading first."""
    specs = ", ".join(f"{count} {state}" for state, count in found.specs.items()) or "none"
    events = "none yet" if found.chain == "absent" else f"{found.events}, chain {found.chain}"
    if found.chain == "ok" and found.events_verified < found.events:
        events += f" in the newest {found.events_verified} (`git paw doctor` verifies all)"
    rows = [("Policy", found.policy), ("Specs", specs), ("Events", events)]
    rows += [("Waivers", f"{found.active_waivers} in force")] if found.active_waivers else []
    for claim in found.worktrees:
        what = f"{claim.worktree}: {claim.spec_id or 'no spec'}, claimed by {claim.owner or 'nobody'}"
        rows.append(("Here" if claim == found.here else "Worktree", what))
    rows += [("Error", finding.detail) for finding in found.findings if finding.severity == "error"][:5]
    counts = Counter(finding.severity for finding in found.findings if finding.severity != "info")
    if counts:
        summary = ", ".join(counted(count, severity) for severity, count in counts.items())
        rows.append(("Findings", f"{summary}; run `git paw doctor`"))
    return ["Governance:", *(f"  {label + ':':<10}{text}" for label, text in rows)]


def specs(project: Project, state: str | None = None, archived: bool = False) -> Data:
    """`{"specs": [summary], "problems": [text]}`."""
    store = Store(project)
    found, problems = store.specs()
    old, more = store.specs(ARCHIVE) if archived or state == "archived" else ([], [])
    listed = [spec_summary(spec) for spec in found + old if state in (None, spec.lifecycle_state)]
    return {"specs": listed, "problems": problems + more}


def spec(project: Project, spec_id: str) -> Data:
    """The summary, with the parsed `spec` and its `text`."""
    found = (store := Store(project)).spec(spec_id, archived=True)
    return spec_summary(found) | {"spec": found.data, "text": store.text(found.file).removeprefix("\ufeff")}


def spec_summary(spec: Spec) -> Data:
    return {key: value for key, value in spec._asdict().items() if key != "data"}


def waivers(project: Project, states: tuple[str, ...] = ("active",)) -> Data:
    """`{"waivers": [summary], "problems": [text]}` for those that are active, expired or revoked."""
    found, problems = Store(project).waivers()
    return {"waivers": [one for one in map(waiver_summary, found) if one["state"] in states], "problems": problems}


def waiver(project: Project, waiver_id: str) -> Data:
    return waiver_summary(Store(project).waiver(waiver_id))


def waiver_summary(waiver: Waiver) -> Data:
    return waiver._asdict() | {"state": waiver.state(time.time())}


def policy(project: Project) -> Data:
    return Store(project).policy().data


def _snapshot(store: Store, log_bytes: int | None) -> Snapshot:
    (all_specs, bad_specs), (all_waivers, bad_waivers) = store.specs(), store.waivers()
    malformed = [("spec", problem) for problem in bad_specs] + [("waiver", problem) for problem in bad_waivers]
    rules, registries = None, {}
    try:
        rules = store.policy()
    except Missing:
        pass
    except Malformed as error:
        malformed.append(("policy", str(error)))
    for file in (WORKTREES, AGENTS):
        try:
            registries[file] = store.registry(file)
        except Malformed as error:
            malformed.append(("registry", str(error)))
    try:
        health = store.log.health(log_bytes)
    except OSError as error:
        health = log.Health(True, 0, 0, [f"cannot read {log.FILE}: {error.strerror}"], None, [])
    entries = registries.get(WORKTREES)
    folders = {name: authority.folder_of(store, name, entry) for name, entry in (entries or {}).items()}
    gone = [name for name, folder in folders.items() if not os.path.isdir(folder)]
    names = os.listdir(store.root / ".caws")
    return Snapshot(rules, all_specs, all_waivers, entries, gone, malformed, names, (), health)
