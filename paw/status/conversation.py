"""Reads what was said in an agent's conversation, from the transcript that its CLI keeps."""

from pathlib import Path
from typing import NamedTuple

from paw.ai_clis import registry, resuming
from paw.ai_clis.transcripts import readers
from paw.ai_clis.transcripts.history import Turn
from paw.delivery import headless
from paw.link.calls import beside_agent
from paw.state.model import Agent
from paw.state.project import Project


class Saved(NamedTuple):
    """A conversation that can be read."""

    agent: Agent
    id: str
    transcripts: readers.Transcripts

    def turns(self) -> list[Turn]:
        return self.transcripts.turns(self.id, self.agent.environment)

    def file(self) -> Path | None:
        return self.transcripts.find(self.id, self.agent.environment)


class Recent(NamedTuple):
    stamp: str  # changes with the conversation
    turns: list[Turn] | None  # without the tools' output; None if the caller has them


def find(project: Project, agent: Agent) -> Saved | None:
    """Find the agent's present conversation, if its CLI has saved one in a format that is known."""
    profile = registry.profile(project.config, agent.cli)
    reader = readers.of(profile)
    if not reader or agent.host:
        return None
    conversation_id = resuming.resumable(agent, profile, agent.environment)
    if not conversation_id:
        return None
    return Saved(agent, conversation_id, reader.transcripts)


@beside_agent
def recent(project: Project, agent: Agent, count: int, known: str) -> Recent | None:
    """Return the last turns of an agent's conversation, if it has one. They are not read again for a `known` stamp."""
    saved = find(project, agent)
    file = saved.file() if saved else None
    if not saved or not file:
        return None
    stamp = f"{agent.uid} {file} {saved.id} {_changed_at(file)} {agent.activity.since}"
    if stamp == known:
        return Recent(stamp, None)
    return Recent(stamp, [turn._replace(output="") for turn in saved.turns()[-count:]])


def _changed_at(transcript: Path) -> int:
    """Return when a transcript last changed. One that is a database changes in its journal first."""
    journal = Path(f"{transcript}-wal")
    return (journal if journal.exists() else transcript).stat().st_mtime_ns


def last_said(project: Project, agent: Agent) -> str:
    """Return the agent's last words, or nothing if they cannot be read."""
    outcome = headless.result(project, agent) if agent.headless else None
    if outcome and outcome.text:
        return outcome.text
    saved = find(project, agent)
    turns = saved.turns() if saved else []
    for turn in reversed(turns):
        if turn.role == "assistant" and turn.text.strip():
            return turn.text
    return ""
