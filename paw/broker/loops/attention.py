"""Marks the agents that need a person, and tells the person once about each need."""

import logging
import time
from typing import NamedTuple

from paw.ai_clis import registry
from paw.errors import PawError
from paw.link import records
from paw.mail import board
from paw.panes import live, waiting_marks
from paw.panes.live import Presence
from paw.state import tables
from paw.state.model import Agent
from paw.state.project import Project
from paw.status import interruptions
from paw.status.agents import is_mail_held

CHECK_SECONDS = 2  # while something is marked: tiling moves panes, and a CLI rewrites its title
GRACE_SECONDS = 1  # a dialog that is answered at once is no news
RETRY_SECONDS = 60  # for a need that quiet hours or the hourly limit held back
ABSENCE_SECONDS = 120  # a link that is back by then is no news


class Need(NamedTuple):
    agent_id: str
    kind: str  # dialog, question, interrupted, held, exited or unreachable
    text: str
    since: float = 0.0


def run(project: Project) -> None:
    attention = Attention(project)
    with project.db.listen() as bell:
        while True:
            bell.wait(attention.step(), gather=0.25)


class Attention:
    def __init__(self, project: Project) -> None:
        self.project = project
        self._told = project.table(tables.TOLD, Need)  # in the database, so that a new broker repeats nothing
        self._seen: object = None
        self._check_at: float | None = None
        self._retry_at = 0.0
        self._lost_at: dict[str, float] = {}  # by host, on a clock that stands still while this machine sleeps

    def step(self) -> float | None:
        """Mark and announce what has changed. Return the seconds until the next step is due, if one is."""
        agents = self.project.agents.all()
        needs = _recorded(self.project, agents) | self._absences(agents)
        seen: list[object] = list(needs)
        if self.project.config.notifications.on_stopped:
            # An exit shows only in the pane, but its hook touches the agent's time.
            seen += [(agent.launch.id, agent.activity.since) for agent in agents]
            seen += [one.exit_code for one in records.hosted(self.project).all()]

        is_due = self._check_at is not None and time.monotonic() >= self._check_at
        if is_due or seen != self._seen:
            self._check_at = self._check(needs)
            self._seen = seen
        now = time.monotonic()
        times = [lost_at + ABSENCE_SECONDS for lost_at in self._lost_at.values() if lost_at + ABSENCE_SECONDS > now]
        if self._check_at is not None:
            times.append(self._check_at)
        return min(times) - now if times else None

    def _absences(self, agents: list[Agent]) -> dict[str, Need]:
        """List a need for each host that has long been out of reach, with agents whose work was not finished."""
        at_work = records.by_host(agent for agent in agents if _is_at_work(agent))
        troubles = records.troubles(self.project, at_work) if at_work else {}
        now = time.monotonic()
        self._lost_at = {host: self._lost_at.get(host, now) for host in troubles}
        needs = {}
        for host, trouble in troubles.items():
            key = f"unreachable {host}"
            if now - self._lost_at[host] < ABSENCE_SECONDS and not self._told.get(key):
                continue
            first, *others = at_work[host]
            subject = f"and {len(others)} more are" if others else "is"
            needs[key] = Need(first.id, "unreachable", f"{subject} on {host}, which is out of reach: {trouble}")
        return needs

    def _check(self, needs: dict[str, Need]) -> float | None:
        """Look at the panes, mark and announce, and return when to look again."""
        here = live.look(self.project)
        needs = _confirmed(self.project, here, needs)
        marked = self._mark(here, needs)
        untold = self._announce(here, needs)
        now = time.monotonic()
        if untold and now >= self._retry_at:
            return now + GRACE_SECONDS / 2
        if untold or marked:
            return now + CHECK_SECONDS
        return None

    def _mark(self, here: Presence, needs: dict[str, Need]) -> bool:
        """Mark the panes of the agents in need, and say whether there are any. The pane for a host may open later."""
        wanting = {need.agent_id for need in needs.values() if need.kind not in ("exited", "unreachable")}
        panes = {}
        for view in here.views:
            if view.pane and view.agent.id in wanting:
                look = registry.look(self.project.config, view.agent)
                panes[view.pane.id] = not look.busy_title
            hosts_pane = here.parts.get(f"{live.HOST}{view.agent.host}")
            if hosts_pane and view.agent.id in wanting:
                panes[hosts_pane.id] = False
        waiting_marks.show(here.tmux, self.project.key, panes)
        return bool(panes) or any(view.hosted and view.agent.id in wanting for view in here.views)

    def _announce(self, here: Presence, needs: dict[str, Need]) -> bool:
        """Send what came up together as one notification, and say whether any need is still untold."""
        told = self._told.items()
        for key in told.keys() - needs.keys():
            self._told.delete(key)
        muted = () if self.project.config.notifications.on_approval else ("dialog", "question")
        untold = {key: need for key, need in needs.items() if key not in told and need.kind not in muted}
        due = {key: need for key, need in untold.items() if abs(time.time() - need.since) >= GRACE_SECONDS}
        if not due or time.monotonic() < self._retry_at:
            return bool(untold)

        if not self._notify(here, list(due.values())):
            self._retry_at = time.monotonic() + RETRY_SECONDS
            return True
        with self.project.db.transaction():
            for key, need in due.items():
                self._told.put(key, need)
        return len(due) < len(untold)

    def _notify(self, here: Presence, needs: list[Need]) -> bool:
        """Send a notification. Return False if it is worth trying again later."""
        from paw.status import notify

        labels = {view.agent.id: view.agent.label for view in here.views}
        message = "; ".join(f"{labels[need.agent_id]} {need.text}" for need in needs)
        kinds = {need.kind for need in needs}
        has_one_cause = kinds in ({"exited"}, {"interrupted"}, {"unreachable"})
        env = {
            "GIT_PAW_NOTIFY_AGENT": " ".join(dict.fromkeys(need.agent_id for need in needs)),
            "GIT_PAW_NOTIFY_STATUS": needs[0].kind if has_one_cause else "waiting",
        }
        try:
            outcome = notify.send(self.project, message, f"git-paw: {self.project.name}", env=env)
        except PawError as error:
            logging.warning("a notification failed: %s", error)
            return True
        return outcome.reason not in (notify.QUIET, notify.LIMITED)


def _is_at_work(agent: Agent) -> bool:
    return agent.phase == "ready" and not agent.work.done_tip and not agent.work.landed


def _recorded(project: Project, agents: list[Agent]) -> dict[str, Need]:
    """List the needs that the database knows, each by a key that stays the same for as long as it lasts."""
    needs = {}
    for agent in agents:
        activity = agent.activity
        if activity.state == "waiting" and agent.launch.id:
            text = "is waiting for you"
            if activity.waiting_for:
                text += f": {activity.waiting_for}"
            needs[f"dialog {agent.launch.id}"] = Need(agent.id, "dialog", text, activity.since)
        if activity.interrupted and not agent.work.landed and agent.phase == "ready":
            cause = interruptions.described(activity.interrupted, activity.interruption_detail)
            needs[f"interrupted {agent.uid} {activity.turns}"] = Need(agent.id, "interrupted", f"was {cause}")

    ids = {agent.id for agent in agents}
    for question in board.questions(project).all():
        if question.agent_id in ids:
            needs[f"question {question.seq}"] = Need(question.agent_id, "question", f"asks: {question.text[:500]}")

    for agent_id in sorted(agent.id for agent in agents if is_mail_held(project, agent)):
        text = "has been woken by other agents too often; its mail is held until you tell it something"
        needs[f"held {agent_id}"] = Need(agent_id, "held", text)
    return needs


def _confirmed(project: Project, here: Presence, needs: dict[str, Need]) -> dict[str, Need]:
    """Leave out the dialogs of CLIs that have gone, and add the exits if those are wanted."""
    states = {view.agent.id: view.state for view in here.views}
    found = {}
    for key, need in needs.items():
        state = states.get(need.agent_id)
        if state in ("waiting", live.UNREACHABLE) or (state and need.kind != "dialog"):
            found[key] = need
    if not project.config.notifications.on_stopped:
        return found
    for view in here.views:
        pane = view.pane
        if pane and pane.exit and view.agent.phase == "ready":
            found[f"exited {pane.launch}"] = Need(view.agent.id, "exited", f"exited with status {pane.exit}")
        elif view.hosted and view.exit_code is not None and view.agent.phase == "ready":
            text = f"exited with status {view.exit_code}"
            found[f"exited {view.agent.launch.id}"] = Need(view.agent.id, "exited", text)
    return found
