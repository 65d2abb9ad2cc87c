"""Finds the saved conversation that an agent's CLI can resume or fork."""

from collections.abc import Mapping

from paw.ai_clis.profile import Profile
from paw.ai_clis.transcripts import readers
from paw.state.model import Agent
from paw.state.project import Project


def fork_source(project: Project, agent: Agent, profile: Profile, env: Mapping[str, str]) -> str | None:
    """Return the id of the conversation that the agent is a fork of, if its CLI can copy that."""
    task = project.tasks.get(agent.id)
    if not task or not task.fork_of or not profile.fork_args:
        return None
    source = project.agents.get(task.fork_of)
    if not source or source.cli != agent.cli:
        return None
    return resumable(source, profile, env)


def resumable(agent: Agent, profile: Profile, env: Mapping[str, str]) -> str | None:
    """Return the id of the agent's own conversation, if its CLI has saved one."""
    recorded = agent.launch.conversation
    reader = readers.of(profile)
    if not reader:
        return recorded
    if reader.latest and agent.launch.at and not agent.activity.hooked:
        from paw.ai_clis import hooks

        newest = hooks.conversation_id(reader.latest(agent.path, agent.launch.at, env))
        if newest and reader.transcripts.find(newest, env):
            return newest
    if recorded and reader.transcripts.find(recorded, env):
        return recorded
    return None
