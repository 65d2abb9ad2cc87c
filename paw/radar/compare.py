"""Finds whose work conflicts, by really merging each member's snapshot with the others' and with its base."""

import itertools
import tempfile
import time
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from paw.branches import regenerated, squashes
from paw.branches.merge_results import Clash, Merge
from paw.hosts import host
from paw.mail import board
from paw.radar import footprints, members
from paw.radar.members import Member, Refs
from paw.radar.trial_merge import Span, Store
from paw.state import groups
from paw.state.model import Agent
from paw.state.project import Project
from paw.system import patterns
from paw.system.run import parallel_map

MAX_DETAILED = 10  # files of one conflict whose lines are worked out
MAX_SPANS = 8  # named for one file


class Place(NamedTuple):
    file: str
    kind: str
    lines: tuple[Sequence[Span], Sequence[Span]] = ((), ())  # in each branch's own version

    def describe(self, side: int) -> str:
        """Name the file and, as the first or the second branch numbers them, the lines."""
        spans = self.lines[side]
        if not spans:
            return self.file if self.kind == "contents" else f"{self.file} ({self.kind})"
        first, last = spans[0]
        if len(spans) == 1 and first == last:
            return f"{self.file} (line {first})"
        named = [_span_text(span) for span in spans[:MAX_SPANS]]
        if len(spans) > MAX_SPANS:
            named.append("…")
        return f"{self.file} (lines {', '.join(named)})"


class Finding(NamedTuple):
    branches: tuple[str, str]
    files: Sequence[str]
    agents: Sequence[str]  # their ids; only one where the second branch is its base
    places: Sequence[Place] = ()  # of a conflict: one for each file
    inherited: Sequence[str] = ()  # files where the conflict is with a base that one of the two has merged

    @property
    def key(self) -> str:
        return " ".join(sorted(self.branches))

    @property
    def own_places(self) -> list[Place]:
        inherited = set(self.inherited)
        return [place for place in self.places if place.file not in inherited]

    @property
    def own_files(self) -> list[str]:
        return [place.file for place in self.own_places]


class Report(NamedTuple):
    conflicts: Sequence[Finding] = ()
    overlaps: Sequence[Finding] = ()  # these share files, and merge cleanly
    unread: Mapping[str, str] = {}  # branches whose worktree could not be read, and why
    breaks_together: Sequence[board.Break] = ()  # as testing ahead last found

    @property
    def breaks_as_json(self) -> list[dict[str, object]]:
        return [{"branches": one.branches, "gate": one.gate, "log": one.log} for one in self.breaks_together]


class _Work(NamedTuple):
    """The two commits that stand for a member."""

    member: Member
    commit: str
    base: str


class _AgainstBase(NamedTuple):
    """What merging a member's work into its base would do."""

    member: Member
    commit: str
    base: str
    files: frozenset[str]  # those that it would change: the member's own
    conflict: Finding | None
    attributes: str  # the tree whose `.gitattributes` would apply to a branch that lands after it


def scan(project: Project) -> Report:
    """Look at every worktree now, and bring the board up to date. This needs no broker."""
    require_git(project)
    with tempfile.TemporaryDirectory(prefix="paw-radar-") as folder:
        radar = Radar(project, Path(folder))
        everyone = members.listed(project)
        host.of(project).catch_up([member for member in everyone if isinstance(member, Agent)])
        parallel_map(radar.look, everyone)
        report = radar.compare(everyone, members.branch_refs(project))
    record(project, report)
    return report._replace(breaks_together=board.standing_breaks(project))


def require_git(project: Project) -> None:
    project.git.require((2, 39), "the radar")


def record(project: Project, report: Report) -> None:
    """Put the conflicts where `status`, `list` and the dashboard read them."""
    table = board.collisions(project)
    old = table.items()
    new = {}
    for key, collision in old.items():
        if any(branch in report.unread for branch in collision.branches):  # so nothing says that it has cleared
            new[key] = collision
    for found in report.conflicts:
        files = found.own_files
        if files:
            since = old[found.key].since if found.key in old else time.time()
            new[found.key] = board.Collision(list(found.branches), files, since)
    if new == old:
        return
    with project.db.transaction():
        for key in old.keys() - new.keys():
            table.delete(key)
        for key, collision in new.items():
            table.put(key, collision)


class Radar:
    """Remembers each snapshot and each merge, so that a change costs only what it touches."""

    def __init__(self, project: Project, folder: Path) -> None:
        self._project = project
        self.store = Store(project, folder)
        self.snapshots = host.of(project).snapshots(self.store.git, folder)
        self._footprint = lru_cache(2048)(partial(footprints.read, self.store.git))
        self._grafts: dict[str, tuple[str, str, str]] = {}  # by member: a tip, a base, and what stands for that base

    def look(self, member: Member) -> None:
        """Have the host take a new snapshot of a member's worktree."""
        repository = members.other_repository(member)
        if repository:
            self.store.borrow(repository)
        self.snapshots.look(member.id, member.path)

    def forget(self, member_id: str) -> None:
        self.snapshots.forget(member_id)
        self._grafts.pop(member_id, None)

    def compare(self, everyone: Sequence[Member], refs: Refs) -> Report:
        """Merge the last snapshots with their bases, and then with each other."""
        works = self._works(everyone, refs)
        self.store.keep({commit for work in works for commit in (work.commit, work.base)})
        against_bases = self._against_bases([work for work in works if work.commit != work.base])
        base_conflicts = [one.conflict for one in against_bases if one.conflict]
        with_changes = [one for one in against_bases if one.files]
        conflicts, overlaps = self._against_each_other(with_changes, {found.key for found in base_conflicts})

        unread = self.snapshots.unread
        unread_branches = {member.branch: unread[member.id] for member in everyone if member.id in unread}
        return Report(base_conflicts + conflicts, overlaps, unread_branches)

    def clashes(self, pair: Sequence[Member], refs: Refs, one: str, other: str) -> list[Clash]:
        """Merge the last snapshots of two branches, of which one may be the other's base, and list what conflicts."""
        works = self._works(pair, refs)
        commits = {work.member.branch: work.commit for work in works}
        commits |= {work.member.base: work.base for work in works}
        if one not in commits or other not in commits:
            return []
        [merge] = self.store.merges({(commits[one], commits[other]): works[0].base}).values()
        if regenerated.is_expected_to_settle(self._project, merge):
            return []
        is_muted = patterns.matcher(self._project.config.radar.ignore)
        return [clash for clash in merge.clashes if not is_muted(clash.path)]

    def _works(self, everyone: Sequence[Member], refs: Refs) -> list[_Work]:
        """Leave out the members that have nothing to merge here."""
        works = []
        for member in everyone:
            if isinstance(member, Agent) and groups.rival_is_chosen(self._project, member):
                continue
            side = self.snapshots.sides.get(member.id)
            commit = side.commit if side else members.tip(member, refs)
            if commit and not members.other_repository(member) and not self._has_landed(member, commit):
                works.append(_Work(member, commit, self._base(member, refs)))
        return works

    def _has_landed(self, member: Member, commit: str) -> bool:
        # Work that was squashed into the base is no ancestor of it, and would collide with later edits there.
        if not isinstance(member, Agent) or not member.work.landed:
            return False
        reported = board.reported(self._project).get(member.id)
        return reported is not None and reported.tip == commit

    def _base(self, member: Member, refs: Refs) -> str:
        """Return the base or, where that holds part of the branch as a squash, a commit that says so."""
        base = members.base_commit(self._project, member, refs)
        tip = members.tip(member, refs)
        if not tip:
            return base
        last_tip, last_base, grafted = self._grafts.get(member.id, ("", "", ""))
        if (last_tip, last_base) != (tip, base):
            squashed = squashes.held(self._project, tip, base).tips
            grafted = squashes.grafted(self._project, base, squashed)
            self._grafts[member.id] = (tip, base, grafted)
        return grafted

    def _against_bases(self, works: Sequence[_Work]) -> list[_AgainstBase]:
        merges = self.store.merges({(work.commit, work.base): work.base for work in works})
        found = []
        for member, commit, base in works:
            merge = merges[commit, base]
            files = self.store.differing(base, merge.tree) | {clash.path for clash in merge.clashes}
            conflict = self._conflict(merge, (member.branch, member.base), [member.id])
            edits_attributes = any(file.rpartition("/")[2] == ".gitattributes" for file in files)
            attributes = merge.tree if edits_attributes else base
            found.append(_AgainstBase(member, commit, base, files, conflict, attributes))
        return found

    def _against_each_other(
        self, works: Sequence[_AgainstBase], known: Collection[str]
    ) -> tuple[list[Finding], list[Finding]]:
        """Return the conflicts and the overlaps. `known` has the keys of the conflicts with a base."""
        is_muted = patterns.matcher(self._project.config.radar.ignore)
        pairs = []
        for one, other in itertools.combinations(works, 2):
            if not members.are_rivals(one.member, other.member) and self._may_meet(one, other):
                pairs.append((one, other))
        merges = self.store.merges({(one.commit, other.commit): one.attributes for one, other in pairs})
        conflicts = []
        overlaps = []
        for one, other in pairs:
            branches = (one.member.branch, other.member.branch)
            ids = [one.member.id, other.member.id]
            shared = sorted(file for file in one.files & other.files if not is_muted(file))
            overlap = Finding(branches, shared, ids)
            if overlap.key in known:  # one is the other's base
                continue
            conflict = self._conflict(merges[one.commit, other.commit], branches, ids)
            if conflict:
                from_a_base = self._from_a_base(one, other) | self._from_a_base(other, one)
                inherited = [file for file in conflict.files if file in from_a_base]
                conflicts.append(conflict._replace(inherited=inherited))
            elif shared:
                overlaps.append(overlap)
        return conflicts, overlaps

    def _from_a_base(self, one: _AgainstBase, other: _AgainstBase) -> set[str]:
        """Return the files in which one conflicts with either base, and which the other has not changed."""
        files = set(one.conflict.files) if one.conflict else set()
        if one.base != other.base:
            [merge] = self.store.merges({(one.commit, other.base): other.base}).values()
            files |= {clash.path for clash in merge.clashes}
        return files - other.files

    def _may_meet(self, one: _AgainstBase, other: _AgainstBase) -> bool:
        """Say whether only a merge can tell. Two that land cleanly on one base, in different places, need none."""
        if one.conflict or other.conflict or not one.files.isdisjoint(other.files):
            return True
        if len({one.base, other.base, one.attributes, other.attributes}) > 1:
            return True
        ours = self._footprint(one.commit, one.base, one.files)
        theirs = self._footprint(other.commit, other.base, other.files)
        return not ours.is_apart_from(theirs)

    def _conflict(self, merge: Merge, branches: tuple[str, str], ids: Sequence[str]) -> Finding | None:
        """Describe what does not merge, leaving out the files that the config mutes."""
        if not merge.clashes or regenerated.is_expected_to_settle(self._project, merge):
            return None
        is_muted = patterns.matcher(self._project.config.radar.ignore)
        places: list[Place] = []
        for clash in merge.clashes:
            if is_muted(clash.path):
                continue
            place = Place(clash.path, kind_of(clash))
            if len(places) < MAX_DETAILED:
                place = place._replace(lines=self.store.lines(clash))
            places.append(place)
        if not places:
            return None
        return Finding(branches, [place.file for place in places], ids, places, [])


def kind_of(clash: Clash) -> str:
    """Say in a word or two why a file does not merge."""
    ancestor, _, _ = clash.blobs
    if clash.kind == "contents" and not ancestor:
        return "added by both"
    return clash.kind


def _span_text(span: Span) -> str:
    first, last = span
    return str(first) if first == last else f"{first}-{last}"
