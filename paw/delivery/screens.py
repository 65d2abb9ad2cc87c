"""Reads agents' screens: for CLIs without hooks, and where hooks stay silent (Esc, errors, trust dialogs)."""

import os
import re
import time
from collections.abc import Collection, Sequence
from typing import NamedTuple

from paw.agent import conversation
from paw.ai_clis import failures, registry, screen
from paw.ai_clis.profile import Look
from paw.ai_clis.screen import Reading, Screen
from paw.delivery import activity
from paw.panes import live
from paw.panes.live import AgentView, Presence
from paw.state.model import ActivityState, Agent, Failure
from paw.state.project import Project
from paw.system.clock import is_recent
from paw.system.tmux import Pane, Tmux, script

STILL_SECONDS = 0.6  # every CLI animates faster than this while it works
BLIND_SECONDS = 3  # of stillness, where the system cannot say whether a program is reading its terminal
UNMARKED_SECONDS = 10  # of stillness, where the person's settings hide the sign that a CLI has loaded
_FACTS = "#{pane_id} #{cursor_x} #{cursor_y} #{pane_in_mode} #{pane_title}"


class Sight(NamedTuple):
    screen: Screen
    in_mode: bool  # copy mode, say: the person is using the pane
    since: float = 0.0  # when it last changed
    at: float = 0.0
    reading: Reading = Reading("nothing")
    settled: bool = False  # still, and waiting for input
    hooked: bool = False  # its hooks had reported by then
    failure: Failure | None = None  # the error with which its conversation ends

    @property
    def free(self) -> bool:
        """Whether text may be typed."""
        return self.settled and self.reading.shows in ("prompt", "nothing") and not self.in_mode


class Observer:
    """Remembers each screen, to tell a still one from a moving one."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.sights: dict[str, Sight] = {}  # by launch

    def look(self, wanted: Collection[str] = (), typed_to: Collection[str] = ()) -> Presence:
        """Correct the agents' states. `wanted` are agents whose screens must be read even if nothing has changed.

        Those of `typed_to` are not read: half-way through a delivery they show our text, which may look like a dialog.
        """
        presence = live.look(self.project)
        running = {view.pane.launch for view in presence.views if view.pane}
        self.sights = {launch: sight for launch, sight in self.sights.items() if launch in running}
        views = [view for view in presence.views if view.running and view.agent.id not in typed_to]
        views = [view for view in views if self._needs_look(view, wanted)]
        captured = capture(presence.tmux, [view.pane for view in views if view.pane])
        for view in views:
            if not view.pane or view.pane.id not in captured:
                continue
            sight = captured[view.pane.id]
            if view.agent.headless:  # its runner says what it is doing, and its pane has no input line
                self.sights[view.pane.launch] = sight._replace(settled=view.agent.activity.state == "idle")
            else:
                self._judge(view.agent, view.pane, sight)
        return presence

    def restless(self, presence: Presence) -> bool:
        """Whether something may change soon that no hook will report."""
        for view in presence.views:
            if view.running and view.pane and not view.agent.headless:
                sight = self.sights.get(view.pane.launch)
                moving = sight and any(is_recent(at, BLIND_SECONDS) for at in (sight.since, view.agent.activity.since))
                if moving or view.agent.activity.state in ("starting", "working", "waiting"):
                    return True
        return False

    def _needs_look(self, view: AgentView, wanted: Collection[str]) -> bool:
        agent, pane = view.agent, view.pane
        if not pane:
            return False
        if agent.headless:
            return agent.id in wanted
        if agent.id in wanted or agent.activity.state in ("starting", "working", "waiting"):
            return True
        last = self.sights.get(pane.launch)
        # tmux gives the time of the last output in whole seconds.
        return not last or not last.settled or pane.activity + 1 >= last.at or last.at > time.time()

    def _judge(self, agent: Agent, pane: Pane, sight: Sight) -> None:
        now, last = time.time(), self.sights.get(pane.launch)
        unchanged = last and last.screen == sight.screen
        since = min(now, last.since if last and unchanged else pane.activity + 1)
        if agent.activity.hooked and last and not last.hooked:
            # Gemini CLI reports its start just before it loads a conversation, so stillness counts from here.
            unchanged = False
            since = now
        if last and unchanged and last.settled:
            sight = last._replace(in_mode=sight.in_mode, at=now)
        else:
            look = registry.profile(self.project.config, agent.cli).look
            reading = screen.read(sight.screen, look, still=now - since >= STILL_SECONDS)
            settled = _settled(agent, pane, look, reading, now - since)
            if reading.shows == "prompt" and agent.activity.state != "working":
                settled = self._has_loaded(agent, look, sight.screen, now - since, settled)
            failure = failures.on_screen(sight.screen.lines, look) if settled else None
            sight = sight._replace(since=since, at=now, reading=reading, settled=settled, failure=failure)
            sight = sight._replace(hooked=agent.activity.hooked)
        self.sights[pane.launch] = sight
        state = _verdict(agent, sight)
        if state in ("idle", "unknown") and sight.failure and not agent.activity.interrupted:
            activity.interrupt(self.project, agent, state, sight.failure)
        elif state and state != agent.activity.state:
            activity.change(self.project, agent, state, sight.reading.question)

    def _has_loaded(self, agent: Agent, look: Look, seen: Screen, still_for: float, settled: bool) -> bool:
        """Correct the verdict of stillness by what a starting CLI shows of its own progress.

        Its input box may come before a trust dialog, which an Enter would answer. Once it has loaded, a first
        prompt need not wait for stillness.
        """
        if look.loaded and not agent.activity.hooked:
            if not any(re.search(look.loaded, line) for line in seen.tail[-2:]):
                return settled if agent.activity.state == "idle" else still_for >= UNMARKED_SECONDS
        elif not agent.activity.hooked:
            return settled
        return settled or conversation.awaits_first_prompt(self.project, agent)


def capture(tmux: Tmux, panes: Sequence[Pane]) -> dict[str, Sight]:
    """By pane id, in one call. A pane that has just closed is left out."""
    if not panes:
        return {}
    mark = os.urandom(8).hex()
    lines = [
        script(["display-message", "-p", "-t", pane.id, mark + _FACTS], ["capture-pane", "-p", "-e", "-t", pane.id])
        for pane in panes
    ]
    sights = {}
    for part in tmux.attempt("\n".join(lines)).out.split(mark)[1:]:
        facts, *rows = part.removesuffix("\n").split("\n")
        if rows:
            pane_id, column, row, in_mode, title = facts.split(" ", 4)
            sights[pane_id] = Sight(Screen(rows, (int(column), int(row)), title), in_mode != "0")
    return sights


def _settled(agent: Agent, pane: Pane, look: Look, reading: Reading, still_for: float) -> bool:
    if still_for < STILL_SECONDS:
        return False
    from paw.system import processes

    if look.footer_lines:  # a CLI that we know is ready when we see its input box, unless a plain script has its name
        return reading.shows != "nothing" or processes.reads_lines(pane.pid, pane.tty)
    if reading.marked:
        return True
    patience = int(os.environ.get("GIT_PAW_READINESS_TIMEOUT_MS", 30_000)) / 1000
    if look.needs_marker and agent.activity.state in ("starting", "waiting") and still_for < patience:
        return False
    reads = processes.reads_terminal(pane.pid, pane.tty)
    return still_for >= BLIND_SECONDS if reads is None else reads


def _verdict(agent: Agent, sight: Sight) -> ActivityState | None:
    """Return the state that a screen stands for, or None to leave the agent as it is.

    screen              state before            state after
    a dialog            any                     waiting
    busy                any                     working
    moving              waiting, and no hooks   unknown; starting, before its first turn
    moving              starting for a minute   unknown
    still, a prompt     any                     idle
    still, no prompt    any                     unknown
    """
    shows = sight.reading.shows
    if is_recent(agent.activity.since, STILL_SECONDS) and agent.activity.state != "starting":
        return None  # the screen lags behind the hook
    if shows == "dialog":
        return "waiting"
    if shows == "busy":
        return "working"
    if not sight.settled:
        return _while_moving(agent)
    if agent.activity.hooked and agent.activity.state == "waiting" and sight.reading.draft:
        return None  # Claude Code hides its dialog while there is a draft
    return "idle" if shows == "prompt" else "unknown"


def _while_moving(agent: Agent) -> ActivityState | None:
    if agent.activity.state == "waiting" and not agent.activity.hooked:
        return "unknown" if agent.activity.turns else "starting"
    if agent.activity.state == "starting" and not is_recent(agent.launch.at, 60):
        return "unknown"
    return None
