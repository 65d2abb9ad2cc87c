"""Operations that give `status`, `list` and `info` their facts, so that a remote agent sees the whole session."""

from typing import Any, NamedTuple

from paw.delivery.replies import Reply
from paw.mail import board
from paw.ops import callers
from paw.ops.operation import operation
from paw.state.caller import Caller
from paw.state.model import Agent
from paw.state.project import Project
from paw.status import listing, summary, wording
from paw.status.agents import AgentStatus


class Details(NamedTuple):
    document: dict[str, Any]
    lines: list[str]  # the same for a person
    reply: Reply


@operation("anyone", "reads")
def session(project: Project, caller: Caller) -> summary.Summary | None:
    """Sum up the session, its broker and its agents."""
    return summary.of(project, for_host=callers.is_on_a_host(project, caller))


@operation("anyone", "reads")
def agents(project: Project, caller: Caller, wanted: listing.Wanted) -> list[AgentStatus]:
    """List the agents with the state of their work, those that need a person first."""
    return listing.rows(project, wanted)


@operation("anyone", "reads")
def details(project: Project, caller: Caller, agent: Agent) -> Details:
    """Return all that is known about an agent."""
    _, found = listing.survey(project, lambda other: other.id == agent.id)
    [status] = listing.with_tokens(found, listing.tokens(project))
    task = project.tasks.get(agent.id)
    document = status.as_full_json() | {
        "repo": project.name,
        "repo_path": str(project.root),
        "prompt": task and task.prompt,
        "spec_id": agent.spec_id,
        "children": [other.id for other in project.agents.all() if other.parent == agent.id],
        "collisions": [one for one in board.collisions(project).all() if agent.branch in one.branches],
    }
    return Details(document, wording.described(project, status), status.reply)
