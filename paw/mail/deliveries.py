"""What agents have yet to be told. An entry leaves the queue only once a CLI has taken it."""

import os
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from typing import Literal, NamedTuple

from paw.errors import PawError
from paw.state.database import Table
from paw.state.model import SUPERVISOR, Agent
from paw.state.project import Project
from paw.system import files
from paw.system.text import plain

# A leading ! would run a shell command in most CLIs, and a leading / a slash command.
PREFIX = "[git-paw] "
MAX_CHARACTERS = 1 << 20
MAX_QUEUED = 200  # for each agent
MAX_RELAYS = 10  # wake-ups by other agents, before a person has to speak again
Moment = Literal["idle", "woken", "mid-turn", "turn-end"]  # only "idle" has the keyboard


class Delivery(NamedTuple):
    id: str
    agent_id: str
    text: str
    sender: str
    at: float
    wakes: bool = True  # otherwise it waits for the end of a turn
    own_turn: bool = False  # a first prompt or its follow-up: sent alone, when idle, and as it is
    tag: str = ""
    seq: int = 0  # of the message that it relays
    pasted: str = ""  # the launch in whose input box it already stands
    sent: bool = False  # recorded just before the step that submits it, and taken back if that step fails


class Carried(NamedTuple):
    """The last message that a hook's call took, in case the reply never reached the hook."""

    call_id: str
    text: str  # empty once the hook has reported that its call failed


def carried(project: Project) -> Table[Carried]:
    """By agent id."""
    return project.table("carried", Carried)


def call_failed(project: Project, agent_id: str, call_id: str) -> None:
    """Queue again what that call took, or keep it from taking anything if it has yet to be served."""
    with project.db.transaction():
        if (last := carried(project).get(agent_id)) and last.call_id == call_id and last.text:
            queue(project, agent_id, last.text.removeprefix(PREFIX))
        carried(project).put(agent_id, Carried(call_id, ""))


def table(project: Project) -> Table[Delivery]:
    return project.table("deliveries", Delivery)


def queue(
    project: Project,
    agent_id: str,
    text: str,
    sender: str = SUPERVISOR,
    *,
    wakes: bool = True,
    own_turn: bool = False,
    tag: str = "",
    seq: int = 0,
) -> Delivery:
    if len(text) > MAX_CHARACTERS:
        raise PawError(f"the message is longer than {MAX_CHARACTERS:,} characters; put it in a file and name that")
    text = plain(text.replace("\r\n", "\n"))
    delivery = Delivery(os.urandom(8).hex(), agent_id, text, sender, time.time(), wakes, own_turn, tag, seq)
    with project.db.transaction():
        if len(waiting(project, agent_id)) >= MAX_QUEUED:
            raise PawError(f"{agent_id} already has {MAX_QUEUED} messages queued; look at its pane")
        table(project).put(delivery.id, delivery)
    return delivery


def waiting(project: Project, agent_id: str) -> list[Delivery]:
    return [delivery for delivery in table(project).all() if delivery.agent_id == agent_id]


def withdraw(project: Project, agent_id: str, tag: str | None = None) -> None:
    """Take back an agent's deliveries that have this tag, or all of them."""
    for delivery in waiting(project, agent_id):
        if tag in (None, delivery.tag):
            table(project).delete(delivery.id)


def drop_sent(project: Project, agent_id: str, launch: str | None) -> None:
    """Forget what was sent and never recorded as taken. The input box of this launch can still show which it is."""
    for delivery in waiting(project, agent_id):
        if delivery.sent and delivery.pasted != launch:
            table(project).delete(delivery.id)


def read_already(project: Project, agent_id: str, seqs: Collection[int]) -> None:
    """An agent that has fetched these messages itself need not be told them as well."""
    for delivery in waiting(project, agent_id):
        if delivery.seq in seqs and not delivery.pasted:
            table(project).delete(delivery.id)


def due(agent: Agent, queued: list[Delivery], moment: Moment) -> list[Delivery]:
    """Those that may be handed over now, as one message."""
    if pasted := [delivery for delivery in queued if delivery.pasted == agent.launch]:
        return pasted if moment == "idle" else []
    if alone := [delivery for delivery in queued if delivery.own_turn]:
        return alone[:1] if moment == "idle" else []
    if agent.relays >= MAX_RELAYS and not _from_person(queued):
        queued = [delivery for delivery in queued if delivery.sender == SUPERVISOR]
    # A CLI without hooks cannot be caught as its turn ends, so for it that moment is the idleness that follows.
    turn_over = not agent.hooked and agent.turns and agent.activity == "idle"
    reasons = (delivery.wakes or (turn_over and delivery.at < agent.activity_at) for delivery in queued)
    if moment == "turn-end" or (moment == "idle" and not agent.hooked and any(reasons)):
        return queued
    return [delivery for delivery in queued if delivery.wakes]


class Handing:
    """A message on its way. Call `taken` once the CLI has it; otherwise it stays queued."""

    def __init__(self, project: Project, agent: Agent, batch: list[Delivery]) -> None:
        self._project, self._agent, self.batch = project, agent, batch

    def text(self, limit: int) -> str:
        """The message, or a pointer to a file that holds it where the channel would cut it short."""
        text = "\n\n".join(item.text if item.own_turn else PREFIX + item.text for item in self.batch)
        return fitted(self._agent, text, limit, self.batch[0].id)

    def pasted(self, launch: str, sent: bool = False) -> None:
        with self._project.db.transaction():
            for delivery in self.batch:
                table(self._project).update(delivery.id, pasted=launch, sent=sent)

    def submit(self, step: Callable[[], bool], launch: str = "") -> bool:
        """Take the last step, so that a crash or a full disk after it cannot lead to a repeat.

        `launch` is given where the text stands in its input box.
        """
        self.pasted(launch, sent=True)
        done = False
        try:
            return (done := step())
        finally:
            if not done:
                self.pasted(launch)

    def taken(self) -> None:
        relayed = any(delivery.sender != SUPERVISOR for delivery in self.batch)
        with self._project.db.transaction():
            for delivery in self.batch:
                table(self._project).delete(delivery.id)
            relays = 0 if _from_person(self.batch) else self._agent.relays + relayed
            self._project.agents.update(self._agent.id, relays=relays)


@contextmanager
def handing(project: Project, agent: Agent, moment: Moment) -> Iterator[Handing | None]:
    """What is due for an agent, or None. Only one process or thread hands over to it at a time."""
    with ExitStack() as stack:
        batch = due(agent, waiting(project, agent.id), moment)
        try:
            if batch:
                stack.enter_context(files.locked(project.agent_folder(agent.id) / "delivery.lock", 0))
                drop_sent(project, agent.id, agent.launch)
                batch = due(agent, waiting(project, agent.id), moment)
        except files.Busy:
            batch = []
        yield Handing(project, agent, batch) if batch else None


def fitted(agent: Agent, text: str, limit: int, name: str) -> str:
    if len(text.encode(errors="replace")) <= limit:
        return text
    place = f".git-paw/messages/{name}.md"
    files.write(files.inside(agent.worktree, place), text.encode(errors="replace"))
    return f"{PREFIX}Your next instructions are too long to send here. Read all of {place} and follow them."


def _from_person(batch: list[Delivery]) -> bool:
    return any(delivery.sender == SUPERVISOR and delivery.wakes for delivery in batch)
