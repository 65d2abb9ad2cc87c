"""Operations by which an agent commits its work and catches up with its base."""

from contextlib import suppress

from paw.branches import committer, rebase
from paw.errors import Unreachable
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
    if project.is_hosted:
        with suppress(Unreachable):  # the base that it has is then the newest to be had
            send_bases(project, caller, agent)
    return rebase.sync(project, agent)


@operation("family", "reads")
def send_bases(project: Project, caller: Caller, agent: Agent) -> None:
    """Bring an agent's host up to date at once. Otherwise it hears only after some seconds that a base has moved."""
    from paw.hosts import catching_up
    from paw.link.calls import Remote

    if agent.host:
        Remote(project, agent.host).run(catching_up.receive)
