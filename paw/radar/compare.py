"""Whose work conflicts: real merges of what each worktree holds now, with each other and with the base."""

import itertools
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from paw.branches import squashes
from paw.errors import PawError
from paw.mail import board
from paw.radar.trial_merge import Clash, Merge, Span, Store
from paw.session import queue
from paw.state.model import MAX_AGENTS, Agent
from paw.state.project import Project
from paw.system import patterns
from paw.system.git import Git, git_dir
from paw.system.run import in_parallel
from paw.worktree import snapshot
from paw.worktree.snapshot import Snapshot

MAX_DETAILED = 10  # files of one conflict whose lines are worked out
Refs = Mapping[str, str]


class Place(NamedTuple):
    file: str
    kind: str
    lines: tuple[Sequence[Span], Sequence[Span]] = ((), ())  # in each branch's own version

    def describe(self, side: int) -> str:
        spans = [str(first) if first == last else f"{first}-{last}" for first, last in self.lines[side]]
        if not spans:
            return self.file if self.kind == "contents" else f"{self.file} ({self.kind})"
        noun = "line" if len(spans) == 1 and "-" not in spans[0] else "lines"
        return f"{self.file} ({noun} {', '.join(spans[:8])}{', …' * (len(spans) > 8)})"


class Finding(NamedTuple):
    branches: tuple[str, str]
    files: Sequence[str]
    agents: Sequence[str]  # their ids; only one where the second branch is its base
    places: Sequence[Place] = ()  # of a conflict: one for each file
    inherited: Sequence[str] = ()  # files where the quarrel is with a base that one of the two has merged

    @property
    def key(self) -> str:
        return " ".join(sorted(self.branches))

    @property
    def own_places(self) -> list[Place]:
        inherited = set(self.inherited)
        return [place for place in self.places if place.file not in inherited]


class Report(NamedTuple):
    conflicts: Sequence[Finding] = ()
    overlaps: Sequence[Finding] = ()  # these share files, and merge cleanly
    unread: Mapping[str, str] = {}  # branches whose worktree could not be read, and why


class Side(NamedTuple):
    """An agent's present work."""

    commit: str
    seen: Snapshot
    merging: Sequence[str] = ()


def scan(project: Project) -> Report:
    """Look at every worktree now. Needs no broker, and brings the board up to date."""
    require_git(project)
    with tempfile.TemporaryDirectory(prefix="paw-radar-") as folder:
        radar, agents = Radar(project, Path(folder)), members(project)
        in_parallel([partial(radar.look, agent) for agent in agents])
        report = radar.compare(agents, branch_refs(project))
    record(project, report)
    return report


def require_git(project: Project) -> None:
    project.git.require((2, 39), "the radar")


def members(project: Project) -> list[Agent]:
    """The agents that have a worktree, then the worktrees registered through `POST /watch`."""
    agents = project.agents.all()
    found = [agent for agent in agents if agent.phase in ("ready", "stopped")]
    # A long queue leaves any number of finished worktrees, and each member costs a merge with every other.
    long_finished = {agent.id for agent in [agent for agent in found if is_put_away(agent)][:-MAX_AGENTS]}
    found = [agent for agent in found if agent.id not in long_finished]
    taken = {name for agent in agents for name in (agent.id, agent.path)}
    for path, entry in board.watched(project).items().items():
        if taken.isdisjoint((path, entry.agent_id)) and os.path.exists(f"{path}/.git"):
            with suppress(PawError, OSError):
                found.append(_guest(project, Path(path), entry))
                taken.add(entry.agent_id)
    return found


def is_put_away(agent: Agent) -> bool:
    """Say whether an agent has finished and has no CLI any more, so that its worktree is unlikely to change."""
    return agent.phase == "stopped" and queue.finished(agent)


def branch_refs(project: Project) -> Refs:
    return project.git.refs("refs/heads", "refs/remotes")


def base_commit(project: Project, agent: Agent, refs: Refs) -> str:
    named = refs.get(f"refs/heads/{agent.base}") or refs.get(f"refs/remotes/{agent.base}")
    return named or _resolved(project, agent.base, frozenset(refs.items())) or agent.start


def record(project: Project, report: Report) -> None:
    """Put the conflicts where `status`, `list` and the dashboard read them."""
    table = board.collisions(project)
    old = table.items()
    new = {key: one for key, one in old.items() if not report.unread.keys().isdisjoint(one.branches)}
    for found in report.conflicts:
        if files := [place.file for place in found.own_places]:
            since = old[found.key].since if found.key in old else time.time()
            new[found.key] = board.Collision(list(found.branches), files, since)
    if new != old:
        with project.db.transaction():
            for key in old.keys() - new.keys():
                table.delete(key)
            for key, collision in new.items():
                table.put(key, collision)


class Radar:
    """Remembers each worktree's last look and each merge, so that a change costs only what it touches."""

    def __init__(self, project: Project, folder: Path) -> None:
        self._project, self._folder = project, folder
        self.store = Store(project.git, project.common, folder)
        self.sides: dict[str, Side] = {}
        self.unread: dict[str, str] = {}
        self._cameras: dict[str, snapshot.Camera] = {}
        self._grafts: dict[str, tuple[str, ...]] = {}

    def look(self, agent: Agent) -> None:
        """A worktree that cannot be read keeps its last look, and is named in the report."""
        self.unread.pop(agent.id, None)
        if not agent.worktree.exists():
            self.sides.pop(agent.id, None)
            return
        for _ in range(2):  # a file that changes while git reads it fails the first try
            try:
                self.sides[agent.id] = self._side(agent)
                self.unread.pop(agent.id, None)
                return
            except (PawError, OSError) as error:
                self.unread[agent.id] = str(error)

    def forget(self, agent_id: str) -> None:
        for known in (self.sides, self.unread, self._cameras, self._grafts):
            known.pop(agent_id, None)
        shutil.rmtree(snapshot.camera_folder(self._folder, agent_id), ignore_errors=True)

    def compare(self, agents: Sequence[Agent], refs: Refs) -> Report:
        work = {agent.id: found for agent in agents if (found := self._work(agent, refs))}
        active = [agent for agent in agents if agent.id in work]
        bases = {agent.id: self._base(agent, refs) for agent in active}
        active = [agent for agent in active if work[agent.id] != bases[agent.id]]
        self.store.keep({*work.values(), *bases.values()})
        muted, conflicts, overlaps = patterns.matcher(self._project.config.radar.ignore), [], []

        # An agent's own files are those that merging it would change in its base.
        own: dict[str, frozenset[str]] = {}
        merges = self.store.merges([(work[agent.id], bases[agent.id]) for agent in active])
        for agent in active:
            merge = merges[work[agent.id], bases[agent.id]]
            own[agent.id] = self.store.differing(bases[agent.id], merge.tree) | {c.path for c in merge.clashes}
            if places := self._places(merge, muted):
                conflicts.append(_conflict((agent.branch, agent.base), [agent.id], places))
        behind = {found.agents[0]: set(found.files) for found in conflicts}

        pairs = list(itertools.combinations([agent for agent in active if own[agent.id]], 2))
        merges = self.store.merges([(work[one.id], work[other.id]) for one, other in pairs])
        for one, other in pairs:
            branches, ids = (one.branch, other.branch), [one.id, other.id]
            if any(set(found.branches) == set(branches) for found in conflicts[: len(behind)]):
                continue  # one is the other's base, and that conflict is listed
            if places := self._places(merges[work[one.id], work[other.id]], muted):
                inherited = {file for a, b in (ids, ids[::-1]) for file in behind.get(a, ()) if file not in own[b]}
                conflicts.append(_conflict(branches, ids, places, inherited))
            elif shared := sorted(itertools.filterfalse(muted, own[one.id] & own[other.id])):
                overlaps.append(Finding(branches, shared, ids))
        unread = {agent.branch: self.unread[agent.id] for agent in agents if agent.id in self.unread}
        return Report(conflicts, overlaps, unread)

    def _base(self, agent: Agent, refs: Refs) -> str:
        """Where the base holds part of the branch as a squash, a commit that says so."""
        project, base = self._project, base_commit(self._project, agent, refs)
        if not (tip := refs.get(f"refs/heads/{agent.branch}")):
            return base
        if self._grafts.get(agent.id, ())[:2] != (tip, base):
            self._grafts[agent.id] = tip, base, squashes.grafted(project, base, squashes.held(project, tip, base))
        return self._grafts[agent.id][2]

    def _side(self, agent: Agent) -> Side:
        if agent.id not in self._cameras:
            own = snapshot.camera_folder(self._folder, agent.id)
            own.mkdir(parents=True, exist_ok=True)
            if not agent.base:
                self.store.borrow(_common(agent.worktree))
            warm = snapshot.camera_folder(snapshot.broker_folder(self._project), agent.id)
            self._cameras[agent.id] = snapshot.Camera(agent.worktree, own, self.store.env, warm)
        seen, old = self._cameras[agent.id].take(), self.sides.get(agent.id)
        merging = snapshot.merging(agent.worktree)  # these count, or resolving a conflict would clear nothing
        if old and (old.seen.head, old.seen.tree, old.merging) == (seen.head, seen.tree, merging):
            return old._replace(seen=seen)
        if not seen.changed and not merging:
            return Side(seen.head, seen, merging)
        return Side(snapshot.commit(self.store.git, seen.tree, [seen.head, *merging]), seen, merging)

    def _work(self, agent: Agent, refs: Refs) -> str | None:
        """The commit that stands for an agent; None if it has nothing to merge here."""
        side = self.sides.get(agent.id)
        commit = side.commit if side else refs.get(f"refs/heads/{agent.branch}")
        # Work that was squashed into the base is no ancestor of it, and would collide with later edits there.
        if agent.work.landed and (last := board.reported(self._project).get(agent.id)) and last.tip == commit:
            return None
        return commit if agent.base else None

    def _places(self, merge: Merge, muted: Callable[[str], bool]) -> list[Place]:
        clashes = [clash for clash in merge.clashes if not muted(clash.path)]
        return [
            Place(clash.path, _kind(clash), self.store.lines(clash) if at < MAX_DETAILED else ((), ()))
            for at, clash in enumerate(clashes)
        ]


def _conflict(
    branches: tuple[str, str], ids: Sequence[str], places: Sequence[Place], inherited: Collection[str] = ()
) -> Finding:
    files = [place.file for place in places]
    return Finding(branches, files, ids, places, [file for file in files if file in inherited])


def _kind(clash: Clash) -> str:
    return "added by both" if clash.kind == "contents" and not clash.blobs[0] else clash.kind


def _guest(project: Project, path: Path, entry: board.Watched) -> Agent:
    """Its base is the main checkout's branch. One in another repository has none, and is merged with nothing."""
    branch, base = _head(path), _head(project.root)
    if _common(path) != project.common:
        return Agent(entry.agent_id, entry.agent_id, str(path), entry.cli, "", "", "ready")
    return Agent(entry.agent_id, branch or entry.agent_id, str(path), entry.cli, base or "HEAD", "HEAD", "ready")


def _head(checkout: Path) -> str | None:
    return _branch_at(checkout, (git_dir(checkout) / "HEAD").stat().st_ctime_ns)


@lru_cache(64)
def _resolved(project: Project, base: str, _refs: frozenset[tuple[str, str]]) -> str | None:
    return project.git.commit_of(base)


@lru_cache(64)
def _branch_at(checkout: Path, _stamp: int) -> str | None:
    return Git(checkout).current_branch()


@cache
def _common(checkout: Path) -> Path:
    return (checkout / Git(checkout)("rev-parse", "--git-common-dir")).resolve()
