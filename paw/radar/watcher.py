"""Keeps the radar current: a file event leads to one snapshot, and that to the few merges that it affects.

This runs in the broker, beside the worktrees. Times are on the monotonic clock unless a comment says otherwise.
"""

import logging
import math
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from paw.branches import regenerated
from paw.checkpoints import turns
from paw.errors import PawError
from paw.hosts.snapshots import Side
from paw.link import records
from paw.link import snapshots as hub_snapshots
from paw.mail import board
from paw.mail.post import publish
from paw.mail.protocol import message
from paw.radar import branch_guard, commit_reports, compare, conflicts, members
from paw.radar.compare import Radar, Report
from paw.radar.members import Member, Refs
from paw.state.model import MAX_AGENTS, Agent
from paw.state.project import Project
from paw.system import watch
from paw.worktree import snapshot

NEWS_SECONDS = 0.25  # between readings of the database, however often it changes
START_SECONDS = 30.0  # how long new worktrees wait for a launch that is still checking others out
AUDIT_SECONDS = 60.0  # between looks at one worktree after another, for what raises no event
RETRY_SECONDS = 10.0
LIVELY_SECONDS = 3.0  # once nothing has changed for this long...
CALM_SECONDS = 0.4  # ...events are collected only this often
ROUND_SECONDS = 0.2  # of looks, before what they found is passed on
REST = 2  # a worktree that keeps changing is left alone for this many times what a look at it took
MAX_STORE_BYTES = 64 << 20  # beyond twice what the present work needs
AT_ONCE = 0.0
NEVER = math.inf


class _Watched:
    """What is known of one watched worktree, and when something is next due for it."""

    def __init__(self, member: Member) -> None:
        self.member = member
        self.tree: watch.Tree | None = None
        self.look_at = AT_ONCE
        self.looked_at = 0.0
        self.rested_at = 0.0  # no file event brings a look before this
        self.save_at = NEVER  # its next checkpoint
        if isinstance(member, Agent) and member.activity.turns and member.activity.state != "working":
            self.save_at = time.monotonic()
        self.announced: list[str] | None = None  # the changed files that were last published
        self.shot: records.Shot | None = None  # the last that its host has sent, if it is on one
        self.head = ""
        self.branch_check_due = True

    def look_soon(self, now: float) -> None:
        self.look_at = min(self.look_at, max(now, self.rested_at))

    def is_lively(self, now: float) -> bool:
        return self.look_at < NEVER or now - self.looked_at < LIVELY_SECONDS

    def close(self) -> None:
        if self.tree:
            self.tree.close()
        self.tree = None


class Watcher:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._config = project.config
        self._watched: dict[str, _Watched] = {}
        self._radar = Radar(project, snapshot.broker_folder(project))
        self._report = Report()
        self._refs: Refs = {}
        self._refusals: set[str] = set()  # the conflicts that `[land.regenerate]` has failed to settle
        self._ref_events: watch.Events | None = None
        self._needed_bytes = 0  # the size of the store when it was new
        self._can_merge = False  # on an old git, everything else still works
        with _logged("conflicts will not be found"):
            compare.require_git(project)
            self._can_merge = not project.is_hosted  # the hub compares, since only it sees everyone

        # What has yet to be read or worked out again.
        self._members_stale = True
        self._refs_stale = True
        self._report_stale = True

        now = time.monotonic()
        self._read_at = now
        self._watch_refs_at = now
        self._measure_store_at = now
        self._audit_at = now + AUDIT_SECONDS
        self._detect_at = NEVER  # on the wall clock
        self._wait_for_launch_until = NEVER

    def step(self, news: bool) -> float:
        """Do what is due, and return how long to sleep. `news` says that the database has changed."""
        now = time.monotonic()
        self._members_stale |= news
        read_members = self._members_stale and now >= self._read_at
        if read_members:
            self._read_members(now)
        self._poll_worktrees(now)
        self._poll_refs(now)
        self._audit(now)
        read_refs = self._refs_stale
        if read_refs:
            self._read_refs()
        looked = self._look_at_due()
        if read_refs or looked:
            self._report_commits()
            self._check_branches(looked)

        # A conflict is not cleared, nor a warning repeated, for want of a first look.
        if any(not one.looked_at for one in self._watched.values()):
            return 0
        if not self._watched and self._wait_for_launch_until < NEVER:
            return watch.POLL_SECONDS
        compared = self._compare()
        if compared or read_members or time.time() >= self._detect_at:
            self._warn()
        if looked and now >= self._measure_store_at:
            self._renew_store_if_large(now)
        self._checkpoint_one()
        return self._seconds_to_sleep(now)

    def close(self) -> None:
        for one in self._watched.values():
            one.close()
        if self._ref_events:
            self._ref_events.close()

    def _seconds_to_sleep(self, now: float) -> float:
        if any(one.look_at <= now for one in self._watched.values()):
            return 0
        if any(one.is_lively(now) for one in self._watched.values()):
            return watch.POLL_SECONDS
        return CALM_SECONDS

    def _read_members(self, now: float) -> None:
        """Follow the database: who has come, gone or changed, and the settings."""
        project = self._project
        self._members_stale = False
        self._read_at = now + NEWS_SECONDS
        present = {member.id: member for member in members.listed(project)}
        local_count = _count_local(present.values())
        shots = records.shots(project).items()
        for member_id, one in list(self._watched.items()):
            member = present.get(member_id)
            if not member or _identity(member) != _identity(one.member):
                self._drop(member_id)
                continue
            self._update(one, member, now)
            if shots.get(member_id) != one.shot:
                one.shot = shots.get(member_id)
                one.look_at = min(one.look_at, now)
            if not _gets_events(member, local_count):
                one.close()
        self._admit([member for member in present.values() if member.id not in self._watched], now)

        reported = board.reported(project)
        for member_id in reported.items().keys() - present.keys():
            reported.delete(member_id)
        refusals = set(regenerated.refusals(project).items())
        self._report_stale |= refusals != self._refusals
        self._refusals = refusals
        self._report_stale |= project.config.radar != self._config.radar
        self._report_stale |= project.config.land.regenerate != self._config.land.regenerate
        self._config = project.config
        self._record_slow()

    def _drop(self, member_id: str) -> None:
        self._watched.pop(member_id).close()
        self._radar.forget(member_id)
        self._report_stale = True

    def _update(self, one: _Watched, new: Member, now: float) -> None:
        """Take in a member's new record, and make due whatever its changes call for."""
        old = one.member
        one.member = new
        self._report_stale |= new.branch != old.branch or new.base != old.base
        if not isinstance(old, Agent) or not isinstance(new, Agent):
            return
        if new.phase != old.phase:
            one.look_soon(now)
        if new.activity.hooked and not old.activity.hooked:  # its hooks will say when a turn ends
            one.save_at = NEVER
        if new.activity.turns != old.activity.turns:
            one.look_at = now
            one.save_at = now
        self._report_stale |= new.work.landed != old.work.landed
        self._refs_stale |= new.work.done_tip != old.work.done_tip

    def _admit(self, new: list[Member], now: float) -> None:
        """Start watching new members, unless a launch is under way that the looks would slow."""
        if new and self._project.holder() and now < self._wait_for_launch_until:
            self._members_stale = True
            self._wait_for_launch_until = min(self._wait_for_launch_until, now + START_SECONDS)
            return
        self._wait_for_launch_until = NEVER
        for member in new:
            self._watched[member.id] = _Watched(member)
            self._refs_stale = True

    def _poll_worktrees(self, now: float) -> None:
        for one in self._watched.values():
            if not one.tree:
                continue
            try:
                change = one.tree.poll()
            except (PawError, OSError):  # it is being removed, or remade
                one.close()
                change = watch.Change(git=True)
            if change:
                one.look_soon(now)
                one.branch_check_due |= change.git

    def _poll_refs(self, now: float) -> None:
        if self._ref_events:
            events = self._ref_events.take()
            self._refs_stale |= events != set()
            if events is None:  # the watch has failed
                self._ref_events.close()
                self._ref_events = None
        if self._watched and not self._ref_events and now >= self._watch_refs_at:
            self._refs_stale = True
            self._watch_refs_at = now + watch.SWEEP_SECONDS
            folders = [self._project.common / "refs", self._project.common / "reftable"]
            with suppress(watch.Unwatchable, FileNotFoundError):
                self._ref_events = watch.Events([folder for folder in folders if folder.is_dir()], recursive=True)

    def _audit(self, now: float) -> None:
        """Now and then, look again at the refs and at the worktree that has gone longest without a look."""
        if not self._watched or now < self._audit_at:
            return
        self._refs_stale = True
        self._audit_at = now + AUDIT_SECONDS
        oldest = min(self._watched.values(), key=lambda one: one.looked_at)
        oldest.look_soon(now)

    def _read_refs(self) -> None:
        old = self._refs
        self._refs = members.branch_refs(self._project)
        self._refs_stale = False
        self._report_stale |= old != self._refs
        for one in self._watched.values():
            if members.tip(one.member, old) != members.tip(one.member, self._refs):
                one.look_at = AT_ONCE  # so that its emptied list of changes is published before its commit

    def _look_at_due(self) -> list[_Watched]:
        """Look at as many due worktrees as one round has time for, and return those that could be read."""
        started = time.monotonic()
        due = [one for one in self._watched.values() if one.look_at <= started]
        looked = []
        for one in sorted(due, key=lambda one: one.look_at):
            if time.monotonic() - started > ROUND_SECONDS:
                break
            if self._look_at(one):
                looked.append(one)
        if due:
            self._record_slow()
        return looked

    def _look_at(self, one: _Watched) -> bool:
        """Take a snapshot of one worktree and act on it. Say whether it could be read."""
        member = one.member
        snapshots = self._radar.snapshots
        old_side = snapshots.sides.get(member.id)
        old_problem = snapshots.unread.get(member.id)
        events_are_set = self._arrange_events(one)

        started = time.monotonic()
        self._radar.look(member)
        now = time.monotonic()
        side = snapshots.sides.get(member.id)
        problem = snapshots.unread.get(member.id)
        one.looked_at = now
        one.rested_at = now + REST * (now - started)
        one.look_at = NEVER if events_are_set and not problem else now + RETRY_SECONDS
        has_changed = side != old_side or problem != old_problem
        self._report_stale |= has_changed
        if has_changed and self._project.is_hosted and isinstance(member, Agent):
            hub_snapshots.request(self._project, [member])

        if problem and problem != old_problem:
            logging.warning("the radar cannot read %s: %s", member.path, problem)
        if problem or not side:
            return False
        self._announce(one, side)
        changed = not old_side or old_side.commit != side.commit
        if changed and isinstance(member, Agent) and not member.activity.hooked and one.save_at > now:
            one.save_at = now + turns.QUIET_SECONDS
        return True

    def _arrange_events(self, one: _Watched) -> bool:
        """Start or stop a worktree's file events. Return False if it should have them, and they would not start."""
        if not _gets_events(one.member, _count_local(other.member for other in self._watched.values())):
            one.close()
            return True
        worktree = Path(one.member.path)
        if not one.tree or not worktree.exists():
            one.close()
            with suppress(PawError, OSError):  # the look says what is wrong
                one.tree = watch.Tree(worktree)
        return one.tree is not None

    def _announce(self, one: _Watched, side: Side) -> None:
        """Publish a member's changed files, if they are not those that were last published."""
        member = one.member
        changed = list(side.seen.changed[: commit_reports.MAX_FILES])
        if one.announced is None:
            row = board.roster(self._project).get(member.id)
            one.announced = list(row.modified_files) if row else []
        if changed != one.announced:
            status = message("status", member.id, status="working", modified_files=changed, cli=member.cli or None)
            publish(self._project, status)
            one.announced = changed
        one.branch_check_due |= side.seen.head != one.head
        one.head = side.seen.head

    def _report_commits(self) -> None:
        reported = board.reported(self._project).items()
        for member_id, one in self._watched.items():
            if one.look_at == AT_ONCE:  # its tip has moved, and its turn to be looked at has yet to come
                continue
            with _logged(f"the commits of {one.member.branch} were not reported"):
                commit_reports.follow_tip(self._project, one.member, self._refs, reported.get(member_id))

    def _check_branches(self, looked: list[_Watched]) -> None:
        for one in looked:
            agent = one.member
            if not one.branch_check_due or not isinstance(agent, Agent) or agent.host:
                continue
            one.branch_check_due = False
            checked_out = self._radar.snapshots.sides[agent.id].seen.branch
            with _logged(f"the branch of {agent.id} was not checked"):
                branch_guard.check(self._project, agent, checked_out, self._refs)

    def _compare(self) -> bool:
        """Make a new report if anything has changed, and say whether one was made."""
        if not self._report_stale or not self._can_merge:
            return False
        everyone = [one.member for one in self._watched.values()]
        self._report = self._radar.compare(everyone, self._refs)
        self._report_stale = False
        return True

    def _warn(self) -> None:
        if self._project.is_hosted:
            return
        compare.record(self._project, self._report)
        modified = {member_id: side.seen.changed for member_id, side in self._radar.snapshots.sides.items()}
        self._detect_at = conflicts.detect(self._project, self._report, modified)

    def _checkpoint_one(self) -> None:
        """Save at most one checkpoint in a round, since warnings are more urgent."""
        now = time.monotonic()
        due = [one for one in self._watched.values() if one.save_at <= now < one.look_at]
        if not due:
            return
        one = due[0]
        one.save_at = NEVER
        side = self._radar.snapshots.sides.get(one.member.id)
        agent = self._project.agents.get(one.member.id)
        if not side or not agent or agent.host or agent.phase == "removing":
            return
        with _logged(f"no checkpoint of {agent.branch} was saved"):
            wait = turns.save(self._project, agent, side.seen)
            if wait:
                one.save_at = now + wait

    def _renew_store_if_large(self, now: float) -> None:
        """Start the store afresh once it is mostly objects that nothing needs any more."""
        size = self._radar.store.size()
        self._measure_store_at = now + RETRY_SECONDS
        self._needed_bytes = self._needed_bytes or size or 1
        if size <= MAX_STORE_BYTES + 2 * self._needed_bytes:
            return
        self._radar = Radar(self._project, snapshot.broker_folder(self._project))
        self._needed_bytes = 0
        self._measure_store_at = now
        for one in self._watched.values():
            one.look_at = AT_ONCE
            one.looked_at = 0

    def _record_slow(self) -> None:
        """Keep the board's list of the worktrees that are swept, since they can get no file events."""
        table = board.slow(self._project)
        recorded = table.items()
        slow = {}
        for one in self._watched.values():
            if one.tree and one.tree.slow:
                slow[one.member.branch] = one.tree.slow
        for branch in recorded.keys() - slow.keys():
            table.delete(branch)
        for branch in slow.keys() - recorded.keys():
            table.put(branch, board.Slow(slow[branch]))
            logging.warning("%s", board.slow_warning([branch], slow[branch]))


def _identity(member: Member) -> tuple[str, str | None]:
    """Return what tells a member from a later one with the same id."""
    uid = member.uid if isinstance(member, Agent) else None
    return member.path, uid


def _gets_events(member: Member, member_count: int) -> bool:
    """Say whether a worktree gets file events. They cost open files, so in a crowd the finished go without."""
    if _is_remote(member):
        return False
    return member_count <= MAX_AGENTS or not members.has_finished(member)


def _is_remote(member: Member) -> bool:
    """Say whether a member's files, checkpoints and reflog are on another machine."""
    return isinstance(member, Agent) and bool(member.host)


def _count_local(everyone: Iterable[Member]) -> int:
    return sum(not _is_remote(member) for member in everyone)


@contextmanager
def _logged(what: str) -> Iterator[None]:
    """Log a failure and go on, so that trouble with one agent does not stop the watch on the others."""
    try:
        yield
    except (PawError, OSError) as error:
        logging.warning("%s: %s", what, error)
