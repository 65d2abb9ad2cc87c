"""Tries to land finished work as it turns up, and knows when work that was held back is worth another try.

`land --watch` and the drive loop of an unattended wave both land through this.
"""

from collections.abc import Sequence
from typing import NamedTuple

from paw.errors import PawError
from paw.land import merge
from paw.land.candidates import Skipped
from paw.land.land import Landing, Options, land
from paw.land.rejections import Rejection
from paw.progress import Progress
from paw.state.model import Agent
from paw.state.project import Project
from paw.system.text import listed


class Finished(NamedTuple):
    """An agent that has declared its present tip done."""

    agent: Agent
    tip: str
    head: str  # of the branch that it is to land on
    is_held: bool  # the last try held it back, and it has not said `done` since


class Tries:
    def __init__(self, project: Project, options: Options, progress: Progress, rereads_config: bool = False) -> None:
        self._project = project
        self._rereads_config = rereads_config
        self._options = options._replace(only_done=True, unattended=True)
        self._progress = progress
        self._rejected: dict[str, Rejection] = {}  # the latest, by agent id
        self._held_at: dict[str, str] = {}  # by agent id: where its target stood
        self._held_by_target: set[str] = set()  # the ids of those that only a gate run could clear

    def due(self, finished: Sequence[Finished]) -> list[Finished]:
        """Return the finished work of one base, if any of it is worth trying."""
        for one in finished:
            target_has_moved = self._held_at.get(one.agent.id) != one.head
            if not one.is_held or target_has_moved:
                return [other for other in finished if other.agent.base == one.agent.base]
        return []

    def reconsider(self) -> None:
        """Make the held branches due again. Those that would cost a gate run wait for their target to move."""
        for agent_id in self._held_at.keys() - self._held_by_target:
            del self._held_at[agent_id]

    def land(self, batch: Sequence[Finished]) -> Landing:
        """Try to land the batch. Whatever stops a branch, an error included, is among the skipped as held."""
        try:
            if self._rereads_config:
                self._project.reload()
            landing = self._land(batch)
        except (PawError, OSError) as error:
            skipped = [Skipped(one.agent.branch, str(error), held=True, reason="error") for one in batch]
            landing = Landing(None, None, skipped=skipped)

        for rejection in landing.rejected:
            self._rejected[rejection.agent_id] = rejection
        reasons = {skip.branch: skip.reason for skip in landing.skipped}
        for one in batch:
            self._held_at[one.agent.id] = one.head
            self._held_by_target.discard(one.agent.id)
            if reasons.get(one.agent.branch) == "target":
                self._held_by_target.add(one.agent.id)
        return landing

    def _land(self, batch: Sequence[Finished]) -> Landing:
        """Land what does not build on rejected work."""
        skipped = []
        agents = []
        for one in batch:
            rejected = self._rejected_under(one)
            if rejected:
                detail = f"it builds on {listed(rejected)}, which did not land"
                skipped.append(Skipped(one.agent.branch, detail, held=True, reason="dependency"))
            else:
                agents.append(one.agent)
        landing = land(self._project, agents, self._options, self._progress)
        return landing._replace(skipped=[*skipped, *landing.skipped])

    def _rejected_under(self, one: Finished) -> list[str]:
        """List the rejected branches whose work this one would bring in."""
        others = [rejection for agent_id, rejection in self._rejected.items() if agent_id != one.agent.id]
        if not others:
            return []
        commits = merge.work_of(self._project, one.agent, one.tip, one.head).commits
        return [rejection.branch for rejection in others if rejection.tip in commits]
