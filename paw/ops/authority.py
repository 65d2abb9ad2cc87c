"""Who may ask for what. These rules are the same at every door."""

from collections.abc import Sequence
from typing import Literal

from paw.errors import Forbidden
from paw.state.caller import Caller, descendants
from paw.state.model import Agent
from paw.state.project import Project

Who = Literal[
    "anyone",
    "member",  # anyone who has a name to speak under
    "family",  # a worker, for itself and its descendants; the person, for any agent
    "person",  # no worker of any repository: for a whole session, and for what all repositories share
    "owner",  # the same, and only outside every agent's worktree
    "human",  # the person themselves, and no AI that acts for them
    "governor",  # the owner, and no AI in a linked worktree: those whom the rules judge may not change them
]


def require(project: Project | None, caller: Caller, who: Who, act: str) -> None:
    """Refuse a caller who is not among `who`. `act` completes "a worker may not"."""
    if who == "anyone":
        return
    if caller.role == "guest":
        raise Forbidden(f"this worktree has no agent to speak as; {_main_checkout(project)}")
    if who == "member":
        return
    if who == "family":
        if caller.role == "outsider":
            raise Forbidden(f"a worker may {act} only itself and the agents it added, and has none in this repository")
        return

    if caller.role in ("worker", "outsider"):
        raise Forbidden(f"a worker may not {act}; ask the person to {_main_checkout(project)}")
    if who == "human" and caller.is_ai:
        raise Forbidden(f"an AI may not {act}; ask the person to do it")
    if who in ("person", "human"):
        return
    if caller.role == "visitor":
        raise Forbidden(f"a worker may not {act}, and this is a worker's worktree; {_main_checkout(project)}")
    if who == "governor" and project and caller.is_ai and caller.here not in (None, project.root):
        raise Forbidden(f"an agent in a worktree may not {act}; ask the owner to, in the main checkout")


def is_offered(caller: Caller, who: Who) -> bool:
    """Say whether an operation is worth showing to a caller: those that only the person may ask are not, to others."""
    return who in ("anyone", "member", "family") or caller.role == "owner"


def require_family(project: Project, caller: Caller, agents: Sequence[Agent], act: str) -> None:
    """Refuse a worker that would act on an agent other than itself and its descendants."""
    if caller.role != "worker":
        return
    allowed = {child.id for child in descendants(project, caller.member)}
    allowed.add(caller.member)
    for agent in agents:
        if agent.id not in allowed:
            own = project.agents.get(caller.member)
            label = own.label if own else caller.member
            raise Forbidden(f"{label} may {act} only itself and the agents it added, not {agent.label}")


def _main_checkout(project: Project | None) -> str:
    if not project:
        return "do it"
    if project.is_hosted:
        return "run this on the machine that coordinates the session"
    return f"run this from the main checkout, {project.root}"
