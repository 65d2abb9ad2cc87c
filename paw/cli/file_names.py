"""Turns the file names that a person types into paths from the top of the repository."""

import os
from pathlib import Path

from paw.errors import UsageError
from paw.state.model import Agent
from paw.state.project import Project


def from_top(project: Project, agent: Agent, name: str) -> str:
    """Read a name from the current folder, as git does, or else from the top, as a diff prints it."""
    if name.startswith(":"):  # git's own syntax, such as :!docs
        return name
    path = Path(os.path.abspath(name))
    for checkout in (agent.worktree, project.here or project.root, project.root):
        if not path.is_relative_to(checkout):
            continue
        inside = path.relative_to(checkout)
        files = project.root if agent.host else agent.worktree  # the nearest thing to its files on this machine
        only_from_top = not os.path.lexists(files / inside) and os.path.lexists(files / name)
        if only_from_top and not os.path.isabs(name):
            return os.path.normpath(name)
        return str(inside)
    raise UsageError(f"'{name}' is outside the repository; give a path as `git paw diff --stat` shows it")
