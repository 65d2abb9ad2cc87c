"""Operations by which an agent commits its work and catches up with its base."""

from paw.branches import committer, rebase
from paw.ops.operation import operation
from paw.state.caller import Caller
from paw.state.model import Agent
from paw.state.project import Project


@operation("family", "writes", "commit for", beside=True)
def commit(project: Project, caller: Caller, agent: Agent, message: str) -> str:
    """Commit all of an agent's changes, and say what was committed."""
    return committer.commit(project, agent, message)


@operation("family", "writes", beside=True)
def sync(project: Project, caller: Caller, agent: Agent) -> str:
    """Merge an agent's base into its branch, and say what that brought."""
    return rebase.sync(project, agent)
