"""What makes a spec, a policy or a waiver valid, and the typed values that the rules work on."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from paw.caws.schema import COUNT, POSITIVE, TEXT, Data, Rule, check, matching, refuse, some

GateMode = Literal["block", "warn", "skip"]
GATES = ("budget_limit", "spec_completeness", "scope_boundary", "god_object", "todo_detection")
REQUIRED_GATES = GATES[:3]
GATE_MODES = ("block", "warn", "skip")
MODES = ("feature", "refactor", "fix", "doc", "chore")
STATES = ("draft", "active", "closed", "archived")
RESOLUTIONS = ("completed", "superseded", "abandoned")
BROAD_ZONES = ("**", "*", "**/*", ".", "./", "./**", "/**")


def stamp(now: float) -> str:
    return datetime.fromtimestamp(now, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def moment(text: object) -> float | None:
    """The Unix time of a timestamp, which is taken as UTC if it names no zone."""
    try:
        parsed = datetime.fromisoformat(str(text))
        return parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()
    except ValueError:
        return None


SPEC_ID = matching(r"[A-Z][A-Z0-9]*(-[A-Z0-9]+)*-\d+[a-z]*", "an id such as AUTH-1")
WAIVER_ID = matching(r"[A-Z][A-Z0-9]*(-[A-Z0-9]+)*-\d+[a-z]?", "an id such as WV-1")
CRITERION = matching(r"A\d+", "an id such as A1")
_DATE = Rule(str, lambda text: moment(text) is not None, "a date such as 2030-01-31")
TIME = Rule(
    str,
    lambda text: re.fullmatch(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:?\d\d)", text) and moment(text),
    "a time with seconds and a zone, such as 2030-01-31T18:00:00Z",
)
_PREFIX = Rule(TEXT, lambda text: not {"*", "?"} & set(text), "a file or folder, without * or ?")

_SPEC = {
    "id": SPEC_ID,
    "title": matching(r".{1,200}", "1 to 200 characters"),
    "risk_tier": (1, 2, 3),
    "mode": MODES,
    "lifecycle_state": STATES,
    "blast_radius": {"modules": some(TEXT), "data_migration?": bool},
    "scope": {"in": some(TEXT), "out?": [_PREFIX], "support?": [TEXT]},
    "invariants": some(TEXT),
    "acceptance": some(
        {"id": CRITERION, "given": TEXT, "when": TEXT, "then": TEXT}
        | {"test_command?": str, "test_nodeids?": [str], "evidence?": object, "narrative?": str}
    ),
    "non_functional": {f"{name}?": [str] for name in ("performance", "security", "accessibility", "reliability")},
    "contracts": [
        {"name": TEXT, "type": ("api", "schema", "contract-test", "behavior"), "path?": str, "description?": str}
    ],
    "resolution?": RESOLUTIONS,
    "experimental_mode?": {"enabled": bool, "rationale": TEXT, "expires_at": _DATE},
    "blockers?": [{"reason": TEXT, "waiting_on?": str, "since?": str}],
    "successors?": [
        {"target_spec_id": SPEC_ID, "disposition": ("required", "declined", "absorbed")}
        | {"rationale?": str, "absorbed_by?": str}
    ],
    "worktree?": str,
    "owner?": str,
    "created_at?": str,
    "updated_at?": str,
    "closure_notes?": str,
    "supersedes?": SPEC_ID,
    "superseded_by?": SPEC_ID,
    "operational_rollback_slo?": str,
    "observability?": [str],
    "rollback?": [str],
    "evidence?": object,
}
_GATE = {"enabled": bool, "mode": GATE_MODES, "description?": str, "thresholds?": dict}
_POLICY = {
    "version": (1,),
    "risk_tiers": {tier: {"max_files": COUNT, "max_loc": COUNT, "description?": str} for tier in "123"},
    "gates": {gate if gate in REQUIRED_GATES else f"{gate}?": _GATE for gate in GATES},
    "non_governed_zones?": [TEXT],
    "non_governed_zones_force?": bool,
    "root_passthrough?": [matching(r"[^/]+", "a name without /")],
    "waivers?": {
        "max_active_waivers_per_gate?": COUNT,
        "default_expiry_days?": POSITIVE,
        "min_approvers_for_budget_raise?": POSITIVE,
    },
    "edit_rules?": {
        "policy_and_code_same_pr?": bool,
        "require_signed_commits?": bool,
        "require_dual_control_for_governance?": bool,
    },
    "agents?": {"last_modified_paths_ttl_seconds?": Rule(int, lambda ttl: 60 <= ttl <= 86400, "60 to 86400")},
}
_WAIVER = {
    "id": WAIVER_ID,
    "title": matching(r".{5,}", "at least 5 characters"),
    "status": ("active", "revoked"),
    "gates": some(TEXT),
    "reason": matching(r".{3,}", "at least 3 characters"),
    "approved_by": TEXT,
    "created_at": TIME,
    "expires_at": TIME,
    "scope?": {"spec_id?": SPEC_ID},  # strict, since a misspelt key here would widen the waiver
    "revocation?": {"revoked_at": TIME, "revoked_by?": str, "reason?": str},
}


class Spec(NamedTuple):
    id: str
    title: str
    risk_tier: int
    mode: str
    lifecycle_state: str
    worktree: str | None
    scope_in: Sequence[str]
    scope_out: Sequence[str]
    scope_support: Sequence[str]
    file: str  # from the root of the checkout
    data: Data


class Policy(NamedTuple):
    budgets: dict[int, tuple[int, int]]  # files and added lines, by risk tier
    modes: dict[str, GateMode]  # of the declared gates; a disabled one is `skip`
    max_lines: int  # of one file
    zones: Sequence[str]
    root_passthrough: Sequence[str]
    data: Data


class Waiver(NamedTuple):
    id: str
    title: str
    status: str
    gates: Sequence[str]
    reason: str
    approved_by: str
    created_at: str
    expires_at: str
    spec_id: str | None
    revocation: Data | None
    file: str

    def state(self, now: float) -> str:
        """`active`, `expired` or `revoked`."""
        return "expired" if self.status == "active" and (moment(self.expires_at) or 0) <= now else self.status

    def covers(self, gate: str, spec_id: str | None, now: float) -> bool:
        return self.state(now) == "active" and gate in self.gates and self.spec_id in (None, spec_id)


def spec_from(data: Data, file: str) -> Spec:
    check(_SPEC, data, file)
    refuse(list(_spec_problems(data)), file)
    return Spec(
        data["id"],
        data["title"],
        data["risk_tier"],
        data["mode"],
        data["lifecycle_state"],
        data.get("worktree"),
        data["scope"]["in"],
        data["scope"].get("out", []),
        data["scope"].get("support", []),
        file,
        data,
    )


def _spec_problems(data: Data) -> Iterator[str]:
    tier, scope = data["risk_tier"], data["scope"]
    if ("resolution" in data) != (data["lifecycle_state"] in ("closed", "archived")):
        yield "resolution must be set exactly when the spec is closed or archived"
    if tier < 3 and data["mode"] != "chore" and not data["contracts"]:
        yield f"risk tier {tier} needs a contract (`--contract NAME:TYPE` when creating it)"
    if tier < 3 and "experimental_mode" in data:
        yield "experimental_mode is for risk tier 3 only"
    if tier == 1:
        yield from (f"risk tier 1 needs {key}" for key in ("observability", "rollback") if not data.get(key))
        if not data["non_functional"].get("security"):
            yield "risk tier 1 needs non_functional.security"
    for out in scope.get("out", []):
        for entry in scope["in"] + scope.get("support", []):
            if entry.rstrip("/").startswith(out.rstrip("/") + "/"):
                yield f"scope.out '{out}' hides '{entry}'"
    for successor in data.get("successors", []):
        needed = {"declined": "rationale", "absorbed": "absorbed_by"}.get(successor["disposition"])
        if needed and not successor.get(needed):
            yield f"successor {successor['target_spec_id']} needs {needed}"


def policy_from(data: Data, file: str) -> Policy:
    check(_POLICY, data, file)
    tiers, gates, zones = data["risk_tiers"], data["gates"], data.get("non_governed_zones", [])
    problems = [
        f"risk_tiers: {limit} may not shrink as the tier rises"
        for limit in ("max_files", "max_loc")
        if not tiers["1"][limit] <= tiers["2"][limit] <= tiers["3"][limit]
    ]
    if not data.get("non_governed_zones_force"):
        problems += [f"zone '{zone}' needs non_governed_zones_force" for zone in zones if zone in BROAD_ZONES]
    refuse(problems, file)
    sizes = gates.get("god_object", {}).get("thresholds", {})
    max_lines = next((sizes[key] for key in ("max_lines", "critical", "warning") if key in sizes), 2000)
    check(POSITIVE, max_lines, f"{file}: the threshold of god_object")
    return Policy(
        {int(tier): (budget["max_files"], budget["max_loc"]) for tier, budget in tiers.items()},
        {gate: gates[gate]["mode"] if gates[gate]["enabled"] else "skip" for gate in GATES if gate in gates},
        max_lines,
        zones,
        data.get("root_passthrough", []),
        data,
    )


def waiver_from(data: Data, file: str) -> Waiver:
    check(dict, data, file)
    known = {key: value for key, value in data.items() if {key.lower(), f"{key.lower()}?"} & _WAIVER.keys()}
    check(_WAIVER, known, file)
    if ("revocation" in data) != (data["status"] == "revoked"):
        refuse(["revocation must be set exactly when the waiver is revoked"], file)
    spec_id = known.pop("scope", {}).get("spec_id")
    known.setdefault("revocation", None)
    return Waiver(**known, spec_id=spec_id, file=file)
