"""Tools that read `.caws/`. They are offered only where that folder exists."""

from typing import Annotated, Literal

from pydantic import Field

from paw.caws import answers, evidence, report
from paw.mcp.tool import Answer, reads
from paw.state.project import Project


@reads
def get_governance_status(project: Project) -> Answer:
    """The state of the policy, specs, claims and audit log, and what is wrong with them."""
    return report.status(project)._asdict()


@reads
def get_policy(project: Project) -> Answer:
    """The governance policy: budgets by risk tier, and the gates."""
    return {"policy": report.policy(project)}


@reads
def list_governed_specs(
    project: Project, state: Literal["draft", "active", "closed", "archived"] | None = None
) -> Answer:
    """The CAWS specs, with their state, worktree and scope."""
    return report.specs(project, state)


@reads
def get_governed_spec(project: Project, id: str) -> Answer:
    """One CAWS spec, parsed and as text."""
    return report.spec(project, id)


@reads
def check_scope(project: Project, path: str, spec: str | None = None) -> Answer:
    """Whether a path, given from the root, may be edited under this worktree's spec or the named one."""
    return answers.explain(project, path, spec)._asdict()


@reads
def list_waivers(project: Project, include_inactive: bool = False) -> Answer:
    """The gate waivers in force, and on request the expired and revoked ones."""
    return report.waivers(project, ("active", "expired", "revoked") if include_inactive else ("active",))


@reads
def list_evidence(
    project: Project,
    spec: str | None = None,
    kind: Literal["test", "gate", "ac", "all"] | None = None,
    limit: Annotated[int, Field(ge=1, le=1000)] = 100,
) -> Answer:
    """The newest evidence in the audit log, oldest first. The kind `all` gives every event."""
    return {"events": evidence.listed(project, spec, kind, limit)}
