"""The conflict detector: tells agents of collisions once, and asks the person about those that last.

What has been said is kept in the database, so a new broker does not say it again.
"""

import itertools
import json
import logging
import math
import posixpath
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from paw.errors import PawError
from paw.mail import board, deliveries, members, post, protocol
from paw.mail.protocol import Facts, message
from paw.radar import regions
from paw.radar.compare import Finding, Report
from paw.radar.regions import Claims
from paw.state import tables
from paw.state.database import Table
from paw.state.model import SUPERVISOR
from paw.state.project import Project
from paw.system import patterns
from paw.system.text import age, listed, plain

TAG = "conflict-detector"
PREFIX = f"[{TAG}] "
MAX_NAMED = 10  # files in one message


class Notice(NamedTuple):
    """Something that agents have been told. Its key is also the tag of their queued deliveries."""

    parties: Sequence[str]
    files: Sequence[str]
    since: float
    branches: Sequence[str] = ()
    settled: Sequence[str] = ()  # the files for which the window has run out
    questions: Sequence[int] = ()  # sequence numbers
    intents: str = ""  # what a forward conflict was about


class Ack(NamedTuple):
    note: str


def notices(project: Project) -> Table[Notice]:
    """Keyed `forward A B`, `in-flight A B` or `ownership VIOLATOR OWNER`."""
    return project.table(tables.CONFLICT_NOTICES, Notice)


def acknowledge(project: Project, a: str, b: str, file: str, note: str | None = None) -> None:
    """Tell two agents that their sharing this file is known, and ask the person about it no more."""
    pair = [members.on_the_wire(project, name) for name in (a, b)]
    file = posixpath.normpath(file)
    with project.db.transaction():
        _acks(project).put(_ack_key(pair, file), Ack(note or ""))
        for member, peer in (pair, pair[::-1]):
            text = f"[conflict-ack] The supervisor knows that you and {peer} both change {file}."
            errors = [text, note] if note else [text]
            feedback = message("feedback", member, sender=SUPERVISOR, errors=errors)
            post.publish(project, feedback, wakes=False, facts={"tag": "conflict-ack"})
        for notice in notices(project).all():
            if set(notice.parties) == set(pair) and not _unacknowledged(project, pair, notice.settled):
                _close_questions(project, notice)


def detect(project: Project, report: Report, modified: Mapping[str, Collection[str]], now: float = 0) -> float:
    """Say what is new and take back what has cleared. Returns when to look again if nothing else changes.

    `modified` has each watched worktree's uncommitted files.
    """
    run = _Round(project, now or time.time())
    run.in_flight(report)
    run.forward()
    run.ownership({who: row.modified_files for who, row in board.roster(project).items().items()} | dict(modified))
    for key in run.told.keys() - run.standing:
        with project.db.transaction():
            _take_back(project, key, run.told[key])
            _close_questions(project, run.told[key])
            notices(project).delete(key)
    return run.due


class _Round:
    def __init__(self, project: Project, now: float) -> None:
        self.project, self.now, self.settings = project, now, project.config.supervisor.conflict
        self.told, self.standing = notices(project).items(), set[str]()
        self.muted = patterns.matcher(project.config.radar.ignore)
        live = board.live_intents(project)
        self.claims: dict[str, Claims] = {who: regions.claims(live[who].files) for who in sorted(live)}
        self.due = min((it.published_at + it.valid_for_seconds for it in live.values()), default=math.inf)

    def in_flight(self, report: Report) -> None:
        self.standing |= {key for key, old in self.told.items() if report.unread.keys() & set(old.branches)}
        for found in report.conflicts:
            if files := [place.file for place in found.own_places]:
                self.standing.add(key := f"in-flight {found.key}")
                old = self.told.get(key)
                if old and old.files == files and not self._overdue(old):
                    continue
                with self._saying():
                    notice = self._warn(key, found, files)
                    notices(self.project).put(key, self._escalate(key, notice) if self._overdue(notice) else notice)

    def forward(self) -> None:
        if not self.settings.warn_on_intent_overlap:
            return
        for pair in itertools.combinations(self.claims, 2):
            ours, theirs = (self.claims[member] for member in pair)
            if not (met := {path: at for path, at in regions.shared(ours, theirs).items() if not self.muted(path)}):
                continue
            self.standing.add(key := f"forward {' '.join(pair)}")
            intents = json.dumps([ours, theirs], sort_keys=True)
            if key in self.told and self.told[key].intents == intents:
                continue
            notice = Notice(pair, list(met), self.now, intents=intents)
            where = listed([regions.describe(path, at) for path, at in met.items()], MAX_NAMED)
            with self._saying():
                _take_back(self.project, key, notice)
                for member, peer in (pair, pair[::-1]):
                    text = f"forward conflict with {peer}: you both intend to change {where}."
                    self._tell(member, key, text, _forward_facts(peer, met))
                notices(self.project).put(key, notice)

    def ownership(self, modified: Mapping[str, Collection[str]]) -> None:
        for member, owner in itertools.product(modified, self.claims):
            key = f"ownership {member} {owner}"
            if member == owner:
                continue
            self.standing.add(key)  # for as long as the intent lives, so that each file is named once
            old = self.told.get(key) or Notice([member, owner], [], self.now)
            owned = self.claims[owner].keys() & modified[member]
            files = sorted(
                path
                for path in owned - self.claims.get(member, {}).keys() - set(old.files)
                if posixpath.basename(path) != "tasks.md" and not self.muted(path)
            )
            if not files:
                continue
            notice = old._replace(files=[*old.files, *files], settled=[*old.files, *files])
            with self._saying():
                text = _violation(member, owner, files) + " Agree on it with them, or leave it."
                self._tell(member, key, text, {"conflict": "ownership", "peer": owner, "files": files[:MAX_NAMED]})
                asked = _unacknowledged(self.project, notice.parties, files)
                if asked and self.settings.escalate_on_violation:
                    notice = self._ask(notice, _violation(member, owner, asked) + " Who should change it?")
                notices(self.project).put(key, notice)

    def _warn(self, key: str, found: Finding, files: list[str]) -> Notice:
        old = self.told.get(key) or Notice(found.agents, [], self.now, found.branches)
        grown = not set(files) <= set(old.files)
        for side, member in enumerate(found.agents):
            if grown:
                _withdraw(self.project, member, key)
                self._tell(member, key, _warning(found, side), _in_flight_facts(found, side, files))
            elif files != old.files:
                self._reword(member, key, _warning(found, side))
        fresh = grown and set(old.files) <= set(old.settled)  # new files get a window of their own
        return old._replace(files=files, since=self.now if fresh else old.since)

    def _reword(self, member: str, key: str, warning: str) -> None:
        """Bring a warning that is still queued up to date, so that it does not name what has cleared."""
        feedback = message("feedback", member, sender=SUPERVISOR, errors=[PREFIX + warning])
        text = plain(post.spoken(SUPERVISOR, protocol.fields(feedback)) or "")
        for queued in deliveries.waiting(self.project, member):
            if queued.tag == key:
                deliveries.table(self.project).update(queued.id, text=text)

    def _overdue(self, notice: Notice) -> bool:
        """Whether two agents' conflict has outlasted the window. One with the base is the agent's to resolve."""
        if len(notice.parties) == 1 or set(notice.files) <= set(notice.settled):
            return False
        if (deadline := notice.since + self.settings.window_seconds) > self.now:
            self.due = min(self.due, deadline)
        return deadline <= self.now

    def _escalate(self, key: str, notice: Notice) -> Notice:
        files = sorted(set(notice.files) - set(notice.settled))
        one, other = notice.parties
        ours, theirs = self.claims.get(one, {}), self.claims.get(other, {})
        apart = (ours.keys() & theirs.keys() & set(files)) - regions.shared(ours, theirs).keys()
        for member, peer in ((one, other), (other, one)) if apart else ():
            where = listed(sorted(apart), MAX_NAMED)
            text = f"shared file, additive with {peer}: you declared separate regions of {where}."
            self._tell(member, _additive(key), f"{text} Whoever lands second keeps both sides.", {})
        if asked := _unacknowledged(self.project, notice.parties, [file for file in files if file not in apart]):
            lasted = age(self.now - notice.since)
            text = f"in-flight conflict between {one} and {other} in {listed(asked, MAX_NAMED)} has stood for {lasted}."
            notice = self._ask(notice, f"{text} Who should give way?")
        return notice._replace(settled=sorted({*notice.settled, *files}))

    def _tell(self, member: str, key: str, text: str, facts: Facts) -> None:
        feedback = message("feedback", member, sender=SUPERVISOR, errors=[PREFIX + text])
        post.publish(self.project, feedback, wakes=False, tag=key, facts={"tag": TAG, **facts})

    def _ask(self, notice: Notice, text: str) -> Notice:
        seq = post.publish(self.project, message("question", SUPERVISOR, question=PREFIX + text))
        return notice._replace(questions=[*notice.questions, seq])

    @contextmanager
    def _saying(self) -> Iterator[None]:
        """Messages and the record of them go in together. One agent's full queue must not silence the rest."""
        try:
            with self.project.db.transaction():
                yield
        except PawError as error:
            logging.warning("a conflict warning was not sent: %s", error)


def _warning(found: Finding, side: int) -> str:
    where = listed([place.describe(side) for place in found.own_places], MAX_NAMED)
    if len(found.agents) == 1:
        return (
            f"base conflict with {found.branches[1]}: your work no longer merges with it in {where}. Commit, then "
            "run `.git-paw/scripts/broker.sh sync`, which merges the base, and resolve the conflicts."
        )
    return (
        f"in-flight conflict with {found.agents[1 - side]}: your work and theirs do not merge in {where}. "
        "Avoid the clash if you can; otherwise whoever lands second resolves it."
    )


def _forward_facts(peer: str, met: Claims) -> Facts:
    named = list(met)[:MAX_NAMED]
    files = [regions.describe(path, met[path]) for path in named]
    shared = [regions.names(met[path]) for path in named if met[path]]
    return {"conflict": "forward", "peer": peer, "files": files, "regions": shared}


def _in_flight_facts(found: Finding, side: int, files: Sequence[str]) -> Facts:
    if len(found.agents) == 1:
        return {"conflict": "base", "files": files[:MAX_NAMED]}
    return {"conflict": "in-flight", "peer": found.agents[1 - side], "files": files[:MAX_NAMED]}


def _violation(member: str, owner: str, files: Sequence[str]) -> str:
    return f"ownership violation: {member} changed {listed(files, MAX_NAMED)}, which {owner} declared in its intent."


def _take_back(project: Project, key: str, notice: Notice) -> None:
    for member in notice.parties:
        _withdraw(project, member, key)


def _withdraw(project: Project, member: str, key: str) -> None:
    deliveries.withdraw(project, member, key)
    deliveries.withdraw(project, member, _additive(key))


def _additive(key: str) -> str:
    """Return the tag of the note which says that a conflict is only between separate regions of a file."""
    return f"additive {key}"


def _close_questions(project: Project, notice: Notice) -> None:
    for key, question in board.questions(project).items().items():
        if question.seq in notice.questions:
            board.questions(project).delete(key)


def _acks(project: Project) -> Table[Ack]:
    return project.table(tables.CONFLICT_ACKS, Ack)


def _ack_key(pair: Sequence[str], file: str) -> str:
    return json.dumps([*sorted(pair), file])


def _unacknowledged(project: Project, pair: Sequence[str], files: Sequence[str]) -> list[str]:
    return [file for file in files if not _acks(project).get(_ack_key(pair, file))]
