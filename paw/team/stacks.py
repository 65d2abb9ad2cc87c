"""Which agent's branch another is built on. Its request is stacked on that one's, so that it shows only its own."""

from paw.branches import history, proposals, reflogs
from paw.branches.remotes import Branches
from paw.errors import PawError
from paw.land.merge import Work
from paw.state.model import Agent
from paw.state.project import Project
from paw.team import forges


def retarget(project: Project) -> list[str]:
    """Point at the trunk each request whose base has landed. Return a warning for each where that is not done."""
    warnings = []
    for agent in project.agents.all():
        record = proposals.table(project).get(agent.id)
        if not record or not record.outdated:
            continue
        try:
            forge = forges.between(project, record.target_remote, record.remote)
            request = forge.find(agent.branch) if forge else None
            if forge and request and request.base == record.base:
                forge.update(request, record.trunk, request.body)
        except PawError as error:
            warnings.append(f"the request of {agent.branch} still asks to be merged into {record.base}: {error}")
            continue
        if not forge and not agent.work.landed:
            warnings.append(
                f"{record.base} has landed; see that the request of {agent.branch} is aimed at {record.trunk}"
            )
        proposals.table(project).update(agent.id, base=record.trunk, outdated=False)
    return warnings


class Stacks:
    def __init__(self, project: Project, branches: Branches) -> None:
        self._project = project
        self._branches = branches
        self._agents = {agent.branch: agent for agent in project.agents.all()}
        self._made: dict[str, set[str]] = {}  # by branch

    def trunk(self, agent: Agent) -> str:
        """Return the base of the lowest branch of the agent's stack."""
        return history.trunk(agent, self._agents.values())

    def below(self, work: Work) -> Agent | None:
        """Return the agent that made the newest of the commits which the work has, and its own agent did not make."""
        own = self._made_by(work.agent)
        for commit in work.commits:
            if commit in own:
                continue
            for other in self._agents.values():
                if other.id != work.agent.id and commit in self._made_by(other):
                    return other
        return None

    def _made_by(self, agent: Agent) -> set[str]:
        if agent.branch not in self._made:
            self._made[agent.branch] = reflogs.made_by(self._project, agent)
        return self._made[agent.branch]
