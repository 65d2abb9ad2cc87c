"""Which conversation a launch continues, and whether the first prompt is still owed."""

import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from paw.ai_clis import resuming
from paw.ai_clis.home import Tenant
from paw.ai_clis.profile import Profile, filled
from paw.mail import deliveries
from paw.state.model import Agent
from paw.state.project import Project

FIRST = "first"  # tags a first prompt that is queued rather than on the command line
# A launch script deletes itself as it starts, so one that is still there never ran.
FIRST_SCRIPT = "launch-first.sh"


class Opening(NamedTuple):
    args: list[str]
    conversation: str | None
    owed_prompt: bool
    has_history: bool


def opening(project: Project, agent: Agent, profile: Profile, env: Mapping[str, str]) -> Opening:
    """Choose between resuming the agent's conversation, copying the one that it is a fork of, and a new one."""
    unsent = (
        not agent.launch.prompted
        or (project.agent_folder(agent.id) / FIRST_SCRIPT).exists()
        or any(delivery.tag == FIRST for delivery in deliveries.waiting(project, agent.id))
    )
    saved = resuming.resumable(agent, profile, env) if profile.resume_args else None
    if saved:
        transcript = _transcript(profile, profile.resume_args, saved, env)
        args = filled(profile.resume_args, SESSION_ID=saved, WORKTREE=agent.path, TRANSCRIPT=transcript)
        return Opening(args, saved, unsent, True)

    reader = profile.transcripts
    if reader and not agent.activity.turns:
        # A CLI that was stopped at its trust dialog was given the prompt, but never began on it.
        unsent |= not any(cli == agent.cli and reader.find(past, env) for cli, past in agent.launch.conversations)
    chosen = _uuid() if profile.session_id_args else None
    copied = resuming.fork_source(project, agent, profile, env) if unsent else None
    if not copied:
        return Opening(filled(profile.session_id_args, SESSION_ID=chosen or ""), chosen, unsent, False)

    named = chosen if "{{SESSION_ID}}" in " ".join(profile.fork_args) else None
    args = filled(
        profile.fork_args,
        SESSION_ID=named or "",
        WORKTREE=agent.path,
        SOURCE_SESSION_ID=copied,
        SOURCE_TRANSCRIPT=_transcript(profile, profile.fork_args, copied, env),
    )
    return Opening(args, named, unsent, True)


def awaits_first_prompt(project: Project, agent: Agent) -> bool:
    """Tell whether the agent's first prompt is queued for a new conversation, with no history to load first."""
    task = project.tasks.get(agent.id)
    if agent.activity.turns or not task or task.fork_of:
        return False
    return any(delivery.tag == FIRST for delivery in deliveries.waiting(project, agent.id))


def release(project: Project, agent: Agent, profile: Profile, conversation: str | None, env: Mapping[str, str]) -> None:
    """Put a conversation that went on in a sandbox where its CLI finds it without one."""
    reader = profile.transcripts
    if conversation and reader and hasattr(reader, "release"):
        reader.release(Tenant(project.agent_folder(agent.id), agent.worktree, project.root, env), conversation)


def _transcript(profile: Profile, args: Sequence[str], conversation: str, env: Mapping[str, str]) -> str:
    """Return the conversation's file, if these arguments name it."""
    if not profile.transcripts or "TRANSCRIPT}}" not in " ".join(args):
        return ""
    return str(profile.transcripts.find(conversation, env))


def note(project: Project, agent: Agent, conversation: str | None) -> Agent | None:
    """Record an agent's present conversation, and return the agent as it then is."""
    conversations = [list(past) for past in agent.launch.conversations]
    if conversation and [agent.cli, conversation] not in conversations:
        conversations.append([agent.cli, conversation])
    return project.agents.update_launch(agent.id, conversation=conversation, conversations=conversations)


def _uuid() -> str:
    import uuid

    return str(uuid.UUID(bytes=os.urandom(16), version=4))
