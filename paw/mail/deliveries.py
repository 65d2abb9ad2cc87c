"""What agents have yet to be told, and what became of it. Everything that reaches a CLI is queued here.

A delivery goes through these states, and each end is recorded, since an empty queue proves nothing.

    state       how it is stored        next
    queued      Delivery                pasted, sent, dropped; delivered, if a hook or `poll` takes it
    pasted      Delivery.pasted         sent; delivered or dropped, if the person sends or clears it;
                                        queued again, if the CLI is restarted
    sent        Delivery.sent           delivered; pasted again, if Enter had no effect; dropped, if the CLI ends
                                        or its host loses the agent
    delivered   DeliveryOutcome
    dropped     DeliveryOutcome
"""

import os
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from typing import Literal, NamedTuple

from paw.errors import PawError
from paw.mail import log
from paw.state import tables
from paw.state.database import Table
from paw.state.model import SUPERVISOR, Agent
from paw.state.project import Project
from paw.system import checkouts, files
from paw.system.text import one_line, plain

# A leading ! would run a shell command in most CLIs, and a leading / a slash command.
PREFIX = "[git-paw] "
DROPPED = "paw.dropped"  # the type of the message that tells a sender of a loss
FROM_HUB = "hub-"  # on a host, this starts the id of a delivery that the hub has sent
MAX_CHARACTERS = 1 << 20
MAX_QUEUED = 200  # for each agent
MAX_RELAYS = 10  # wake-ups by other agents, before a person has to speak again

# At "idle" the text goes in as the user's: typed, or through the CLI's own queue. The other moments are hooks.
Moment = Literal["idle", "woken", "mid-turn", "turn-end"]
Kind = Literal["opening", "person", "notice", "quiet"]

# At each moment, the first of these groups that has anything queued is handed over, and the rest wait.
# A model is told that a hook's text is not the user's, so no hook carries a person's words. Nor does a hook
# start or prolong a turn while those are waiting for it to end.
_GROUPS: dict[Moment, list[set[Kind]]] = {
    "idle": [{"opening"}, {"person"}, {"notice"}],
    "woken": [{"notice"}],
    "mid-turn": [{"notice"}],
    "turn-end": [{"notice", "quiet"}],
}
_HELD_BACK_BY: dict[Moment, set[Kind]] = {
    "idle": set(),
    "woken": {"opening", "person"},
    "mid-turn": {"opening"},
    "turn-end": {"opening", "person"},
}


class Delivery(NamedTuple):
    id: str
    agent_id: str
    text: str
    sender: str
    at: float
    wakes: bool = True  # otherwise it waits for the end of a turn
    own_turn: bool = False  # a first prompt or its follow-up: sent alone, when idle, and as it is
    from_person: bool = False  # the words of the person, or of the orchestrator that acts for them
    tag: str = ""
    seq: int = 0  # of the message that it relays
    pasted: str = ""  # the launch in whose input box it already stands
    pasted_turn: int = 0  # how many turns its agent had finished then
    sent: bool = False  # recorded just before it is submitted or goes to a host, and taken back if submitting fails

    @property
    def kind(self) -> Kind:
        if self.own_turn:
            return "opening"
        if self.from_person:
            return "person"
        return "notice" if self.wakes else "quiet"


class DeliveryOutcome(NamedTuple):
    state: Literal["delivered", "queued", "dropped"]
    reason: str = ""  # why it was dropped
    at: float = 0.0


class Carried(NamedTuple):
    """The last message that a hook's call took, in case the reply never reached the hook."""

    call_id: str
    text: str  # empty once the hook has reported that its call failed


def table(project: Project) -> Table[Delivery]:
    return project.table(tables.DELIVERIES, Delivery)


def carried(project: Project) -> Table[Carried]:
    """Return the table of what hooks last took, by agent id."""
    return project.table(tables.CARRIED, Carried)


def queue(
    project: Project,
    agent_id: str,
    text: str,
    sender: str = SUPERVISOR,
    *,
    wakes: bool = True,
    own_turn: bool = False,
    from_person: bool = False,
    tag: str = "",
    seq: int = 0,
) -> Delivery:
    """Queue text for an agent's CLI. If it relays the logged message `seq`, `outcome` can say what became of it."""
    if len(text) > MAX_CHARACTERS:
        raise PawError(f"the message is longer than {MAX_CHARACTERS:,} characters; put it in a file and name that")
    delivery = Delivery(
        id=str(seq) if seq else os.urandom(8).hex(),
        agent_id=agent_id,
        text=plain(text.replace("\r\n", "\n")),
        sender=sender,
        at=time.time(),
        wakes=wakes,
        own_turn=own_turn,
        from_person=from_person,
        tag=tag,
        seq=seq,
    )
    with project.db.transaction():
        if len(waiting(project, agent_id)) >= MAX_QUEUED:
            raise PawError(f"{agent_id} already has {MAX_QUEUED} messages queued; look at its pane")
        table(project).put(delivery.id, delivery)
    return delivery


def queue_once(project: Project, delivery: Delivery) -> None:
    """Queue a delivery of the hub's, unless it has come before."""
    if not table(project).get(delivery.id) and not outcomes(project).get(delivery.id):
        table(project).put(delivery.id, delivery)


def keep_only(project: Project, open_ids: Collection[str]) -> None:
    """Forget the hub's deliveries that it has settled or taken back. Until then each outcome is kept, however old."""
    for stored in (table(project), outcomes(project)):
        for key in stored.items():
            if key.startswith(FROM_HUB) and key not in open_ids:
                stored.delete(key)


def waiting(project: Project, agent_id: str) -> list[Delivery]:
    return [delivery for delivery in table(project).all() if delivery.agent_id == agent_id]


def outcome(project: Project, seq: int) -> DeliveryOutcome:
    """Say what became of the delivery of a logged message."""
    # The queue is read first: a delivery leaves it in the transaction that records its outcome.
    if table(project).get(str(seq)):
        return DeliveryOutcome("queued")
    return outcomes(project).get(str(seq)) or DeliveryOutcome("dropped", "the session was purged")


def expire_outcomes(project: Project, before: float) -> None:
    with project.db.transaction():
        for key, old in outcomes(project).items().items():
            if old.at < before and not key.startswith(FROM_HUB):
                outcomes(project).delete(key)


def withdraw(project: Project, agent_id: str, tag: str | None = None) -> None:
    """Take back an agent's deliveries that have this tag. With no tag, drop all of them, since it is being removed."""
    for delivery in waiting(project, agent_id):
        if tag is None:
            drop(project, delivery, "the agent was removed")
        elif tag == delivery.tag:
            settle(project, delivery, DeliveryOutcome("dropped", "it was taken back"))


def drop_sent(project: Project, agent_id: str, launch: str | None) -> None:
    """Drop what was sent and never seen to arrive, unless the input box of this launch can still show which it is."""
    for delivery in waiting(project, agent_id):
        if delivery.sent and delivery.pasted != launch:
            drop(project, delivery, "its arrival was never confirmed, and it is not sent twice")


def read_already(project: Project, agent_id: str, seqs: Collection[int]) -> None:
    """Count as delivered the messages that an agent has fetched itself. A person's still go in as the user's."""
    for delivery in waiting(project, agent_id):
        if delivery.seq in seqs and not delivery.pasted and not delivery.from_person:
            settle(project, delivery, DeliveryOutcome("delivered"))


def heard_prompt(project: Project, agent: Agent, prompt: str) -> None:
    """Count as delivered what was typed, now that the CLI's hook reports it as a prompt."""
    queued = waiting(project, agent.id)
    pasted = [delivery for delivery in queued if delivery.pasted == agent.launch.id]
    if pasted and (pasted[0].own_turn or PREFIX.strip() in prompt):
        Handing(project, agent, pasted).taken()
        return
    # A first prompt that was given up as lost may have come back to the input box.
    returned = [delivery for delivery in queued if delivery.own_turn and delivery.text.strip() == prompt.strip()]
    if returned:
        Handing(project, agent, returned[:1]).taken()


def call_failed(project: Project, agent_id: str, call_id: str) -> None:
    """Queue again what a hook's call took, or keep the call from taking anything if it has yet to be served."""
    with project.db.transaction():
        last = carried(project).get(agent_id)
        if last and last.call_id == call_id and last.text:
            queue(project, agent_id, last.text.removeprefix(PREFIX))
        carried(project).put(agent_id, Carried(call_id, ""))


def due(agent: Agent, queued: list[Delivery], moment: Moment) -> list[Delivery]:
    """Choose those that may be handed over now, as one message."""
    pasted = [delivery for delivery in queued if delivery.pasted == agent.launch.id]
    if pasted:
        return pasted if moment == "idle" else []
    if any(delivery.kind in _HELD_BACK_BY[moment] for delivery in queued):
        return []
    if agent.activity.relays >= MAX_RELAYS and not _ends_relays(queued):
        queued = [delivery for delivery in queued if delivery.sender == SUPERVISOR]
    for kinds in _GROUPS[moment]:
        batch = [delivery for delivery in queued if delivery.kind in kinds]
        if batch and batch[0].own_turn:
            return batch[:1]
        if batch and (agent.activity.hooked or moment != "idle"):
            return batch
    if moment == "idle" and not agent.activity.hooked:
        return _due_without_hooks(agent, queued)
    return []


def _due_without_hooks(agent: Agent, queued: list[Delivery]) -> list[Delivery]:
    """Choose all or none. Such a CLI has only the keyboard, and its idleness stands for the end of its turn."""
    if any(delivery.wakes for delivery in queued):
        return queued
    turn_over = agent.activity.turns and agent.activity.state == "idle"
    if turn_over and any(delivery.at < agent.activity.since for delivery in queued):
        return queued
    return []


class Handing:
    """A message on its way. Call `taken` once the CLI has it; otherwise it stays queued."""

    def __init__(self, project: Project, agent: Agent, batch: list[Delivery]) -> None:
        self._project = project
        self._agent = agent
        self.batch = batch

    def text(self, limit: int) -> str:
        """Return the message, or a pointer to a file that holds it where the channel would cut it short."""
        parts = [item.text if item.own_turn else PREFIX + item.text for item in self.batch]
        return fitted(self._agent, "\n\n".join(parts), limit, self.batch[0].id)

    def pasted(self, launch: str) -> None:
        """Record that the text now stands in the input box of this launch."""
        self._update(pasted=launch, pasted_turn=self._agent.activity.turns)

    def is_queued(self) -> bool:
        """Say whether the message is still unsettled. A hook settles it when it reports the prompt."""
        return table(self._project).get(self.batch[0].id) is not None

    def lost(self) -> None:
        """Record that the text has gone from the input box without starting a turn.

        A CLI may wipe its box as it loads, so a first prompt is typed again. Later it is the person who clears it.
        """
        if self.batch[0].own_turn and not self._agent.activity.turns:
            self._update(pasted="", sent=False)
            return
        for delivery in self.batch:
            drop(self._project, delivery, "it was cleared from the CLI's input line")

    def _update(self, **changes: object) -> None:
        with self._project.db.transaction():
            for delivery in self.batch:
                table(self._project).update(delivery.id, **changes)

    def submit(self, step: Callable[[], bool], launch: str = "") -> bool:
        """Take the last step, so that a crash or a full disk after it cannot lead to a repeat.

        `launch` is given where the text stands in its input box.
        """
        self._update(pasted=launch, sent=True)
        done = False
        try:
            done = step()
            return done
        finally:
            if not done:
                self._update(sent=False)

    def taken(self) -> None:
        """Record that the CLI has the message."""
        relays = self._agent.activity.relays
        if _ends_relays(self.batch):
            relays = 0
        elif any(delivery.sender != SUPERVISOR for delivery in self.batch):
            relays += 1
        with self._project.db.transaction():
            for delivery in self.batch:
                settle(self._project, delivery, DeliveryOutcome("delivered"))
            self._project.agents.update_activity(self._agent.id, relays=relays)


@contextmanager
def handing(project: Project, agent: Agent, moment: Moment) -> Iterator[Handing | None]:
    """Yield what is due for an agent, or None. Only one process or thread hands over to it at a time."""
    with ExitStack() as stack:
        batch = due(agent, waiting(project, agent.id), moment)
        try:
            if batch:
                stack.enter_context(files.locked(project.agent_folder(agent.id) / "delivery.lock", 0))
                drop_sent(project, agent.id, agent.launch.id)
                batch = due(agent, waiting(project, agent.id), moment)
        except files.Busy:
            batch = []
        yield Handing(project, agent, batch) if batch else None


def fitted(agent: Agent, text: str, limit: int, name: str) -> str:
    """Return the text if it fits in `limit` bytes. Otherwise put it in a file, and return a pointer to that."""
    if len(text.encode(errors="replace")) <= limit:
        return text
    place = f".git-paw/messages/{name}.md"
    checkouts.write(agent.worktree, place, text.encode(errors="replace"), 0o600)
    return f"{PREFIX}Your next instructions are too long to send here. Read all of {place} and follow them."


def outcomes(project: Project) -> Table[DeliveryOutcome]:
    return project.table(tables.DELIVERIES_OUTCOMES, DeliveryOutcome)


def settle(project: Project, delivery: Delivery, ending: DeliveryOutcome) -> None:
    """Take a delivery out of the queue and record why. Nothing else takes one out."""
    with project.db.transaction():
        table(project).delete(delivery.id)
        outcomes(project).put(delivery.id, ending._replace(at=time.time()))


def drop(project: Project, delivery: Delivery, reason: str) -> None:
    """Give a delivery up, and say so in the inbox of whoever wrote it."""
    has_author = delivery.from_person or delivery.sender not in (SUPERVISOR, delivery.agent_id)
    with project.db.transaction():
        settle(project, delivery, DeliveryOutcome("dropped", reason))
        if has_author:
            text = f"A message for {delivery.agent_id} was dropped, since {reason}: {one_line(delivery.text, 500)}"
            payload = {"seq": delivery.seq, "reason": reason, "text": text}
            envelope = {"type": DROPPED, "agent_id": delivery.agent_id, "payload": payload}
            log.append(project.db, envelope, "git-paw", delivery.sender)


def _ends_relays(batch: list[Delivery]) -> bool:
    """Say whether something here wakes the agent on the supervisor's account, and not on another agent's."""
    return any(delivery.sender == SUPERVISOR and delivery.wakes for delivery in batch)
