"""Keeps a picture of the session current, in a thread of its own, and the broker's window open."""

import fcntl
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from paw.dashboard import messages
from paw.dashboard.picture import Health, Picture, Repository, rows
from paw.delivery import services
from paw.errors import PawError
from paw.mail import board
from paw.ops import dashboard
from paw.ops.agents import mark_read
from paw.panes import live
from paw.panes.live import BROKER, Presence
from paw.status import listing
from paw.status.agents import AgentStatus, Spent
from paw.status.gate_results import is_alive

SETTLING_SECONDS = 0.4  # from the last ring to the look that follows it
LONGEST_REST_SECONDS = 1.0
PULSE_SECONDS = 3  # between checks for what rings no bell, such as a pane that was killed


class Pace(NamedTuple):
    """How long a feed rests between two pictures, however often the bell rings."""

    least_seconds: float = 0.4
    times_the_work: float = 10


class Feed:
    """`changed` is called after each new picture, and once the session has gone."""

    def __init__(
        self, repository: Repository, changed: Callable[[], None], types: Sequence[str], tends_broker: bool, pace: Pace
    ) -> None:
        self.project, self._caller = repository
        self.picture: Picture | None = None
        self.trouble = ""
        self.ended = False
        self._repository = repository
        self._bell = self.project.db.listen()
        self._changed = changed
        self._types = types
        self._tends_broker = tends_broker
        self._pace = pace
        self._log = messages.Reader(self.project)
        self._health: Health | None = None
        self._counted: object = None  # the turns for which the tokens were counted
        self._tokens: dict[str, Spent] = {}
        self._hurry = threading.Event()
        self._broker_watch: threading.Thread | None = None

    def show_only(self, types: Sequence[str]) -> None:
        self._types = types
        self.hasten()

    def end(self) -> None:
        self.ended = True
        self.hasten()

    def run(self) -> None:
        try:
            with self._bell:
                self._follow()
        finally:
            self.ended = True
            self._changed()

    def _follow(self) -> None:
        rung = True
        while self.project.session and not self.ended:
            started = time.monotonic()
            try:
                self._refresh()
            except Exception as error:  # shown, since a picture that silently stood still would mislead
                self.trouble = str(error) or type(error).__name__
                self._changed()
            self._rest(time.monotonic() - started)
            # A change is recorded before it is made, so one more look follows the last ring.
            unsettled = rung or self.trouble or self.project.holder()
            rung = self._bell.wait(SETTLING_SECONDS) if unsettled else self._await_news()

    def _refresh(self) -> None:
        """Take a new picture, and then do what can wait until that is drawn."""
        here, agents = listing.survey(self.project)
        health = Health(here, self._broker_state(here), board.wave(self.project))
        labels = {}
        for status in agents:
            labels[status.agent.id] = status.agent.label
            labels[status.agent.branch] = status.agent.label
        self._health = health
        self.picture = Picture(
            rows(self._repository, listing.with_tokens(agents, self._tokens)),
            self._log.latest(self._types, labels),
            {self._repository: health},
        )
        self.trouble = ""
        self._changed()
        self._tend_broker(health)
        self._count_tokens(here)
        self._mark_watched(here, agents)

    def _rest(self, worked: float) -> None:
        """Pause, and for longer after a costly picture, so that a flood of messages takes a small share of a core."""
        seconds = max(self._pace.least_seconds, self._pace.times_the_work * worked)
        self._hurry.wait(min(seconds, LONGEST_REST_SECONDS))
        self._hurry.clear()

    def hasten(self) -> None:
        """Take the next picture now."""
        self._hurry.set()
        self._bell.wake()

    def _await_news(self) -> bool:
        while not self._bell.wait(PULSE_SECONDS):
            with suppress(PawError):
                if self._health and self._outdated(self._health):
                    return False
        return True

    def _outdated(self, health: Health) -> bool:
        here = health.here
        if not self.project.root.exists():
            return True
        if health.broker == "down" or not all(is_alive(pane.pid) for pane in here.parts.values() if not pane.dead):
            return True
        if self.picture and any(row.status and row.status.git.gates == "running" for row in self.picture.rows):
            return True  # whoever ran them may have been killed
        if health.broker == "up" or not any(view.running for view in here.views):
            return False
        # With no broker, an agent's output is the only sign that its state may have changed.
        printed = (pane.activity for pane in here.tmux.panes() if pane.repo == self.project.key)
        return max(printed, default=0) > time.time() - 2 * PULSE_SECONDS

    def _broker_state(self, here: Presence) -> str:
        if live.broker_pid(self.project):
            return "up"
        if services.wanted(here.session) and here.home:
            return "down"
        return "stopped" if here.session.broker else "off"

    def _mark_watched(self, here: Presence, agents: Sequence[AgentStatus]) -> None:
        """Take the unread mark off an agent whose pane the person is in."""
        focused = {pane.id for pane in here.parts.values() if pane.focused}
        unread = [status for status in agents if status.reply.unread and status.pane_id in focused]
        if not unread:
            return
        watched = here.tmux.run("list-clients", "-F", "#{pane_id}").out.split()
        for status in unread:
            if status.pane_id in watched:
                mark_read(self.project, self._caller, status.agent, status.reply.text)

    def _tend_broker(self, health: Health) -> None:
        if self._tends_broker and health.broker == "down" and BROKER not in health.here.parts:
            dashboard.revive_broker(self.project, self._caller, health.here)
        if health.broker == "up" and not (self._broker_watch and self._broker_watch.is_alive()):
            self._broker_watch = threading.Thread(target=self._await_broker_exit, daemon=True)
            self._broker_watch.start()

    def _await_broker_exit(self) -> None:
        """Wait for the broker's lock: one that dies rings no bell, but it lets go of that."""
        with suppress(FileNotFoundError), open(self.project.folder / "broker.lock") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH)
        self.hasten()

    def _count_tokens(self, here: Presence) -> None:
        """Count the tokens again if a turn has ended since the last count."""
        turns = [(view.agent.id, view.agent.activity.turns, view.running) for view in here.views]
        if turns == self._counted:
            return
        self._counted = turns
        tokens = listing.tokens(self.project)
        if tokens != self._tokens:
            self._tokens = tokens
            self._bell.wake()
