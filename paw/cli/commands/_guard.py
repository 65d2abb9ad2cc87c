"""Judges the edit described on standard input, for an AI CLI's pre-tool hook.

A refusal is printed in the form that the CLI reads. Whatever goes wrong is exit status 2, which blocks too.
"""

import json
import os
import sys
from argparse import ArgumentParser, Namespace

from paw.cli import terminal
from paw.state.project import Project


def configure(parser: ArgumentParser) -> None:
    pass


def run(args: Namespace) -> int:
    try:
        # Claude Code's working directory follows its shell, even out of the repository.
        project = Project.find(os.environ.get("CLAUDE_PROJECT_DIR"))
        if project.governed:
            _judge(project)
    except Exception as error:
        terminal.progress(f"git-paw cannot judge this edit, so it is blocked: {error}")
        return 2
    return 0


def _judge(project: Project) -> None:
    from paw.caws import guard

    payload = json.loads(sys.stdin.buffer.read())
    agent_id = os.environ.get("GIT_PAW_AGENT_ID")
    ours = agent_id and os.environ.get("GIT_PAW_REPO", project.key) == project.key
    if reason := guard.objection(project, payload, project.agents.get(agent_id or "") if ours else None):
        print(guard.denial(payload, reason))
