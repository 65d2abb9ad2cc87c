"""How automation reaches an agent or the orchestrator."""

from collections.abc import Collection

from paw.delivery import services
from paw.mail import deliveries, topics
from paw.panes import live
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


def rouse(project: Project, agent_ids: Collection[str], resume: bool) -> None:
    """See that what was posted is delivered; with `resume`, also to agents that are not running."""
    here = live.look(project)
    asleep = [v.agent for v in here.views if v.agent.id in agent_ids and v.state in ("stopped", "exited")]
    if services.ensure_delivery(project, here) and resume and asleep:
        starting.restart(project, asleep)
