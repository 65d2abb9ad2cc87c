"""`land --watch`: lands each agent as it finishes, until the person or the session's end stops it.

Every `done` is a change to the database, with or without a broker, so the loop sleeps on that bell.
"""

import time
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from paw.automation.landing_tries import Finished, Tries
from paw.branches.remotes import Branches
from paw.errors import PawError
from paw.gates import gates
from paw.hosts import host
from paw.land import candidates, merge
from paw.land.candidates import Skipped
from paw.land.land import Landing, Options
from paw.land.rejections import Rejection
from paw.progress import Progress
from paw.state import groups
from paw.state.model import Agent
from paw.state.project import Project
from paw.system.bell import Listener

Ending = Literal["completed", "session-ended", "interrupted"]

SWEEP_SECONDS = 10  # between looks at what rings no bell: tmux, the target, and files that were in the way
GATHER_SECONDS = 0.1  # rings within this time count as one


class Watched(NamedTuple):
    ended: Ending
    landings: Sequence[Landing]  # each try that had news
    landed: Sequence[str]
    rejected: Sequence[Rejection]  # and not mended since
    skipped: Sequence[Skipped]  # finished, and still held back
    gate_runs: int

    @property
    def failed(self) -> bool:
        return bool(self.rejected or self.skipped)


def check(project: Project, options: Options) -> None:
    """Refuse now what would fail at every landing."""
    project.require_session()
    project.git.require(merge.OLDEST_GIT, "land")
    candidates.target_of(project, [], options.into, options.push)
    if not options.no_gates and not gates.configured(project):
        raise gates.Ungated(", or land untested with --no-gates")
    merge.check_identity(project)


def watch(
    project: Project,
    named: Sequence[Agent] | None,
    options: Options,
    report: Callable[[Landing], None],
    progress: Progress,
) -> Watched:
    """Land these agents, or with None all, as they finish. `report` is given each landing that has news."""
    loop = _Loop(project, named, options, report, progress)
    ended: Ending
    with project.db.listen() as bell:
        try:
            progress("Landing each agent as it says that it is done. Ctrl-C leaves the agents running.")
            ended = loop.run(bell)
        except KeyboardInterrupt:
            ended = "interrupted"
    return loop.result(ended)


class _Loop:
    def __init__(
        self,
        project: Project,
        named: Sequence[Agent] | None,
        options: Options,
        report: Callable[[Landing], None],
        progress: Progress,
    ) -> None:
        self._project = project
        self._named = None if named is None else {_key(agent) for agent in named}
        self._options = options
        self._report = report
        self._tries = Tries(project, options, progress, rereads_config=True)
        self._landings: list[Landing] = []
        self._gate_runs = 0
        # Each of these is by an agent's `_key`.
        self._answered: dict[str, tuple[str | None, float | None]] = {}  # the `done` that was last tried
        self._held: dict[str, Skipped] = {}
        self._rejected: dict[str, Rejection] = {}

    def run(self, bell: Listener) -> Ending:
        sweep_at = 0.0
        while True:
            is_sweep = time.monotonic() >= sweep_at
            if is_sweep:
                self._tries.reconsider()
            is_running = self._is_session_running(is_sweep)
            self._forget_removed()
            self._land_all_that_is_due()  # also what finished just before the session ended
            if self._named is not None and not self._awaited():
                return "completed"
            if not is_running:
                return "session-ended"
            if is_sweep:
                sweep_at = time.monotonic() + SWEEP_SECONDS
            bell.wait(sweep_at - time.monotonic(), GATHER_SECONDS)

    def result(self, ended: Ending) -> Watched:
        self._forget_removed()
        landed = [branch for landing in self._landings for branch in landing.landed]
        rejected = list(self._rejected.values())
        return Watched(ended, self._landings, landed, rejected, list(self._held.values()), self._gate_runs)

    def _is_session_running(self, ask_tmux: bool) -> bool:
        session = self._project.session
        if not session or session.status == "stopped":
            return False
        try:
            return not ask_tmux or host.of(self._project).refresh()
        except PawError:
            if self._project.session:
                raise
            return False

    def _forget_removed(self) -> None:
        """Stop counting removed agents' work as outstanding. After a purge it stays so, for the last report."""
        present = {_key(agent) for agent in self._project.agents.all() if agent.phase != "removing"}
        if not present and not self._is_session_running(ask_tmux=False):
            return
        self._held = {key: skip for key, skip in self._held.items() if key in present}
        self._rejected = {key: rejection for key, rejection in self._rejected.items() if key in present}

    def _agents(self) -> list[Agent]:
        agents = self._project.agents.all()
        return [agent for agent in agents if self._named is None or _key(agent) in self._named]

    def _awaited(self) -> list[Agent]:
        """List the agents that may yet have something to land."""
        awaited = []
        for agent in self._agents():
            is_tried = self._answered.get(_key(agent)) == _declaration(agent)
            is_stopped = _key(agent) in self._held or _key(agent) in self._rejected
            is_settled = agent.work.landed or is_tried
            if (is_stopped or not is_settled) and not groups.has_lost(self._project, agent):
                awaited.append(agent)
        return awaited

    def _land_all_that_is_due(self) -> None:
        while self._project.session:
            batch = self._tries.due(self._finished())
            if not batch:
                return
            self._take_in(batch, self._tries.land(batch))

    def _finished(self) -> list[Finished]:
        """List the finished work that has not been tried, or was held back. While there is none, git is not asked."""
        project = self._project
        finished = []
        for agent in self._agents():
            is_tried = self._answered.get(_key(agent)) == _declaration(agent)
            if is_tried and agent.work.landed:  # the person may have landed it themselves
                self._held.pop(_key(agent), None)
                self._rejected.pop(_key(agent), None)
            if is_tried and _key(agent) not in self._held:
                continue
            tip = agent.work.done_tip
            if tip and not groups.is_unpicked(project, agent) and project.git.tip(agent.branch) == tip:
                finished.append(Finished(agent, tip, self._head(agent), is_held=is_tried))
        return finished

    def _head(self, agent: Agent) -> str:
        """Return the commit at which the agent's target stands."""
        branches = Branches(self._project)
        target = candidates.place_of(branches, self._options.into or agent.base, self._options.push)
        return branches.tip(target) or agent.start

    def _take_in(self, batch: Sequence[Finished], landing: Landing) -> None:
        """Note how each of the batch fared, and report what the person has not been told yet."""
        self._gate_runs += landing.gate_runs
        skipped = {skip.branch: skip for skip in landing.skipped}
        rejected = {rejection.branch: rejection for rejection in landing.rejected}
        news = []
        for agent, *_ in batch:
            self._answered[_key(agent)] = _declaration(agent)
            self._rejected.pop(_key(agent), None)
            if agent.branch in rejected:
                self._rejected[_key(agent)] = rejected[agent.branch]

            before = self._held.pop(_key(agent), None)
            skip = skipped.get(agent.branch)
            if skip and skip.reason != "empty":
                self._held[_key(agent)] = skip
            if skip and skip != before and not agent.work.landed:
                news.append(skip)

        if landing.landed or landing.rejected or news:
            self._landings.append(landing._replace(skipped=news))
            self._report(self._landings[-1])


def _key(agent: Agent) -> str:
    """Return what tells an agent from the others, and from a later one on its branch."""
    return f"{agent.id} {agent.uid}"


def _declaration(agent: Agent) -> tuple[str | None, float | None]:
    """Return what changes each time that an agent says `done`."""
    return agent.work.done_tip, agent.work.done_at
