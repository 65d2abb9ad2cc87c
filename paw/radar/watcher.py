"""The radar, kept current: a file event leads to one snapshot, and that to the few merges that it affects."""

import logging
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from paw.checkpoints import turns
from paw.errors import PawError
from paw.mail import board
from paw.mail.post import publish
from paw.mail.protocol import message
from paw.radar import commit_reports, compare, conflicts
from paw.radar.compare import Radar, Refs, Report
from paw.state.model import MAX_AGENTS, Agent
from paw.state.project import Project
from paw.system import watch
from paw.worktree import snapshot
from paw.worktree.snapshot import Snapshot

NEWS_SECONDS = 0.25  # between readings of the database, however often it changes
START_SECONDS = 30.0  # how long new worktrees wait for a launch that is still checking others out
AUDIT_SECONDS = 60.0  # between looks at one worktree after another, for what raises no event
RETRY_SECONDS = 10.0
LIVELY_SECONDS, CALM_SECONDS = 3.0, 0.4  # once nothing has changed for the first, events are collected at the second
ROUND_SECONDS = 0.2  # of looks, before what they found is passed on
REST = 2  # a worktree that keeps changing is left alone for this many times what a look at it took
MAX_STORE_BYTES = 64 << 20  # beyond twice what the present work needs


class _Watched:
    """What is known of one watched worktree. Times are when something is next due."""

    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        self.tree: watch.Tree | None = None
        self.look_at, self.rested_at, self.looked_at = 0.0, 0.0, 0.0
        self.save_at = time.monotonic() if agent.activity.turns and agent.activity.state != "working" else math.inf
        self.announced: list[str] | None = None
        self.head, self.guard = "", True

    def stir(self, now: float) -> None:
        self.look_at = min(self.look_at, max(now, self.rested_at))

    def close(self) -> None:
        if self.tree:
            self.tree.close()
        self.tree = None


class Watcher:
    def __init__(self, project: Project) -> None:
        self._project, self._watched = project, dict[str, _Watched]()
        self._radar = Radar(project, snapshot.broker_folder(project))
        self._merges = False  # on an old git, everything else still works
        with _logged("conflicts will not be found"):
            compare.require_git(project)
            self._merges = True
        self._refs: Refs = {}
        self._ref_events: watch.Events | None = None
        self._report, self._settings = Report(), project.config
        self._news, self._moved, self._stale, self._floor = True, True, True, 0
        now = time.monotonic()
        self._read_at, self._refs_at, self._detect_at, self._patient_until = now, now, math.inf, math.inf
        self._audit_at, self._weigh_at = now + AUDIT_SECONDS, now

    def step(self, news: bool) -> float:
        """Do what is due; `news` says that the database has changed. Returns how long to sleep."""
        now, self._news = time.monotonic(), self._news or news
        if read := self._news and now >= self._read_at:
            self._news, self._read_at = False, now + NEWS_SECONDS
            self._read_members(now)
        self._poll(now)
        if moved := self._moved:
            self._read_refs()
        looked = self._look()
        if moved or looked:
            self._report_commits(looked)
        # A conflict is not cleared, nor a warning repeated, for want of a first look.
        if any(not one.looked_at for one in self._watched.values()):
            return 0
        if not self._watched and self._patient_until < math.inf:
            return watch.POLL_SECONDS
        if compared := self._stale and self._merges:
            self._report = self._radar.compare([one.agent for one in self._watched.values()], self._refs)
            self._stale = False
        if compared or read or time.time() >= self._detect_at:
            compare.record(self._project, self._report)
            modified = {member: side.seen.changed for member, side in self._radar.sides.items()}
            self._detect_at = conflicts.detect(self._project, self._report, modified)
        if looked and now >= self._weigh_at:
            self._weigh(now)
        self._checkpoint()
        if any(one.look_at <= now for one in self._watched.values()):
            return 0
        lively = any(one.look_at < math.inf or now - one.looked_at < LIVELY_SECONDS for one in self._watched.values())
        return watch.POLL_SECONDS if lively else CALM_SECONDS

    def close(self) -> None:
        for one in self._watched.values():
            one.close()
        if self._ref_events:
            self._ref_events.close()

    def _read_members(self, now: float) -> None:
        project = self._project
        agents = {agent.id: agent for agent in compare.members(project)}
        for member, one in list(self._watched.items()):
            agent, old = agents.get(member), one.agent
            if not agent or (agent.path, agent.uid) != (old.path, old.uid):
                self._watched.pop(member).close()
                self._radar.forget(member)
                self._stale = True
                continue
            one.agent = agent
            if one.tree and not self._is_watched(agent, len(agents)):
                one.close()
            if agent.phase != old.phase:
                one.stir(now)
            if agent.activity.hooked and not old.activity.hooked:
                one.save_at = math.inf
            if agent.activity.turns != old.activity.turns:
                one.look_at = one.save_at = now
            self._stale |= (agent.branch, agent.base, agent.work.landed) != (old.branch, old.base, old.work.landed)
            self._moved |= agent.work.done_tip != old.work.done_tip
        new = [agent for agent in agents.values() if agent.id not in self._watched]
        if new and project.holder() and now < self._patient_until:
            self._news, self._patient_until = True, min(self._patient_until, now + START_SECONDS)
        else:
            self._patient_until = math.inf
            self._watched |= {agent.id: _Watched(agent) for agent in new}
            self._moved |= bool(new)
        for member in board.reported(project).items().keys() - agents.keys():
            board.reported(project).delete(member)
        self._stale |= project.config.radar != self._settings.radar
        self._settings = project.config
        self._say_slow()

    @staticmethod
    def _is_watched(agent: Agent, members: int) -> bool:
        """Say whether a worktree gets file events. They cost open files, so in a crowd the finished go without."""
        return members <= MAX_AGENTS or not compare.is_put_away(agent)

    def _poll(self, now: float) -> None:
        for one in self._watched.values():
            try:
                change = one.tree and one.tree.poll()
            except (PawError, OSError):  # it is being removed, or remade
                one.close()
                change = watch.Change(git=True)
            if change:
                one.stir(now)
                one.guard |= change.git
        if self._ref_events and (events := self._ref_events.take()) != set():
            self._moved = True
            if events is None:
                self._ref_events.close()
                self._ref_events = None
        if self._watched and not self._ref_events and now >= self._refs_at:
            self._moved, self._refs_at = True, now + watch.SWEEP_SECONDS
            folders = [path for name in ("refs", "reftable") if (path := self._project.common / name).is_dir()]
            with suppress(watch.Unwatchable, FileNotFoundError):
                self._ref_events = watch.Events(folders, recursive=True)
        if self._watched and now >= self._audit_at:
            self._moved, self._audit_at = True, now + AUDIT_SECONDS
            min(self._watched.values(), key=lambda one: one.looked_at).stir(now)

    def _read_refs(self) -> None:
        old, self._refs, self._moved = self._refs, compare.branch_refs(self._project), False
        self._stale |= old != self._refs
        for one in self._watched.values():
            if old.get(name := f"refs/heads/{one.agent.branch}") != self._refs.get(name):
                one.look_at = 0  # first, so that its emptied list of changes comes before its commit

    def _look(self) -> list[_Watched]:
        started, looked = time.monotonic(), list[_Watched]()
        due = [one for one in self._watched.values() if one.look_at <= started]
        for one in sorted(due, key=lambda one: one.look_at):
            if time.monotonic() - started > ROUND_SECONDS:
                break
            agent = one.agent
            wanted = self._is_watched(agent, len(self._watched))
            if not wanted:
                one.close()
            elif not one.tree or not agent.worktree.exists():
                one.close()
                with suppress(PawError, OSError):  # the look says what is wrong
                    one.tree = watch.Tree(agent.worktree)
            old, before = ((self._radar.sides.get(agent.id), self._radar.unread.get(agent.id)), time.monotonic())
            self._radar.look(agent)
            side, problem = self._radar.sides.get(agent.id), self._radar.unread.get(agent.id)
            one.looked_at = now = time.monotonic()
            one.rested_at = now + REST * (now - before)
            one.look_at = math.inf if (one.tree or not wanted) and not problem else now + RETRY_SECONDS
            self._stale |= (side, problem) != old
            if problem and problem != old[1]:
                logging.warning("the radar cannot read %s: %s", agent.path, problem)
            if side and not problem:
                looked.append(one)
                self._announce(one, side.seen)
                if not agent.activity.hooked and one.save_at > now and (not old[0] or old[0].commit != side.commit):
                    one.save_at = now + turns.QUIET_SECONDS
        if due:
            self._say_slow()
        return looked

    def _announce(self, one: _Watched, seen: Snapshot) -> None:
        member, changed = one.agent.id, list(seen.changed[: commit_reports.MAX_FILES])
        if one.announced is None:
            row = board.roster(self._project).get(member)
            one.announced = list(row.modified_files) if row else []
        if changed != one.announced:
            status = message("status", member, status="working", modified_files=changed, cli=one.agent.cli or None)
            publish(self._project, status)
            one.announced = changed
        one.guard |= seen.head != one.head
        one.head = seen.head

    def _report_commits(self, looked: list[_Watched]) -> None:
        reported = board.reported(self._project).items()
        for one in self._watched.values():
            if one.look_at:  # otherwise its tip has moved, and its turn to be looked at has yet to come
                with _logged(f"the commits of {one.agent.branch} were not reported"):
                    commit_reports.follow_tip(self._project, one.agent, self._refs, reported.get(one.agent.id))
        for one in looked:
            if one.guard:
                one.guard, on = False, self._radar.sides[one.agent.id].seen.branch
                with _logged(f"the branch of {one.agent.id} was not checked"):
                    commit_reports.guard_branch(self._project, one.agent, on, self._refs)

    def _checkpoint(self) -> None:
        """One in a round, since warnings are more urgent."""
        now = time.monotonic()
        for member, one in self._watched.items():
            if one.save_at <= now < one.look_at:
                one.save_at, side, agent = (math.inf, self._radar.sides.get(member), self._project.agents.get(member))
                with _logged(f"no checkpoint of {one.agent.branch} was saved"):
                    if (
                        side
                        and agent
                        and agent.phase != "removing"
                        and (wait := turns.save(self._project, agent, side.seen))
                    ):
                        one.save_at = now + wait
                return

    def _weigh(self, now: float) -> None:
        """Start the store afresh once it is mostly objects that nothing needs any more."""
        size, self._weigh_at = self._radar.store.size(), now + RETRY_SECONDS
        self._floor = self._floor or size or 1
        if size > MAX_STORE_BYTES + 2 * self._floor:
            self._radar, self._floor, self._weigh_at = (
                Radar(self._project, snapshot.broker_folder(self._project)),
                0,
                now,
            )
            for one in self._watched.values():
                one.look_at = one.looked_at = 0

    def _say_slow(self) -> None:
        table = board.slow(self._project)
        said = table.items()
        slow = {one.agent.branch: why for one in self._watched.values() if one.tree and (why := one.tree.slow)}
        for branch in said.keys() - slow.keys():
            table.delete(branch)
        for branch in slow.keys() - said.keys():
            table.put(branch, board.Slow(slow[branch]))
            logging.warning("%s", board.slow_warning([branch], slow[branch]))


@contextmanager
def _logged(what: str) -> Iterator[None]:
    """Trouble with one agent must not stop the watch on the others."""
    try:
        yield
    except (PawError, OSError) as error:
        logging.warning("%s: %s", what, error)
