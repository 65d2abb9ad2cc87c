"""Operations on `.caws/`: specs, scope, claims, policy gates, evidence and waivers."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Literal

from paw.caws import answers, authority, claims, evidence, identity, lifecycle, log, report, scope, verdicts, waivers
from paw.caws.formats import Spec, Waiver
from paw.caws.schema import Data
from paw.caws.store import Store
from paw.ops.operation import Between, operation
from paw.state.caller import Caller
from paw.state.project import Project

State = Literal["draft", "active", "closed", "archived"]


@operation("anyone", "reads")
def status(project: Project, caller: Caller) -> report.GovernanceStatus:
    """Report the state of the policy, specs, claims and audit log, and what is wrong with them."""
    return report.status(project)


@operation("anyone", "reads")
def policy(project: Project, caller: Caller) -> Data:
    """Read the governance policy: budgets by risk tier, and the gates."""
    return report.policy(project)


@operation("anyone", "reads")
def gate_modes(project: Project, caller: Caller) -> Mapping[str, str]:
    """Return each policy gate's mode."""
    return Store(project).policy().modes


@operation("anyone", "writes")
def run_gates(project: Project, caller: Caller, spec_id: str | None, base: str | None) -> verdicts.GateRun:
    """Judge the whole change in the caller's checkout, and log the verdict."""
    from paw.worktree import snapshot  # no other command of CAWS's looks at a worktree

    present = snapshot.take(caller.here or project.root)
    return verdicts.judge_here(project, present.head, present.tree, spec_id, base)


@operation("anyone", "reads")
def list_specs(project: Project, caller: Caller, state: State | None = None, *, archived: bool = False) -> Data:
    """List the CAWS specs, with their state, worktree and scope."""
    return report.specs(project, state, archived)


@operation("anyone", "reads")
def get_spec(project: Project, caller: Caller, id: str) -> Data:
    """Read one CAWS spec, parsed and as text."""
    return report.spec(project, id)


@operation("anyone", "reads")
def recover_spec(project: Project, caller: Caller, spec_id: str) -> str:
    """Return the text of an archived or retired spec."""
    return lifecycle.recover(project, spec_id)


@operation("governor", "writes", "create a spec")
def create_spec(project: Project, caller: Caller, new: lifecycle.NewSpec) -> Spec:
    """Write a new spec."""
    return lifecycle.create(project, new)


@operation("governor", "writes", "activate a spec")
def activate_spec(project: Project, caller: Caller, spec_id: str) -> Spec:
    """Make a draft active."""
    return lifecycle.activate(project, spec_id)


@operation("governor", "writes", "amend a spec")
def amend_scope(
    project: Project,
    caller: Caller,
    spec_id: str,
    add: Mapping[str, Sequence[str]],
    remove: Mapping[str, Sequence[str]],
    reason: str | None = None,
) -> Spec:
    """Change what a spec may touch. `add` and `remove` hold paths, by the part of the scope."""
    return lifecycle.amend_scope(project, spec_id, add, remove, reason)


@operation("governor", "writes", "close a spec")
def close_spec(
    project: Project,
    caller: Caller,
    spec_id: str,
    reason: str | None = None,
    resolution: str | None = None,
    merge_commit: str | None = None,
    superseded_by: str | None = None,
) -> Spec:
    """Close an active spec that has no worktree."""
    if not resolution:
        resolution = "superseded" if superseded_by else "completed"
    return lifecycle.close(project, spec_id, reason, resolution, merge_commit, superseded_by)


@operation("governor", "writes", "reopen a spec")
def reopen_spec(project: Project, caller: Caller, spec_id: str, reason: str | None = None) -> Spec:
    """Make a closed spec active again."""
    return lifecycle.reopen(project, spec_id, reason)


@operation("governor", "writes", "archive a spec")
def archive_spec(project: Project, caller: Caller, spec_id: str) -> Spec:
    """Move a closed spec to the archive."""
    return lifecycle.archive(project, spec_id)


@operation("governor", "destroys", "retire a spec")
def retire_draft(project: Project, caller: Caller, spec_id: str) -> Spec:
    """Delete a draft, which can be restored."""
    return lifecycle.retire_draft(project, spec_id)


@operation("governor", "writes", "restore a spec")
def restore_spec(project: Project, caller: Caller, spec_id: str, state: str) -> Spec:
    """Bring an archived or retired spec back."""
    return lifecycle.restore(project, spec_id, state)


@operation("anyone", "reads")
def check_scope(project: Project, caller: Caller, path: str, spec: str | None = None) -> answers.ScopeAnswer:
    """Say whether a path, given from the root, may be edited under this worktree's spec or the named one."""
    return answers.explain(project, path, spec)


@operation("anyone", "reads")
def claimants(project: Project, caller: Caller, path: str) -> Sequence[Spec]:
    """List the specs that have a worktree and cover a path."""
    return authority.claimants(Store(project), scope.normalized(path))


@operation("anyone", "writes")
def claim(project: Project, caller: Caller, spec_id: str | None, takeover: bool, reason: str) -> claims.Claim:
    """Take or confirm the caller's worktree, and with `spec_id` bind it."""
    return claims.claim(project, spec_id, takeover, reason)


@operation("governor", "writes", "release its own binding")
def release_claim(project: Project, caller: Caller) -> str:
    """Unbind the caller's worktree, and return its name."""
    return claims.give_up(project)


@operation("anyone", "writes")
def record_evidence(
    project: Project, caller: Caller, kind: str, spec_id: str, data: Data, actor_kind: str | None, actor: str | None
) -> Data:
    """Append a piece of evidence to the audit log, and return its event."""
    agent_id = caller.member if caller.role == "worker" else None
    return evidence.record(project, kind, spec_id, data, identity.actor(actor_kind, actor, agent_id))


@operation("anyone", "reads")
def list_evidence(
    project: Project,
    caller: Caller,
    spec: str | None = None,
    kind: Literal["test", "gate", "ac", "all"] | None = None,
    limit: Annotated[int, Between(1, 1000)] = 100,
) -> Sequence[Data]:
    """List the newest evidence in the audit log, oldest first. The kind `all` gives every event."""
    return evidence.listed(project, spec, kind, limit)


@operation("anyone", "reads")
def check_log(project: Project, caller: Caller) -> log.Health:
    """Check the audit log's hash chain."""
    return log.Log(project.root).health()


@operation("anyone", "reads")
def list_waivers(project: Project, caller: Caller, include_inactive: bool = False, *, also: Sequence[str] = ()) -> Data:
    """List the gate waivers in force, and on request the expired and revoked ones."""
    if include_inactive:
        also = ("expired", "revoked")
    return report.waivers(project, ("active", *also))


@operation("anyone", "reads")
def get_waiver(project: Project, caller: Caller, waiver_id: str) -> Data:
    """Read one waiver."""
    return report.waiver(project, waiver_id)


@operation("governor", "writes", "grant a waiver")
def grant_waiver(
    project: Project, caller: Caller, waiver_id: str, gates: Sequence[str], spec_id: str | None, terms: dict[str, str]
) -> Waiver:
    """Grant a waiver. `terms` has its title, reason, approved_by and expires_at."""
    return waivers.create(project, waiver_id, gates=gates, spec_id=spec_id, **terms)


@operation("governor", "writes", "revoke a waiver")
def revoke_waiver(project: Project, caller: Caller, waiver_id: str, by: str | None, reason: str | None) -> Waiver:
    """End a waiver now."""
    return waivers.revoke(project, waiver_id, by, reason)
