"""What makes a spec, a policy or a waiver valid, and the typed values that the rules work on."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

from paw.caws.schema import COUNT, POSITIVE, TEXT, Constraint, Data, check, matching, refuse, some

GateMode = Literal["block", "warn", "skip"]
GATES = ("budget_limit", "spec_completeness", "scope_boundary", "god_object", "todo_detection")
REQUIRED_GATES = GATES[:3]
GATE_MODES = ("block", "warn", "skip")
MODES = ("feature", "refactor", "fix", "doc", "chore")
STATES = ("draft", "active", "closed", "archived")
RESOLUTIONS = ("completed", "superseded", "abandoned")
DEFAULT_MAX_LINES = 2000
BROAD_ZONES = ("**", "*", "**/*", ".", "./", "./**", "/**")


def caws_time(at: float | None = None) -> str:
    """Write a Unix time, or now, as CAWS does: in UTC, with milliseconds."""
    when = datetime.now(UTC) if at is None else datetime.fromtimestamp(at, UTC)
    return when.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def moment(text: object) -> float | None:
    """Return the Unix time of a timestamp, which is taken as UTC if it names no zone."""
    try:
        parsed = datetime.fromisoformat(str(text))
        return parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()
    except ValueError:
        return None


SPEC_ID = matching(r"[A-Z][A-Z0-9]*(-[A-Z0-9]+)*-\d+[a-z]*", "an id such as AUTH-1")
WAIVER_ID = matching(r"[A-Z][A-Z0-9]*(-[A-Z0-9]+)*-\d+[a-z]?", "an id such as WV-1")
CRITERION = matching(r"A\d+", "an id such as A1")
_DATE = Constraint(str, lambda text: moment(text) is not None, "a date such as 2030-01-31")
TIME = Constraint(
    str,
    lambda text: re.fullmatch(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:?\d\d)", text) and moment(text),
    "a time with seconds and a zone, such as 2030-01-31T18:00:00Z",
)
_PREFIX = Constraint(TEXT, lambda text: not {"*", "?"} & set(text), "a file or folder, without * or ?")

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
        {
            "id": CRITERION,
            "given": TEXT,
            "when": TEXT,
            "then": TEXT,
            "test_command?": str,
            "test_nodeids?": [str],
            "evidence?": object,
            "narrative?": str,
        }
    ),
    "non_functional": {
        "performance?": [str],
        "security?": [str],
        "accessibility?": [str],
        "reliability?": [str],
    },
    "contracts": [
        {"name": TEXT, "type": ("api", "schema", "contract-test", "behavior"), "path?": str, "description?": str}
    ],
    "resolution?": RESOLUTIONS,
    "experimental_mode?": {"enabled": bool, "rationale": TEXT, "expires_at": _DATE},
    "blockers?": [{"reason": TEXT, "waiting_on?": str, "since?": str}],
    "successors?": [
        {
            "target_spec_id": SPEC_ID,
            "disposition": ("required", "declined", "absorbed"),
            "rationale?": str,
            "absorbed_by?": str,
        }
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
    "gates": {
        "budget_limit": _GATE,
        "spec_completeness": _GATE,
        "scope_boundary": _GATE,
        "god_object?": _GATE,
        "todo_detection?": _GATE,
    },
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
    "agents?": {"last_modified_paths_ttl_seconds?": Constraint(int, lambda ttl: 60 <= ttl <= 86400, "60 to 86400")},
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


class CawsPolicy(NamedTuple):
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
        """Return `active`, `expired` or `revoked`."""
        expiry = moment(self.expires_at) or 0
        if self.status == "active" and expiry <= now:
            return "expired"
        return self.status

    def covers(self, gate: str, spec_id: str | None, now: float) -> bool:
        """Say whether the waiver excuses this spec from this gate now."""
        return self.state(now) == "active" and gate in self.gates and self.spec_id in (None, spec_id)


def spec_from(data: Data, file: str) -> Spec:
    """Build a Spec from a parsed file, or raise Malformed."""
    check(_SPEC, data, file)
    refuse(list(_spec_problems(data)), file)
    scope = data["scope"]
    return Spec(
        id=data["id"],
        title=data["title"],
        risk_tier=data["risk_tier"],
        mode=data["mode"],
        lifecycle_state=data["lifecycle_state"],
        worktree=data.get("worktree"),
        scope_in=scope["in"],
        scope_out=scope.get("out", []),
        scope_support=scope.get("support", []),
        file=file,
        data=data,
    )


def _spec_problems(data: Data) -> Iterator[str]:
    """Yield what is wrong between a spec's keys, each of which has the right shape."""
    tier = data["risk_tier"]
    scope = data["scope"]
    is_over = data["lifecycle_state"] in ("closed", "archived")
    if is_over != ("resolution" in data):
        yield "resolution must be set exactly when the spec is closed or archived"
    if tier < 3 and data["mode"] != "chore" and not data["contracts"]:
        yield f"risk tier {tier} needs a contract (`--contract NAME:TYPE` when creating it)"
    if tier < 3 and "experimental_mode" in data:
        yield "experimental_mode is for risk tier 3 only"
    if tier == 1:
        for key in ("observability", "rollback"):
            if not data.get(key):
                yield f"risk tier 1 needs {key}"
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


def policy_from(data: Data, file: str) -> CawsPolicy:
    """Build a CawsPolicy from a parsed file, or raise Malformed."""
    check(_POLICY, data, file)
    refuse(list(_policy_problems(data)), file)
    max_lines = _max_lines(data["gates"])
    check(POSITIVE, max_lines, f"{file}: the threshold of god_object")
    budgets = {}
    for tier, budget in data["risk_tiers"].items():
        budgets[int(tier)] = (budget["max_files"], budget["max_loc"])
    return CawsPolicy(
        budgets=budgets,
        modes=_gate_modes(data["gates"]),
        max_lines=max_lines,
        zones=data.get("non_governed_zones", []),
        root_passthrough=data.get("root_passthrough", []),
        data=data,
    )


def _policy_problems(data: Data) -> Iterator[str]:
    for limit in ("max_files", "max_loc"):
        by_tier = [data["risk_tiers"][tier][limit] for tier in "123"]
        if by_tier != sorted(by_tier):
            yield f"risk_tiers: {limit} may not shrink as the tier rises"
    if data.get("non_governed_zones_force"):
        return
    for zone in data.get("non_governed_zones", []):
        if zone in BROAD_ZONES:
            yield f"zone '{zone}' needs non_governed_zones_force"


def _max_lines(gates: Data) -> Any:
    """Return the threshold of god_object, which goes by three names. It is not yet checked."""
    thresholds = gates.get("god_object", {}).get("thresholds", {})
    for key in ("max_lines", "critical", "warning"):
        if key in thresholds:
            return thresholds[key]
    return DEFAULT_MAX_LINES


def _gate_modes(gates: Data) -> dict[str, GateMode]:
    modes: dict[str, GateMode] = {}
    for name in GATES:
        gate = gates.get(name)
        if gate:
            modes[name] = gate["mode"] if gate["enabled"] else "skip"
    return modes


def waiver_from(data: Data, file: str) -> Waiver:
    """Build a Waiver from a parsed file, or raise Malformed. Keys that we do not know are left out."""
    check(dict, data, file)
    known_keys = {key.rstrip("?") for key in _WAIVER}
    known = {key: value for key, value in data.items() if key.lower() in known_keys}
    check(_WAIVER, known, file)
    if ("revocation" in data) != (data["status"] == "revoked"):
        refuse(["revocation must be set exactly when the waiver is revoked"], file)
    spec_id = known.pop("scope", {}).get("spec_id")
    known.setdefault("revocation", None)
    return Waiver(**known, spec_id=spec_id, file=file)
