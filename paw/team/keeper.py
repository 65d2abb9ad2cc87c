"""What the broker does for a team without being asked each time.

It fetches remote bases, notices merges, does the updates that waited for a turn to end, and pushes the fixes of
agents whose branches the person has put forward.
"""

import logging
import math
import os
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

from paw.branches import proposals, remotes, stranded
from paw.branches.proposals import Proposal
from paw.branches.remotes import Branches
from paw.errors import PawError
from paw.hosts import host
from paw.land import elsewhere
from paw.land.candidates import Skipped
from paw.mail import topics
from paw.state import groups
from paw.state.model import SUPERVISOR, Agent
from paw.state.project import Project
from paw.system.files import Busy
from paw.team import propose, stacks, sync

SENDER = "pull-requests"
FETCH_SECONDS = 60
RETRY_SECONDS = 300
LONGEST_PAUSE = 900  # between fetches of a remote that is out of reach


class Keeper:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._refs_seen: object = None
        self._retry_at: dict[str, float] = {}  # by agent id, after a failure that may pass, such as the network's
        self._retarget_at = 0.0
        self._pause = float(os.environ.get("GIT_PAW_FETCH_SECONDS", FETCH_SECONDS))
        self._usual_pause = self._pause
        self._fetched_at = time.monotonic() - self._pause  # so the first fetch is at once

    def step(self) -> None:
        """Do what is due. What a command of the person's holds up is left for the next step."""
        project = self._project
        agents = [agent for agent in project.agents.all() if agent.phase in ("ready", "stopped")]
        if not agents or project.holder():
            return
        if time.monotonic() - self._fetched_at >= self._pause:
            self._fetch(agents)
        with suppress(Busy):
            self._notice(agents)
            self._retarget()
            self._update_those_deferred()
            self._push_fixes()

    def _fetch(self, agents: Sequence[Agent]) -> None:
        """Fetch the remotes of remote bases and of requests. While one is out of reach, do so ever more rarely."""
        project = self._project
        branches = Branches(project)
        proposed = proposals.table(project).items()
        concerned = [agent for agent in agents if agent.id in proposed or branches.is_remote(agent.base)]
        unreachable = remotes.fetch_only(project, propose.branches_in_use(project, branches, concerned))
        self._fetched_at = time.monotonic()
        self._pause = min(self._pause * 2, LONGEST_PAUSE) if unreachable else self._usual_pause
        for failure in unreachable:
            logging.warning("%s", failure.text)

    def _notice(self, agents: Sequence[Agent]) -> None:
        seen = _sign_of_bases(self._project, agents)
        if seen == self._refs_seen:
            return
        with self._project.lock("land", timeout=0):
            elsewhere.notice(self._project)
        self._refs_seen = seen

    def _retarget(self) -> None:
        """Retarget each request whose base has landed, and update its branch so that it shows only its own work."""
        project = self._project
        outdated = [agent_id for agent_id, record in proposals.table(project).items().items() if record.outdated]
        if not outdated or time.monotonic() < self._retarget_at:
            return
        with self._project.lock("team", timeout=0):
            for agent_id in outdated:
                sync.deferred(project).put(agent_id, sync.Deferred())
            for warning in stacks.retarget(project):
                self._tell_person(warning)
        if any(record.outdated for record in proposals.table(project).all()):
            self._retarget_at = time.monotonic() + RETRY_SECONDS

    def _update_those_deferred(self) -> None:
        project = self._project
        waiting = sync.deferred(project).items()
        if not any(agent.id in waiting and agent.activity.state != "working" for agent in project.agents.all()):
            return
        observed = [one for one in host.observe(project).values() if one.agent.id in waiting]
        free = [one.agent for one in observed if not sync.is_busy(project, one)]
        if not free:
            return
        with self._project.lock("team", timeout=0), self._project.lock("land", timeout=0):
            result = sync.update(project, free)
        for skip in result.skipped:
            if skip.held:
                self._tell_person(f"{skip.branch} was not updated: {skip.detail}")

    def _push_fixes(self) -> None:
        project = self._project
        records = proposals.table(project).items()
        due = [agent for agent in project.agents.all() if self._is_due(agent, records)]
        if not due or project.holder("team"):
            return
        try:
            result = propose.propose(project, due, propose.Options(unattended=True, only_done=True))
            held = {skip.branch: skip for skip in result.skipped if skip.held}
        except PawError as error:
            held = {agent.branch: Skipped(agent.branch, str(error), reason="error") for agent in due}
            for agent in due:
                proposals.record_try(project, agent.id, str(agent.work.done_tip), str(error))
        for agent in due:
            skip = held.get(agent.branch)
            self._retry_at.pop(agent.id, None)
            if skip and skip.reason == "error":
                self._retry_at[agent.id] = time.monotonic() + RETRY_SECONDS
            if skip and skip.detail != records[agent.id].trouble:
                self._tell_person(f"The request of {agent.branch} is not up to date: {skip.detail}")

    def _is_due(self, agent: Agent, records: Mapping[str, Proposal]) -> bool:
        """Say whether the agent has finished work that the person wants pushed, and that is worth a try."""
        record = records.get(agent.id)
        if not record or not record.automatic or agent.work.landed or not agent.work.done_tip:
            return False
        if groups.is_unpicked(self._project, agent):
            return False
        if time.monotonic() >= self._retry_at.get(agent.id, math.inf):
            return True
        return list(record.tried) != proposals.circumstances(agent.work.done_tip, record.trouble, records)

    def _tell_person(self, text: str) -> None:
        logging.warning("%s", text)
        topics.send(self._project, SUPERVISOR, text, SENDER, quiet=True)


def _sign_of_bases(project: Project, agents: Sequence[Agent]) -> object:
    """Return a value that changes when a base moves, here or on a remote, without starting git."""
    common = project.common
    paths = [common / "packed-refs", common / "reftable/tables.list"]
    trunks = {left.trunk for _, left in stranded.agents(project)}
    for base in {agent.base for agent in agents} | trunks:
        paths += [common / "refs/heads" / base, common / "refs/remotes" / base]
        paths.append(common / "refs/heads" / base.partition("/")[2])
        paths += [remote / base for remote in common.glob("refs/remotes/*")]
    moved = {}
    for path in paths:
        with suppress(OSError):
            if path.is_file():
                facts = path.stat()
                moved[path] = (facts.st_ino, facts.st_mtime_ns)
    return moved, [agent.work.done_tip for agent in agents]
