"""Turns a name in a message into the member that it stands for: an agent, the supervisor or an outsider."""

from paw.errors import Forbidden
from paw.mail import board
from paw.state import groups, names
from paw.state.model import SUPERVISOR, agent_id
from paw.state.project import Project

_SUPERVISOR_NAMES = (SUPERVISOR, "orchestrator")


def require(project: Project, name: str) -> str:
    """Return the id of the member that a person or an agent has named. A slip must not pass for a delivery."""
    if name == SUPERVISOR:
        return SUPERVISOR
    agents = project.agents.all()
    if not names.find(agents, name):
        if name in _SUPERVISOR_NAMES:
            return SUPERVISOR
        for member in (name, agent_id(name)):
            if member in _outsiders(project):
                return member
    return names.require(agents, name).id


def on_the_wire(project: Project, name: str) -> str:
    """Return the id that a field of the protocol stands for. There an id goes first, and a stranger may be named."""
    if name == SUPERVISOR or project.agents.get(name):
        return name
    agent = names.find(project.agents.all(), name)
    if agent:
        return agent.id
    # No name may pose as a topic or as everyone.
    is_id = name.isascii() and name.replace("-", "").isalnum()
    return name if is_id else agent_id(name)


def refuse_rivals(project: Project, sender: str, recipient: str) -> None:
    """Refuse a message from an attempt to one of its rivals."""
    if recipient in groups.rival_ids(project, sender):
        raise Forbidden(f"{recipient} is a rival attempt at your task, and rivals share no mail; go on by yourself")


def _outsiders(project: Project) -> set[str]:
    """Collect the members that have reported or are watched, whether or not git-paw launched them."""
    watched = {one.agent_id for one in board.watched(project).all()}
    return watched | board.roster(project).items().keys()
