"""Runs an agent's CLI once, with nobody at the keyboard, and keeps what came of it."""

import json
from pathlib import Path

from paw.clis.streams import Outcome
from paw.clis.transcripts.tokens import Usage
from paw.state.model import Agent
from paw.state.project import Project


def log_file(project: Project, agent: Agent) -> Path:
    return project.agent_folder(agent.id) / "output.log"


def result(project: Project, agent: Agent) -> Outcome | None:
    """Of its headless run, once that is over."""
    if not (path := _result_file(project, agent)).exists():
        return None
    outcome = Outcome(**json.loads(path.read_bytes()))
    return outcome._replace(usage=outcome.usage and Usage(*outcome.usage), denied=tuple(outcome.denied))


def _result_file(project: Project, agent: Agent) -> Path:
    return project.agent_folder(agent.id) / "result.json"
