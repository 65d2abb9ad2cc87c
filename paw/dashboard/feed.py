"""Keeps a picture of the session current, in a thread of its own, and the broker's window open."""

import fcntl
import os
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from paw.delivery import services
from paw.errors import PawError
from paw.mail import board, log
from paw.ops import dashboard
from paw.panes import live
from paw.panes.live import BROKER, Presence
from paw.state.caller import Caller
from paw.state.model import SUPERVISOR, Agent
from paw.state.project import Project
from paw.status import listing, wording
from paw.status.agents import AgentStatus, Spent
from paw.system.bell import Listener

REST_SECONDS = 0.4  # between two pictures, however often the bell rings
LONGEST_REST_SECONDS = 1.0
PULSE_SECONDS = 3  # between checks for what rings no bell, such as a pane that was killed


class Row(NamedTuple):
    """An agent, a member that only reports to the broker, or a question that is no agent's."""

    key: str
    label: str
    state: str
    remark: str
    since: float
    urgent: bool = False
    cli: str = ""
    status: AgentStatus | None = None
    questions: Mapping[str, board.Question] = {}

    @property
    def agent(self) -> Agent | None:
        return self.status.agent if self.status else None


class Picture(NamedTuple):
    here: Presence
    rows: Sequence[Row]
    messages: Sequence[log.Entry]  # the newest first
    broker: str  # up, down, stopped, or off where the session has none
    wave: Mapping[str, int]


class Feed:
    """`changed` is called after each new picture, and once the session has gone."""

    def __init__(self, project: Project, caller: Caller, bell: Listener, changed: Callable[[], None]) -> None:
        self._caller = caller
        self.project = project
        self._bell = bell
        self._changed = changed
        self.picture: Picture | None = None
        self.trouble = ""
        self.ended = False
        self._types: tuple[str, ...] = ()
        self._read_to = 0  # how far the log has been read
        self._read_types: tuple[str, ...] = ()  # and for which types
        self._messages: list[log.Entry] = []
        self._counted: object = None  # the turns for which the tokens were counted
        self._tokens: dict[str, Spent] = {}
        self._hurry = threading.Event()
        self._broker_watch: threading.Thread | None = None

    def show_only(self, types: Sequence[str]) -> None:
        self._types = tuple(types)
        self._hasten()

    def run(self) -> None:
        rung = True
        while self.project.session:
            started = time.monotonic()
            try:
                self.picture = self._take()
                self.trouble = ""
                self._changed()
                self._tend_broker(self.picture)
                self._count_tokens(self.picture)
            except Exception as error:  # shown, since a picture that silently stood still would mislead
                self.trouble = str(error) or type(error).__name__
                self._changed()
            self._rest(time.monotonic() - started)
            # A change is recorded before it is made, so one more look follows the last ring.
            unsettled = rung or self.trouble or self.project.holder()
            rung = self._bell.wait(REST_SECONDS) if unsettled else self._await_news()
        self.ended = True
        self._changed()

    def _rest(self, worked: float) -> None:
        """Pause, and for longer after a costly picture, so that a flood of messages takes a small share of a core."""
        self._hurry.wait(min(max(REST_SECONDS, 10 * worked), LONGEST_REST_SECONDS))
        self._hurry.clear()

    def _hasten(self) -> None:
        self._hurry.set()
        self._bell.wake()

    def _await_news(self) -> bool:
        while not self._bell.wait(PULSE_SECONDS):
            with suppress(PawError):
                if self.picture and self._outdated(self.picture):
                    return False
        return True

    def _outdated(self, picture: Picture) -> bool:
        here = picture.here
        if picture.broker == "down" or not all(_alive(p.pid) for p in here.parts.values() if not p.dead):
            return True
        if picture.broker == "up" or not any(view.running for view in here.views):
            return False
        # With no broker, an agent's output is the only sign that its state may have changed.
        printed = (pane.activity for pane in here.tmux.panes() if pane.repo == self.project.key)
        return max(printed, default=0) > time.time() - 2 * PULSE_SECONDS

    def _take(self) -> Picture:
        project = self.project
        here, agents = listing.survey(project)
        if live.broker_pid(project):
            broker = "up"
        elif services.wanted(here.session) and here.home:
            broker = "down"
        else:
            broker = "stopped" if here.session.broker else "off"
        return Picture(
            here,
            rows(project, listing.with_tokens(agents, self._tokens)),
            self._latest(),
            broker,
            board.wave(project),
        )

    def _latest(self) -> list[log.Entry]:
        """Return the newest messages of the chosen types, reading only those that are not known yet."""
        db = self.project.db
        most = self.project.config.dashboard.broker_log.max_messages
        types = self._types
        if types != self._read_types:
            self._read_types = types
            self._read_to = 0
            self._messages = []
        if log.head(db) - self._read_to > most:
            self._messages = []
            new = log.latest(db, most, types)
        else:
            new = log.since(db, self._read_to, types, most)
        self._messages = [*reversed(new), *self._messages][:most]
        self._read_to = log.cursor(new, self._read_to)
        return self._messages

    def _tend_broker(self, picture: Picture) -> None:
        if picture.broker == "down" and BROKER not in picture.here.parts:
            dashboard.revive_broker(self.project, self._caller, picture.here)
        if picture.broker == "up" and not (self._broker_watch and self._broker_watch.is_alive()):
            self._broker_watch = threading.Thread(target=self._await_broker_exit, daemon=True)
            self._broker_watch.start()

    def _await_broker_exit(self) -> None:
        """Wait for the broker's lock: one that dies rings no bell, but it lets go of that."""
        with suppress(FileNotFoundError), open(self.project.folder / "broker.lock") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH)
        self._hasten()

    def _count_tokens(self, picture: Picture) -> None:
        """Count the tokens again if a turn has ended since the last count."""
        turns = [(view.agent.id, view.agent.activity.turns, view.running) for view in picture.here.views]
        if turns == self._counted:
            return
        self._counted = turns
        tokens = listing.tokens(self.project)
        if tokens != self._tokens:
            self._tokens = tokens
            self._bell.wake()


def rows(project: Project, agents: Sequence[AgentStatus]) -> list[Row]:
    """Put whatever needs a person first, then the supervisor, the agents and the other members."""
    agent_ids = {status.agent.id for status in agents}
    questions = board.questions(project).items()
    found = [_agent_row(status, questions) for status in agents]
    for key, question in questions.items():
        if question.agent_id not in agent_ids:
            found.append(_review_row(key, question))
    for member, report in board.roster(project).items().items():
        if member not in agent_ids:
            found.append(_member_row(member, report))
    return sorted(found, key=lambda row: (not row.urgent, row.key != SUPERVISOR))


def _agent_row(status: AgentStatus, questions: Mapping[str, board.Question]) -> Row:
    agent = status.agent
    cut_off = status.interruption and status.state in ("idle", "unknown")
    return Row(
        key=agent.id,
        label=agent.label,
        state="cut off" if cut_off else status.state,
        remark=wording.remark(status),
        since=status.state_since,
        urgent=status.needs_person,
        cli=agent.cli,
        status=status,
        questions={key: question for key, question in questions.items() if question.agent_id == agent.id},
    )


def _review_row(key: str, question: board.Question) -> Row:
    return Row(key, question.agent_id, "review", question.text, question.at, urgent=True, questions={key: question})


def _member_row(member: str, report: board.Row) -> Row:
    remark = ": ".join(filter(None, [report.phase, report.message]))
    return Row(member, member, report.status, remark, report.seen_at, cli=report.cli)


def _alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True
