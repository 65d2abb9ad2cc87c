"""Decides what to test ahead next, and drops work that has gone stale.

There are three stages, and an earlier one always goes first: the queue of finished agents, everyone's commits
together, and the smaller sets that the person might name. Results are kept as they come, so a stage that is cut short
loses only the run that it was in.
"""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from paw.branches import fresh_clone
from paw.branches.fresh_clone import FreshClone
from paw.errors import PawError
from paw.gates import gates, passes, stamps
from paw.gates.scheduler import GaveWay
from paw.land import merge
from paw.land.ahead import finished, situation, subsets, together
from paw.land.ahead.situation import Member
from paw.progress import quietly
from paw.state import tables
from paw.state.project import Project
from paw.status import gate_runs
from paw.system.files import Busy

YOUNG_SECONDS = 5  # a test of the queue starts over for a newcomer only while little is lost by that
MAX_RESTARTS = 3  # of the test of everyone together, which agents that keep committing would never let end


class _Stage(NamedTuple):
    name: str
    run: Callable[[FreshClone, gates.Runner, Sequence[Member]], None]
    only_finished: bool = False

    def concerned(self, members: Sequence[Member]) -> list[Member]:
        return [member for member in members if member.is_finished or not self.only_finished]


_QUEUE = _Stage("queue", finished.test, only_finished=True)
_TOGETHER = _Stage("together", together.test)
_SUBSETS = _Stage("subsets", subsets.test)


class _Done(NamedTuple):
    sign: str  # of what the stage was last completed for


class _Stale(Exception):
    """What is being tested is no longer what is needed."""


class _Stopped(Exception):
    """The session or the config is no longer the one that this process began with."""


def catch_up(project: Project) -> bool:
    """Test until nothing is left to test. Return False if that was cut short, and has to be tried again."""
    try:
        with project.lock(situation.LOCK, timeout=1):
            _Worker(project).run()
    except (Busy, GaveWay, _Stopped):
        return False
    return True


class _Worker:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._config_sign = situation.sign_of_config(project)
        self._gates = gates.configured(project)
        self._conditions: passes.Conditions | None = None
        self._done = project.table(tables.AHEAD_STAGES, _Done)
        self._sign: object = None
        self._members: list[Member] = []
        self._restarts = 0

    def run(self) -> None:
        if not self._gates or not situation.is_on(self._project):
            together.clear(self._project)
            return
        self._project.git.require(merge.OLDEST_GIT, "testing ahead")
        complaints = []
        while True:
            self._look()
            stage = self._next_stage()
            if not stage:
                break
            if gate_runs.is_claimed(self._project):
                raise GaveWay
            try:
                self._run_stage(stage)
            except PawError as error:
                complaints.append(error)
        if complaints:
            raise complaints[0]

    def _look(self) -> None:
        """Bring the members, and the conditions under which they are tested, up to date."""
        project = self._project
        if not situation.is_wanted(project) or situation.sign_of_config(project) != self._config_sign:
            raise _Stopped
        sign = situation.sign(project)
        if sign != self._sign:
            self._sign = sign
            self._members = situation.members(project)
            self._conditions = passes.conditions(project, [gate.command for gate in self._gates])

    def _next_stage(self) -> _Stage | None:
        for stage in (_QUEUE, _TOGETHER, _SUBSETS):
            if self._done.get(stage.name) != self._done_for(stage):
                return stage
        return None

    def _done_for(self, stage: _Stage) -> _Done:
        """Return what is stored once the stage has run on the present members."""
        members = [(member.identity, member.is_finished) for member in stage.concerned(self._members)]
        return _Done(stamps.digest(members, self._gates, self._conditions, self._project.config.land))

    def _run_stage(self, stage: _Stage) -> None:
        members = stage.concerned(self._members)
        done = self._done_for(stage)
        began = time.monotonic()

        def meanwhile() -> None:
            self._look()
            if self._is_stale(stage, members, time.monotonic() - began) and not gate_runs.wanted(self._project):
                raise _Stale

        runner = gates.Runner(self._project, self._gates, quietly, meanwhile, role="ahead")
        try:
            with fresh_clone.opened(self._project) as clone:
                stage.run(clone, runner, members)
        except _Stale:
            if stage is _TOGETHER:
                self._restarts += 1
            return
        except PawError:  # it would only fail again, until something changes
            self._done.put(stage.name, done)
            raise
        self._done.put(stage.name, done)
        if stage is _TOGETHER:
            self._restarts = 0

    def _is_stale(self, stage: _Stage, members: Sequence[Member], seconds: float) -> bool:
        """Say whether a stage that began with these members should stop."""
        before = {member.identity for member in members}
        now = {member.identity for member in stage.concerned(self._members)}
        if stage is _QUEUE:
            return not before <= now or (before != now and seconds < YOUNG_SECONDS)
        if self._done.get(_QUEUE.name) != self._done_for(_QUEUE):
            return not self._serves_the_queue(stage, before == now)
        if stage is _TOGETHER and self._restarts >= MAX_RESTARTS:
            return False
        if stage is _SUBSETS and len(before) == 1:  # if it breaks together with a newcomer, this run is needed
            return not before <= now
        return before != now

    def _serves_the_queue(self, stage: _Stage, is_unchanged: bool) -> bool:
        """Say whether a later stage is testing just what the queue now needs, as when `done` follows a commit."""
        all_finished = all(member.is_finished and not member.is_unpicked for member in self._members)
        return is_unchanged and all_finished and (stage is _TOGETHER or len(self._members) == 1)
