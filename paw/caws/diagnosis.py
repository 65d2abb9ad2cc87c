"""Finds what is wrong in `.caws/`. The rules here read no file: they are handed a snapshot and the time."""

from collections import Counter
from collections.abc import Collection, Iterator
from typing import Literal, NamedTuple

from paw.caws import formats, scope
from paw.caws.formats import CawsPolicy, Spec, Waiver, moment
from paw.caws.log import HEAD, Health
from paw.caws.schema import Data

Severity = Literal["error", "warning", "info"]
_WORST_FIRST = ("error", "warning", "info")
HOUR = 3600
DAY = 86400
MAX_TAKEOVERS = 25
_INIT = "Run `git paw init --governance`."
_REBIND = "Run `git paw claim --spec ID` in the worktree, or `git paw claim --release`."
_EXPECTED_NAMES = {
    "specs": "init.specs_dir_missing",
    "waivers": "init.waivers_dir_missing",
    "worktrees.json": "init.worktrees_registry_missing",
    "agents.json": "init.agents_registry_missing",
}
_RISKY = ("package.json", "package-lock.json", "pyproject.toml", ".gitignore", "CLAUDE.md", "AGENTS.md")


class Diagnostic(NamedTuple):
    rule: str
    severity: Severity
    detail: str
    remedy: str


class Contents(NamedTuple):
    """A snapshot of what `.caws/` holds."""

    policy: CawsPolicy | None
    specs: list[Spec]
    waivers: list[Waiver]
    worktrees: dict[str, Data] | None  # None if the registry cannot be read
    gone: Collection[str]  # worktrees whose folder is gone
    malformed: list[tuple[str, str]]  # what kind of file, and the problem
    names: Collection[str]  # directly in `.caws/`
    unignored: Collection[str]  # run-time files that git would commit
    log: Health


def inspect(snapshot: Contents, now: float) -> list[Diagnostic]:
    """List what is wrong, errors first."""
    found = [
        *_files(snapshot),
        *_log(snapshot.log),
        *_bindings(snapshot, now),
        *_waivers(snapshot, now),
    ]
    for spec in snapshot.specs:
        if spec.lifecycle_state in ("draft", "active"):
            found += unmatchable_entries(spec)
    if snapshot.policy:
        found += _policy(snapshot.policy)
    return sorted(found, key=lambda finding: _WORST_FIRST.index(finding.severity))


def unmatchable_entries(spec: Spec) -> Iterator[Diagnostic]:
    """Name the scope entries that no path in the repository can match."""
    for part, entries in spec.data["scope"].items():
        for entry in filter(scope.leads_outside, entries):
            detail = f"scope.{part} '{entry}' of {spec.id} is outside the repository, so it matches nothing"
            yield _warning("spec.scope_matches_nothing", detail, "Give it from the repository's root.")


def _error(rule: str, detail: str, remedy: str) -> Diagnostic:
    return Diagnostic(f"doctor.{rule}", "error", detail, remedy)


def _warning(rule: str, detail: str, remedy: str) -> Diagnostic:
    return Diagnostic(f"doctor.{rule}", "warning", detail, remedy)


def _files(snapshot: Contents) -> Iterator[Diagnostic]:
    """Check that the files are there, can be read, and are ignored by git where they should be."""
    for kind, problem in snapshot.malformed:
        yield _error(f"{kind}.malformed_loaded", problem, "Correct the file; it is not used until then.")
    if not snapshot.policy and "policy" not in dict(snapshot.malformed):
        yield _error("policy.missing", ".caws/policy.yaml is missing", _INIT)
    if "working-spec.yaml" in snapshot.names:
        detail = ".caws/working-spec.yaml is in the old single-spec layout"
        yield _error("init.legacy_working_spec_present", detail, "Move it to .caws/specs/<id>.yaml.")
    for name, rule in _EXPECTED_NAMES.items():
        if name not in snapshot.names:
            yield _warning(rule, f".caws/{name} is missing", _INIT)
    if snapshot.unignored:
        detail = f"git does not ignore {', '.join(snapshot.unignored)}"
        yield Diagnostic("shell.gitignore.ephemeral_state_untracked", "warning", detail, _INIT)


def _log(log: Health) -> Iterator[Diagnostic]:
    for problem in log.problems:
        remedy = f"Restore .caws/events.jsonl from a copy, or move it and {HEAD} away to start anew."
        yield _error("event.chain_invalid", problem, remedy)
    if log.replaced:
        yield _warning("event.log_replaced", log.replaced, f"If that was meant, delete {HEAD}.")
    for file in log.set_aside:
        yield _warning("event.torn_line", f"a torn line of the log was moved to {file}", "Read it and delete it.")


def _bindings(snapshot: Contents, now: float) -> Iterator[Diagnostic]:
    """Check that worktrees and specs name each other."""
    entries = snapshot.worktrees
    if entries is None:
        return
    specs = {spec.id: spec for spec in snapshot.specs}
    for name, entry in entries.items():
        if name in snapshot.gone:
            yield _error(
                "worktree.ghost_registry_entry",
                f"the folder of worktree {name} is gone",
                "Remove its agent, give its spec another worktree, or close the spec.",
            )
        yield from _registry_side(name, entry, specs)
        takeovers = len(entry.get("prior_owners", []))
        if takeovers > MAX_TAKEOVERS:
            yield _warning(
                "ownership.prior_owner_growth",
                f"worktree {name} was taken over {takeovers} times",
                "Give each session its own worktree.",
            )
    for spec in specs.values():
        yield from _spec_side(spec, entries, now)


def _registry_side(name: str, entry: Data, specs: dict[str, Spec]) -> Iterator[Diagnostic]:
    """Check the spec that a worktree names."""
    spec_id = entry.get("specId")
    if not spec_id:
        return
    spec = specs.get(spec_id)
    if not spec:
        detail = f"worktree {name} has no valid spec {spec_id}"
        yield _error("binding.registry_missing_spec", detail, _REBIND)
    elif spec.worktree != name:
        detail = f"worktree {name} names {spec_id}, which does not name it"
        yield _error("binding.one_sided", detail, _REBIND)
    elif spec.lifecycle_state != "active":
        detail = f"worktree {name} is bound to {spec_id}, which is {spec.lifecycle_state}"
        yield _error("binding.spec_not_governable", detail, _REBIND)


def _spec_side(spec: Spec, entries: dict[str, Data], now: float) -> Iterator[Diagnostic]:
    """Check the worktree that a spec names."""
    is_active = spec.lifecycle_state == "active"
    if not spec.worktree:
        updated_at = moment(spec.data.get("updated_at")) or now
        if is_active and now - updated_at > HOUR:
            yield _warning(
                "spec.unbound_active_stale",
                f"{spec.id} is active and has no worktree",
                f"Run `git paw add --from-spec {spec.id}`, or close it.",
            )
        return

    subject = f"{spec.id} names worktree {spec.worktree}"
    if spec.worktree not in entries:
        yield Diagnostic(
            "doctor.binding.spec_missing_registry",
            "error" if is_active else "info",
            f"{subject}, which is not registered",
            f"Bind it again, or take the worktree line out of {spec.file}.",
        )
        return
    bound_to = entries[spec.worktree].get("specId")
    if not bound_to:
        yield _error("binding.one_sided", f"{subject}, which is bound to no spec", _REBIND)
    elif bound_to != spec.id:
        detail = f"{subject}, which is bound to {bound_to}"
        yield _error("binding.spec_points_to_foreign_binding", detail, _REBIND)


def _policy(policy: CawsPolicy) -> Iterator[Diagnostic]:
    """Point out the settings that weaken the policy."""
    edit = "If that is not meant, change .caws/policy.yaml."
    for gate in formats.REQUIRED_GATES:
        if policy.modes[gate] != "block":
            yield _warning("policy.critical_gate_not_blocking", f"the gate {gate} does not block", edit)
    for name in policy.root_passthrough:
        if name in _RISKY:
            yield _warning("policy.root_passthrough_risky", f"every spec may change {name}", edit)
    for zone in policy.zones:
        if zone in formats.BROAD_ZONES:
            yield _error("policy.non_governed_zone_broad", f"the zone '{zone}' switches scope off", edit)


def _waivers(snapshot: Contents, now: float) -> Iterator[Diagnostic]:
    """Find the waivers that are void, expired, about to expire or too many."""
    in_force: Counter[str] = Counter()
    for waiver in snapshot.waivers:
        revoke = f"Run `git paw waiver revoke {waiver.id}`."
        state = waiver.state(now)
        for gate in waiver.gates:
            if gate not in formats.GATES and state != "revoked":
                yield _error("waiver.unknown_gate", f"{waiver.id} names the unknown gate {gate}", revoke)
        if state == "expired":
            yield _warning("waiver.expired_active", f"{waiver.id} expired at {waiver.expires_at}", revoke)
        elif state == "active":
            in_force.update(set(waiver.gates))
            if waiver.state(now + DAY) == "expired":
                detail = f"{waiver.id} expires at {waiver.expires_at}"
                yield Diagnostic("doctor.waiver.expires_soon", "info", detail, "Land the work that needs it.")
    if not snapshot.policy:
        return
    most = snapshot.policy.data.get("waivers", {}).get("max_active_waivers_per_gate")
    for gate, count in in_force.items():
        if most and count > most:
            detail = f"{count} waivers cover {gate}; the policy allows {most}"
            yield _warning("waiver.too_many_active_for_gate", detail, "Revoke those no longer needed.")
