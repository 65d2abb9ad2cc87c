"""How automation reaches an agent or the orchestrator."""

from collections.abc import Collection

from paw.hosts import host, observed
from paw.mail import deliveries, topics
from paw.session import starting
from paw.state.model import SUPERVISOR
from paw.state.project import Project

BATCH = 50  # notices in one message


def post(project: Project, sender: str, recipient: str, text: str, wakes: bool = True) -> None:
    """Only writes to the database, so it may share a transaction with the cursor that it advances."""
    with project.db.transaction():
        seq = topics.send(project, recipient, text, sender, quiet=True)
        if recipient != SUPERVISOR:  # queued as the person's, so it is no relay of one agent to another
            agent = project.agent(recipient)
            deliveries.queue(project, agent.id, f"Message from {sender}: {text}", wakes=wakes, seq=seq)


def deliver(project: Project, agent_ids: Collection[str], resume: bool) -> None:
    """See that what was posted is delivered; with `resume`, also to agents that are not running."""
    agents_host = host.of(project)
    if not agents_host.refresh() or project.require_session().status != "active":
        return
    agents_host.deliver()
    ended = []
    for agent, seen in observed.agents(project).values():
        if agent.id in agent_ids and seen.state in ("stopped", "exited"):
            ended.append(agent)
    if resume and ended:
        starting.restart(project, ended)
