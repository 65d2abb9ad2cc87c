"""Has a wave's finished work put forward. The broker tests and pushes it, so that goes on after the loop ends."""

from paw.automation.unattended.auto_land import Lander
from paw.automation.unattended.wave import Wave
from paw.branches import proposals
from paw.branches.proposals import Proposal
from paw.branches.remotes import Branches
from paw.errors import PawError
from paw.state.project import Project


def check(project: Project, base: str | None) -> None:
    """Refuse a wave whose work would have nowhere to go."""
    bases = {agent.base for agent in project.agents.all()} - {agent.branch for agent in project.agents.all()}
    if not bases:
        bases = {base or project.config.base or project.git.current_branch() or "HEAD"}
    branches = Branches(project)
    for name in bases:
        if not branches.remote_of(name):
            raise PawError(f"--pr needs a base that is on a remote, and {name} is not; push it, or use --land")


class Proposer:
    def __init__(self, wave: Wave, lander: Lander) -> None:
        self._wave = wave
        self._lander = lander
        self._records = proposals.table(wave.project)
        self._asked_for: set[str] = set()  # by uid

    def step(self) -> bool:
        """Ask for each new agent's request, and give up on work that fails too often. Say whether it did either."""
        project = self._wave.project
        new = [agent for agent in project.agents.all() if agent.uid not in self._asked_for]
        for agent in new:
            self._asked_for.add(agent.uid)
            with project.db.transaction():
                record = self._records.get(agent.id) or Proposal()
                if project.agents.get(agent.id):
                    self._records.put(agent.id, record._replace(automatic=True, tried=(), trouble=""))

        gave_up = False
        for one in self._wave.within(["correcting"]):
            correction = self._wave.corrections.of(one.agent.id)
            if correction.cycles > self._wave.limits.max_cycles:
                self._lander.give_up(one.agent, one.tip, correction.errors[0])
                self._records.update(one.agent.id, automatic=False)
                gave_up = True
        return bool(new) or gave_up
