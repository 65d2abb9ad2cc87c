"""Gets queued messages to idle agents, by the safest way that each CLI offers.

A person's words are typed, or go into the CLI's own queue, so that the model gets them as the user's. Other
messages go by the CLI's hooks where they can; see broker/verbs/hook.py.
"""

import logging
import sqlite3
import threading
import time
from collections.abc import Callable
from functools import partial

from paw.agent import conversation
from paw.ai_clis import registry
from paw.ai_clis.profile import Enqueuing, Profile
from paw.delivery import activity, keyboard, spool
from paw.delivery.screens import BLIND_SECONDS, Observer, Sight
from paw.errors import PawError
from paw.mail import deliveries
from paw.mail.deliveries import Delivery, Handing
from paw.panes import live
from paw.panes.live import AgentView, Presence
from paw.state.model import Agent
from paw.state.project import Project
from paw.system import processes
from paw.system.clock import is_recent
from paw.system.tmux import Pane, Tmux

BRISK_SECONDS = 0.3  # between looks at the screens while something is under way
CALM_SECONDS = 3.0  # when all is still
HOOKED_SECONDS = 10.0  # when all is still, and hooks will say if that changes
EAGER_SECONDS = 0.1  # between looks at a CLI that is loading, and whose first prompt is to be typed
ARMING_SECONDS = 2  # that a background hook gets to call in after a turn
LOADING_SECONDS = 30  # that a CLI gets to report its start through a hook
RESTORING_SECONDS = 2  # that a CLI gets to bring back the text which a dialog had covered
MAX_QUEUE_BYTES = 100_000


class Deliverer:
    """`wake_hook` wakes the background hook that waits for an agent's mail, and says whether there is one."""

    def __init__(self, project: Project, wake_hook: Callable[[Agent], bool] | None = None) -> None:
        self.project = project
        self.wake_hook = wake_hook
        self.observer = Observer(project)
        self.has_work = True
        self._next_look = 0.0
        self._seen: object = None
        self._threads: dict[str, threading.Thread] = {}  # by agent id
        self._retried: set[str] = set()  # deliveries that have had their second Enter

    def step(self, changed: bool) -> float:
        """Do what is due, and return the seconds until the next look. `changed` says that the database has."""
        if changed:
            states = [(agent.launch.id, agent.activity.state) for agent in self.project.agents.all() if not agent.host]
            seen = (states, list(deliveries.table(self.project).items()))
            if seen != self._seen:
                self._seen = seen
                self._next_look = 0.0
        if time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + CALM_SECONDS  # also if this look fails
            self._next_look = time.monotonic() + self._round()
        return self._next_look - time.monotonic()

    def _round(self) -> float:
        """Read the screens, begin a delivery to each agent that has one due, and return how long to pause."""
        due = self._agents_with_mail()
        for agent in due.values():
            spool.absorb_hooks(self.project, agent)
        typed_to = [agent_id for agent_id, thread in self._threads.items() if thread.is_alive()]
        presence = self.observer.look(due, typed_to)
        waiting = [view for view in presence.views if view.agent.id in due and view.running]
        self.has_work = bool(waiting) and presence.session.status == "active"
        if self.has_work:
            for view in waiting:
                self._begin(presence, view)
        if any(_about_to_load(view.agent) for view in waiting):
            return EAGER_SECONDS
        if waiting or typed_to or self.observer.restless(presence):
            return BRISK_SECONDS
        if all(view.agent.activity.hooked for view in presence.views if view.pane and view.running):
            return HOOKED_SECONDS
        return CALM_SECONDS

    def _agents_with_mail(self) -> dict[str, Agent]:
        queues: dict[str, list[Delivery]] = {}
        for delivery in deliveries.table(self.project).all():
            queues.setdefault(delivery.agent_id, []).append(delivery)
        agents = [agent for agent in self.project.agents.all() if not agent.host]  # a host delivers its own
        return {agent.id: agent for agent in agents if deliveries.due(agent, queues.get(agent.id, []), "idle")}

    def _begin(self, presence: Presence, view: AgentView) -> None:
        """Deliver in a thread of the agent's own, so that a slow CLI holds up no other."""
        thread = self._threads.get(view.agent.id)
        if not thread or not thread.is_alive():
            thread = threading.Thread(target=self._deliver, args=(presence, view), daemon=True)
            self._threads[view.agent.id] = thread
            thread.start()

    def _left_to_hook(self, profile: Profile, agent: Agent, queued: list[Delivery]) -> bool:
        """Wake the agent's background hook if what is due may go that way. Say whether the hook will take it."""
        if not self.wake_hook or not agent.activity.hooked or not profile.rewakes:
            return False
        if not deliveries.due(agent, queued, "woken"):
            return False
        arming = is_recent(agent.activity.since, ARMING_SECONDS)
        return self.wake_hook(agent) or arming

    def _deliver(self, presence: Presence, view: AgentView) -> None:
        """Hand an idle agent what is due, by hook, by its CLI's queue or by the keyboard."""
        agent = self.project.agents.get(view.agent.id)
        pane = view.pane
        if not agent or not pane or agent.headless or agent.activity.state not in ("idle", "unknown"):
            return
        if agent.launch.id != pane.launch:  # it has been restarted or replaced since its pane was seen
            return
        profile = registry.profile(self.project.config, agent.cli)
        sight = self.observer.sights.get(pane.launch)
        if sight and self._may_be_loading(profile, agent, sight):
            return
        queued = deliveries.waiting(self.project, agent.id)
        if self._left_to_hook(profile, agent, queued):
            return
        # A first prompt or a slash command has to come from the keyboard.
        batch = deliveries.due(agent, queued, "idle")
        may_enqueue = agent.activity.hooked and not any(item.own_turn or item.pasted == pane.launch for item in batch)
        try:
            with deliveries.handing(self.project, agent, "idle") as handing:
                if not handing:
                    return
                if may_enqueue and self._queue(profile, agent, pane, handing):
                    handing.taken()  # its hooks will say when it begins
                elif sight and sight.free and self._type(presence.tmux, agent, pane, profile, sight, handing):
                    self.observer.sights.pop(pane.launch, None)  # so the next message waits for a fresh look
                    with self.project.db.transaction():
                        handing.taken()
                        # Only a hook knows better. Another look at its screen may have come in between.
                        seen = agent if agent.activity.hooked else self.project.fresh(agent)
                        activity.change(self.project, seen, "working")
        except (PawError, OSError, sqlite3.Error) as error:
            logging.warning("a message for %s stays queued: %s", agent.id, error)

    def _may_be_loading(self, profile: Profile, agent: Agent, sight: Sight) -> bool:
        """Gemini shows its input box before it has loaded a conversation, and forgets that if it is typed to then."""
        if not profile.hand_over or profile.prompts_on_resume or sight.hooked or sight.reading.shows != "prompt":
            return False
        if conversation.awaits_first_prompt(self.project, agent):  # its hooks may be off, and there is nothing to load
            return sight.at - sight.since < BLIND_SECONDS
        return is_recent(agent.launch.at, LOADING_SECONDS)

    def _queue(self, profile: Profile, agent: Agent, pane: Pane, handing: Handing) -> bool:
        """Put a message into the CLI's own queue, where it has one. Say whether that worked."""
        if not profile.enqueue or not agent.launch.conversation or self.project.config.sandbox.enabled:
            return False
        if agent.activity.halted:  # Codex holds its queue back after an interruption
            return False
        env = processes.environment_under(pane.pid)  # its CODEX_HOME, not ours
        text = handing.text(MAX_QUEUE_BYTES)
        message = Enqueuing(profile.command, agent.worktree, env, agent.launch.conversation, text)
        return bool(env) and handing.submit(partial(profile.enqueue, message))

    def _type(self, tmux: Tmux, agent: Agent, pane: Pane, profile: Profile, sight: Sight, handing: Handing) -> bool:
        """Take a message one step further at the keyboard, and say whether the CLI now has it."""
        first = handing.batch[0]
        if processes.lends_terminal(pane.pid):
            return False
        if first.pasted != pane.launch:
            return not sight.reading.draft and keyboard.submit(tmux, pane, profile, handing)
        if not sight.reading.draft:
            return _was_sent(agent, profile, sight, handing)
        if first.id in self._retried:
            return False
        self._retried.add(first.id)
        return keyboard.press_enter(tmux, pane, profile, handing)


def _was_sent(agent: Agent, profile: Profile, sight: Sight, handing: Handing) -> bool:
    """Settle a message that has gone from the input line, though no Enter of ours was seen to send it."""
    if sight.at < time.time() - BRISK_SECONDS:
        return False
    # A hook would have reported it as a prompt. Of a CLI that we do not know, nothing more can be learned.
    no_turn_since = agent.activity.turns == handing.batch[0].pasted_turn
    if not agent.activity.hooked and not (profile.look.boxed and no_turn_since):
        return True
    if sight.at - sight.since < RESTORING_SECONDS:
        return False
    # A dialog that comes straight after a first prompt may be the CLI's own, or the prompt's first effect.
    is_first = handing.batch[0].tag == conversation.FIRST
    if is_first and conversation.has_received(agent, profile, handing.text(keyboard.MAX_PASTE_BYTES)):
        return True
    handing.lost()
    return False


def _about_to_load(agent: Agent) -> bool:
    new = not agent.activity.turns and agent.activity.state in ("starting", "idle")
    return new and is_recent(agent.launch.at, LOADING_SECONDS)


def stand_in(project: Project) -> None:
    """Deliver until nothing is left that can be delivered, or a broker takes over."""
    deliverer = Deliverer(project)
    with project.db.listen() as bell:
        while deliverer.has_work and project.session and not live.broker_pid(project):
            pause = deliverer.step(changed=True)
            if pause > 0 and deliverer.has_work:
                bell.wait(min(pause, BRISK_SECONDS))
