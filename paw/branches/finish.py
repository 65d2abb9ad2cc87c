"""The one check by which work is declared done. Every door goes through it, since `land` trusts `Agent.done_tip`."""

import re
import time
from collections.abc import Callable
from typing import Any

from paw.errors import PawError
from paw.link.calls import beside_agent
from paw.mail import post, protocol
from paw.state.model import Agent
from paw.state.project import Project
from paw.system.text import listed
from paw.worktree import snapshot


def declare(project: Project, agent: Agent) -> None:
    """Declare an agent's present commit finished, on its behalf."""
    message = protocol.message("artifact", agent.id, status="done")
    if project.is_hosted:
        from paw.link import outbox

        outbox.leave(project, agent.uid, "reports.hand_in", message=message, tip=finished_tip(project, agent))
    else:
        publish(project, message, agent.id)


def publish(project: Project, message: Any, caller: str, facts: protocol.Facts | None = None) -> int:
    """Publish a message that came through a door, and return its sequence number."""
    return prepared(project, message, caller, facts)()


def prepared(
    project: Project, message: Any, caller: str, facts: protocol.Facts | None = None, tip: str | None = None
) -> Callable[[], int]:
    """Check a message that came through a door, and the work if it says `done`. Return the step that writes it.

    `tip` is the commit that its host found finished, where the message has come from there.
    """
    letter = post.address(project, message, caller, facts)
    agent = project.agents.get(letter.sender) if says_done(letter.envelope) else None
    if agent and tip is None:
        tip = finished_tip(project, agent)
    if agent and not re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", tip or ""):
        raise PawError(f"the host of {agent.label} named no commit as finished")

    def write() -> int:
        with project.db.transaction():
            if agent:
                project.agents.update_work(project.fresh(agent).id, done_tip=tip, done_at=time.time())
            return post.write(project, letter)

    return write


def says_done(envelope: protocol.Envelope) -> bool:
    return bool(envelope["type"] == "agent.artifact" and envelope["payload"]["status"] == "done")


@beside_agent
def finished_tip(project: Project, agent: Agent) -> str:
    """Return the commit that holds all of an agent's work, or say what keeps it from being finished."""
    if not (agent.worktree / ".git").exists():
        raise PawError(f"{agent.label} has no worktree, so it has no work to declare done")
    seen = snapshot.of(project, agent, hidden=False)
    if seen.branch != agent.branch:
        place = seen.branch or "no branch"
        raise PawError(
            f"this worktree is on {place}, not on {agent.branch}; "
            f"finish any rebase and bring the work to {agent.branch}, then run done again"
        )
    if seen.changed:
        names = listed(seen.changed, 10)
        raise PawError(f"there are uncommitted changes ({names}); commit them or delete them, then run done again")
    if snapshot.merging(agent.worktree):
        raise PawError("a merge is in progress; commit it or abort it, then run done again")
    return seen.head
