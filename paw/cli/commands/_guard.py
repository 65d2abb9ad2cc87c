"""Judges the edit described on standard input, for an AI CLI's pre-tool hook.

A refusal is printed in the form that the CLI reads. Whatever goes wrong is exit status 2, which blocks too.
"""

import json
import os
import sys
from argparse import ArgumentParser, Namespace

from paw.cli import terminal
from paw.ops import callers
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
    reason = guard.objection(project, payload, callers.launched_agent(project))
    if reason:
        print(guard.denial(payload, reason))
