"""Which conversation a launch continues, and whether the first prompt is still owed."""

import os
from collections.abc import Mapping
from typing import NamedTuple

from paw.clis.profile import Profile, filled
from paw.mail import deliveries
from paw.state.model import Agent, Task
from paw.state.project import Project

FIRST = "first"  # tags a first prompt that is queued rather than on the command line
# A launch script deletes itself as it starts, so one that is still there never ran.
FIRST_SCRIPT = "launch-first.sh"


class Opening(NamedTuple):
    args: list[str]
    conversation: str | None
    owed_prompt: bool
    has_history: bool


def opening(project: Project, agent: Agent, task: Task, profile: Profile, env: Mapping[str, str]) -> Opening:
    unsent = (
        not agent.prompted
        or (project.agent_folder(agent.id) / FIRST_SCRIPT).exists()
        or any(delivery.tag == FIRST for delivery in deliveries.waiting(project, agent.id))
    )
    if profile.resume_args and (saved := resumable(agent, profile, env)):
        return Opening(filled(profile.resume_args, SESSION_ID=saved, WORKTREE=agent.path), saved, unsent, True)
    if (reader := profile.transcripts) and not agent.turns:
        # A CLI that was stopped at its trust dialog was given the prompt, but never began on it.
        unsent |= not any(cli == agent.cli and reader.find(past, env) for cli, past in agent.conversations)
    chosen = _uuid() if profile.session_id_args else None
    source = project.agents.get(task.fork_of or "") if unsent else None
    if source and source.cli == agent.cli and profile.fork_args and (copied := resumable(source, profile, env)):
        named = chosen if "{{SESSION_ID}}" in " ".join(profile.fork_args) else None
        values = {"SOURCE_SESSION_ID": copied, "SOURCE_TRANSCRIPT": str(reader and reader.find(copied, env))}
        return Opening(
            filled(profile.fork_args, SESSION_ID=named or "", WORKTREE=agent.path, **values), named, unsent, True
        )
    return Opening(filled(profile.session_id_args, SESSION_ID=chosen or ""), chosen, unsent, False)


def resumable(agent: Agent, profile: Profile, env: Mapping[str, str]) -> str | None:
    """The id of the agent's own conversation, if its CLI has saved one."""
    if not (reader := profile.transcripts):
        return agent.conversation
    found = agent.conversation
    if not agent.hooked and agent.launched_at and hasattr(reader, "latest"):
        found = reader.latest(agent.path, agent.launched_at, env) or found
    return found if found and reader.find(found, env) else None


def noted(agent: Agent, conversation: str | None) -> dict[str, object]:
    """The changes that record an agent's present conversation."""
    pair = [agent.cli, conversation]
    known = not conversation or any(list(past) == pair for past in agent.conversations)
    return {"conversation": conversation, "conversations": [*agent.conversations, *([] if known else [pair])]}


def _uuid() -> str:
    import uuid

    return str(uuid.UUID(bytes=os.urandom(16), version=4))
