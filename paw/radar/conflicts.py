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
from paw.state import groups, tables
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
    """Keyed `forward A B`, `in-flight A B`, `ownership VIOLATOR OWNER` or, for A alone, `in-flight A with GROUP`."""
    return project.table(tables.CONFLICT_NOTICES, Notice)


def acknowledge(project: Project, a: str, b: str, file: str, note: str | None = None) -> None:
    """Tell two agents that their sharing this file is known, and ask the person about it no more."""
    pair = [members.on_the_wire(project, name) for name in (a, b)]
    file = posixpath.normpath(file)
    with project.db.transaction():
        _acks(project).put(_ack_key(pair, file), Ack(note or ""))
        for member, peer in _both_ways(pair):
            errors = [f"[conflict-ack] The supervisor knows that you and {peer} both change {file}."]
            if note:
                errors.append(note)
            feedback = message("feedback", member, sender=SUPERVISOR, errors=errors)
            post.publish(project, feedback, wakes=False, facts={"tag": "conflict-ack"})
        for notice in notices(project).all():
            if set(notice.parties) == set(pair) and not _unacknowledged(project, pair, notice.settled):
                _close_questions(project, notice)


def detect(project: Project, report: Report, modified: Mapping[str, Collection[str]], now: float = 0) -> float:
    """Say what is new and take back what has cleared. Return when to look again if nothing else changes.

    `modified` has each watched worktree's uncommitted files.
    """
    reported = {member: row.modified_files for member, row in board.roster(project).items().items()}
    this_round = _Round(project, now or time.time())
    this_round.in_flight(report)
    this_round.forward()
    this_round.ownership({**reported, **modified})
    this_round.take_back_cleared()
    return this_round.next_look_at


class _Round:
    """One pass over the three kinds of conflict.

    in-flight   two branches' present work does not merge, or one does not merge with its base
    forward     two agents have declared that they will change the same thing
    ownership   one agent has changed a file that only another has declared
    """

    def __init__(self, project: Project, now: float) -> None:
        self.project = project
        self.now = now
        self.settings = project.config.supervisor.conflict
        self.is_muted = patterns.matcher(project.config.radar.ignore)
        self.told = notices(project).items()
        self.standing: set[str] = set()  # the keys of the conflicts that this round has found
        self.claims: dict[str, Claims] = {}
        self.next_look_at = math.inf
        self.agents = project.agents.items()
        self.undecided: dict[str, str] = {}  # by agent id: the group of an attempt, until one is chosen
        self.left_out: set[str] = set()  # the attempts whose rival was chosen
        for agent in self.agents.values():
            if groups.rival_is_chosen(project, agent):
                self.left_out.add(agent.id)
            elif agent.group and groups.is_unpicked(project, agent):
                self.undecided[agent.id] = agent.group
        for member, intent in sorted(board.live_intents(project).items()):
            self.claims[member] = regions.claims(intent.files)
            self.next_look_at = min(self.next_look_at, intent.published_at + intent.valid_for_seconds)

    def in_flight(self, report: Report) -> None:
        for key, notice in self.told.items():
            if any(branch in report.unread for branch in notice.branches):  # so nothing says that it has cleared
                self.standing.add(key)
        with_attempts: dict[tuple[str, str], list[Finding]] = {}  # by the member to tell, and its peer or peer's group
        for found in report.conflicts:
            files = found.own_files
            if not files:
                continue
            if len(found.agents) == 2 and self._is_undecided(found.agents):
                for member, peer in _both_ways(found.agents):
                    with_attempts.setdefault((member, self.undecided.get(peer, peer)), []).append(found)
                continue
            key = f"in-flight {found.key}"
            self.standing.add(key)
            old = self.told.get(key)
            if old and old.files == files and not self._overdue(old):
                continue
            with self._saying():
                notice = self._warn(key, found, files)
                if self._overdue(notice):
                    notice = self._escalate(key, notice)
                notices(self.project).put(key, notice)
        for (member, other_side), findings in with_attempts.items():
            self._warn_beside_attempts(member, other_side, findings)

    def forward(self) -> None:
        if not self.settings.warn_on_intent_overlap:
            return
        for one, other in itertools.combinations(self.claims, 2):
            shared = regions.shared(self.claims[one], self.claims[other])
            unmuted = {path: parts for path, parts in shared.items() if not self.is_muted(path)}
            if unmuted and self._may_collide(one, other):
                self._warn_of_intents(one, other, unmuted)

    def ownership(self, modified: Mapping[str, Collection[str]]) -> None:
        for member, owner in itertools.product(modified, self.claims):
            if member != owner and self._may_collide(member, owner):
                self._check_ownership(member, owner, modified[member])

    def take_back_cleared(self) -> None:
        for key in self.told.keys() - self.standing:
            with self.project.db.transaction():
                _take_back(self.project, key, self.told[key])
                _close_questions(self.project, self.told[key])
                notices(self.project).delete(key)

    def _may_collide(self, one: str, other: str) -> bool:
        """Say whether the work of both members may land."""
        if one in self.left_out or other in self.left_out:
            return False
        return (
            one not in self.agents or other not in self.agents or not self.agents[one].is_rival_of(self.agents[other])
        )

    def _is_undecided(self, pair: Sequence[str]) -> bool:
        """Say whether one of two members is an attempt that may never land. The person is not asked about those."""
        return any(member in self.undecided for member in pair)

    def _heard_from_rival(self, kind: str, member: str, peer: str, files: Collection[str]) -> bool:
        """Say whether a member has been warned about these files because of another attempt at its peer's task."""
        if peer not in self.undecided:
            return False
        for rival in groups.rival_ids(self.project, peer):
            pair = sorted([member, rival]) if kind == "forward" else [member, rival]
            notice = notices(self.project).get(" ".join([kind, *pair]))
            if notice and set(files) <= set(notice.files):
                return True
        return False

    def _warn_beside_attempts(self, member: str, other_side: str, findings: Sequence[Finding]) -> None:
        """Warn one side of in-flight conflicts that involve attempts: once for a whole group, and again if it grows."""
        key = f"in-flight {member} with {other_side}"
        self.standing.add(key)
        files = sorted({file for found in findings for file in found.own_files})
        old = self.told.get(key) or Notice([member], [], self.now, findings[0].branches)
        if files == old.files:
            return
        first = findings[0]
        side = first.agents.index(member)
        text = _warning(first, side)
        if first.agents[1 - side] in self.undecided:
            text = (
                f"in-flight conflict with attempts at {other_side}, of which one will land: your work and theirs do "
                f"not merge in {listed(files, MAX_NAMED)}. Avoid the clash if you can; otherwise whoever lands second "
                "resolves it."
            )
        with self._saying():
            if set(files) <= set(old.files):
                self._reword(member, key, text)
            else:
                _withdraw(self.project, member, key)
                self._tell(member, key, text, _in_flight_facts(first, side, files))
            notices(self.project).put(key, old._replace(files=files))

    def _warn_of_intents(self, one: str, other: str, shared: Claims) -> None:
        """Warn two agents whose intents meet, and again whenever either changes its intent."""
        key = f"forward {one} {other}"
        self.standing.add(key)
        intents = json.dumps([self.claims[one], self.claims[other]], sort_keys=True)
        if key in self.told and self.told[key].intents == intents:
            return
        notice = Notice((one, other), list(shared), self.now, intents=intents)
        where = listed([regions.describe(path, parts) for path, parts in shared.items()], MAX_NAMED)
        with self._saying():
            _take_back(self.project, key, notice)
            for member, peer in _both_ways(notice.parties):
                if self._heard_from_rival("forward", member, peer, shared):
                    continue
                text = f"forward conflict with {peer}: you both intend to change {where}."
                self._tell(member, key, text, _forward_facts(peer, shared))
            notices(self.project).put(key, notice)

    def _check_ownership(self, member: str, owner: str, modified: Collection[str]) -> None:
        key = f"ownership {member} {owner}"
        self.standing.add(key)  # for as long as the intent lives, so that each file is named once
        old = self.told.get(key) or Notice([member, owner], [], self.now)
        claimed_by_owner = self.claims[owner].keys() - self.claims.get(member, {}).keys()
        new = claimed_by_owner.intersection(modified).difference(old.files)
        files = [path for path in sorted(new) if posixpath.basename(path) != "tasks.md" and not self.is_muted(path)]
        if not files:
            return

        all_files = [*old.files, *files]
        notice = old._replace(files=all_files, settled=all_files)
        with self._saying():
            text = _violation(member, owner, files) + " Agree on it with them, or leave it."
            if not self._heard_from_rival("ownership", member, owner, files):
                self._tell(member, key, text, {"conflict": "ownership", "peer": owner, "files": files[:MAX_NAMED]})
            to_ask = _unacknowledged(self.project, notice.parties, files)
            if to_ask and self.settings.escalate_on_violation and not self._is_undecided(notice.parties):
                notice = self._ask(notice, _violation(member, owner, to_ask) + " Who should change it?")
            notices(self.project).put(key, notice)

    def _warn(self, key: str, found: Finding, files: list[str]) -> Notice:
        """Warn anew of an in-flight conflict that has grown, and only correct the warning of one that has shrunk."""
        old = self.told.get(key) or Notice(found.agents, [], self.now, found.branches)
        grown = not set(files) <= set(old.files)
        for side, member in enumerate(found.agents):
            if grown:
                _withdraw(self.project, member, key)
                self._tell(member, key, _warning(found, side), _in_flight_facts(found, side, files))
            elif files != old.files:
                self._reword(member, key, _warning(found, side))
        if grown and set(old.files) <= set(old.settled):  # new files get a window of their own
            return old._replace(files=files, since=self.now)
        return old._replace(files=files)

    def _reword(self, member: str, key: str, warning: str) -> None:
        """Bring a warning that is still queued up to date, so that it does not name what has cleared."""
        feedback = message("feedback", member, sender=SUPERVISOR, errors=[PREFIX + warning])
        text = plain(post.spoken(SUPERVISOR, protocol.fields(feedback)) or "")
        for queued in deliveries.waiting(self.project, member):
            if queued.tag == key:
                deliveries.table(self.project).update(queued.id, text=text)

    def _overdue(self, notice: Notice) -> bool:
        """Say whether two agents' conflict has outlasted the window. One with the base is the agent's to resolve."""
        if len(notice.parties) == 1 or set(notice.files) <= set(notice.settled):
            return False
        deadline = notice.since + self.settings.window_seconds
        if deadline <= self.now:
            return True
        self.next_look_at = min(self.next_look_at, deadline)
        return False

    def _escalate(self, key: str, notice: Notice) -> Notice:
        """Ask the person about a conflict that has lasted, except in files that the two have divided between them."""
        files = sorted(set(notice.files) - set(notice.settled))
        one, other = notice.parties
        divided = self._divided(one, other, files)
        if divided:
            where = listed(divided, MAX_NAMED)
            for member, peer in _both_ways(notice.parties):
                text = f"shared file, additive with {peer}: you declared separate regions of {where}."
                self._tell(member, _additive(key), f"{text} Whoever lands second keeps both sides.", {})

        contested = [file for file in files if file not in divided]
        to_ask = _unacknowledged(self.project, notice.parties, contested)
        if to_ask:
            where = listed(to_ask, MAX_NAMED)
            lasted = age(self.now - notice.since)
            text = f"in-flight conflict between {one} and {other} in {where} has stood for {lasted}."
            notice = self._ask(notice, f"{text} Who should give way?")
        return notice._replace(settled=sorted({*notice.settled, *files}))

    def _divided(self, one: str, other: str, files: Sequence[str]) -> list[str]:
        """Pick the files in which both have declared regions, and those do not meet."""
        ours = self.claims.get(one, {})
        theirs = self.claims.get(other, {})
        shared = regions.shared(ours, theirs)
        return [file for file in files if file in ours and file in theirs and file not in shared]

    def _tell(self, member: str, key: str, text: str, facts: Facts) -> None:
        feedback = message("feedback", member, sender=SUPERVISOR, errors=[PREFIX + text])
        post.publish(self.project, feedback, wakes=False, tag=key, facts={"tag": TAG, **facts})

    def _ask(self, notice: Notice, text: str) -> Notice:
        seq = post.publish(self.project, message("question", SUPERVISOR, question=PREFIX + text))
        return notice._replace(questions=[*notice.questions, seq])

    @contextmanager
    def _saying(self) -> Iterator[None]:
        """Save messages and the record of them together. One agent's full queue must not silence the rest."""
        try:
            with self.project.db.transaction():
                yield
        except PawError as error:
            logging.warning("a conflict warning was not sent: %s", error)


def _both_ways(pair: Sequence[str]) -> list[tuple[str, str]]:
    one, other = pair
    return [(one, other), (other, one)]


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
