"""Which conversation a launch continues, and whether the first prompt is still owed."""

import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from paw.ai_clis import resuming
from paw.ai_clis.home import Tenant
from paw.ai_clis.profile import Profile, filled
from paw.ai_clis.transcripts import readers
from paw.mail import deliveries
from paw.state.model import Agent
from paw.state.project import Project

FIRST = "first"  # tags a first prompt that is queued rather than on the command line
# A launch script empties itself as it starts, so one that still has its text never ran.
FIRST_SCRIPT = "launch-first.sh"


class Opening(NamedTuple):
    args: list[str]
    conversation: str | None
    owed_prompt: bool
    has_history: bool


def opening(project: Project, agent: Agent, profile: Profile, env: Mapping[str, str]) -> Opening:
    """Choose between resuming the agent's conversation, copying the one that it is a fork of, and a new one."""
    owed = _prompt_is_unsent(project, agent)
    saved = resuming.resumable(agent, profile, env) if profile.resume_args else None
    if saved:
        transcript = _transcript(profile, profile.resume_args, saved, env)
        args = filled(profile.resume_args, SESSION_ID=saved, WORKTREE=agent.path, TRANSCRIPT=transcript)
        return Opening(args, saved, owed, has_history=True)

    owed = owed or _never_began(agent, profile, env)
    new_id = _uuid() if profile.session_id_args else None
    source = resuming.fork_source(project, agent, profile, env) if owed else None
    if not source:
        args = filled(profile.session_id_args, SESSION_ID=new_id or "")
        return Opening(args, new_id, owed, has_history=False)

    if "{{SESSION_ID}}" not in " ".join(profile.fork_args):
        new_id = None
    args = filled(
        profile.fork_args,
        SESSION_ID=new_id or "",
        WORKTREE=agent.path,
        SOURCE_SESSION_ID=source,
        SOURCE_TRANSCRIPT=_transcript(profile, profile.fork_args, source, env),
    )
    return Opening(args, new_id, owed, has_history=True)


def acp_opening(project: Project, agent: Agent, profile: Profile, env: Mapping[str, str]) -> Opening:
    """Choose between resuming and a new conversation, for a CLI that is told which through the protocol."""
    saved = resuming.resumable(agent, profile, env)
    owed = _prompt_is_unsent(project, agent) or (not saved and _never_began(agent, profile, env))
    return Opening([], saved, owed, has_history=bool(saved))


def _prompt_is_unsent(project: Project, agent: Agent) -> bool:
    if not agent.launch.prompted:
        return True
    script = project.agent_folder(agent.id) / FIRST_SCRIPT
    never_ran = script.exists() and script.stat().st_size > 0
    return never_ran or first_prompt_is_queued(project, agent)


def first_prompt_is_queued(project: Project, agent: Agent) -> bool:
    return any(delivery.tag == FIRST for delivery in deliveries.waiting(project, agent.id))


def _never_began(agent: Agent, profile: Profile, env: Mapping[str, str]) -> bool:
    """Tell whether the CLI saved nothing. One that was stopped at its trust dialog never began on its prompt."""
    reader = readers.of(profile)
    if not reader or agent.activity.turns:
        return False
    own = [conversation for cli, conversation in agent.launch.conversations if cli == agent.cli]
    return not any(reader.transcripts.find(conversation, env) for conversation in own)


def has_received(agent: Agent, profile: Profile, prompt: str) -> bool:
    """Tell whether the conversation that the CLI has saved holds this prompt, as a message of the user's."""
    reader = readers.of(profile)
    saved = resuming.resumable(agent, profile, agent.environment)
    if not reader or not saved:
        return False
    start = " ".join(prompt.split()[:10])
    turns = reader.transcripts.turns(saved, agent.environment)
    return any(turn.role == "user" and start in " ".join(turn.text.split()) for turn in turns)


def awaits_first_prompt(project: Project, agent: Agent) -> bool:
    """Tell whether the agent's first prompt is queued for a new conversation, with no history to load first."""
    task = project.tasks.get(agent.id)
    if agent.activity.turns or not task or task.fork_of:
        return False
    return first_prompt_is_queued(project, agent)


def release(project: Project, agent: Agent, profile: Profile, conversation: str | None, env: Mapping[str, str]) -> None:
    """Put a conversation that went on in a sandbox where its CLI finds it without one."""
    reader = readers.of(profile)
    if conversation and reader and reader.release:
        reader.release(Tenant(project.agent_folder(agent.id), agent.worktree, project.root, env), conversation)


def _transcript(profile: Profile, args: Sequence[str], conversation: str, env: Mapping[str, str]) -> str:
    """Return the conversation's file, if these arguments name it."""
    reader = readers.of(profile)
    if not reader or "TRANSCRIPT}}" not in " ".join(args):
        return ""
    return str(reader.transcripts.find(conversation, env))


def note(project: Project, agent: Agent, conversation: str | None) -> Agent | None:
    """Record an agent's present conversation, and return the agent as it then is."""
    conversations = [list(past) for past in agent.launch.conversations]
    if conversation and [agent.cli, conversation] not in conversations:
        conversations.append([agent.cli, conversation])
    return project.agents.update_launch(agent.id, conversation=conversation, conversations=conversations)


def _uuid() -> str:
    import uuid

    return str(uuid.UUID(bytes=os.urandom(16), version=4))
