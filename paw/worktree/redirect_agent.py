"""Gives an agent the redirection that a gate gets, so that what it runs is its own code.

Two things differ. An agent's CLI may need a key or a tool that the person keeps, untracked, in the main checkout, so
paths to those stay. And this runs at every launch, so Python is looked into only where the project has some.
"""

import os
import threading
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from paw.ai_clis import home
from paw.state.model import Agent
from paw.state.project import Project
from paw.system import environment
from paw.system.git import INERT, Git
from paw.worktree import worktrees
from paw.worktree.redirect import Redirect, linked_programs

# Agents launch side by side, and what the first finds out about PATH is cached for the others.
_looking = threading.Lock()


def variables(project: Project, agent: Agent, env: Mapping[str, str]) -> dict[str, str]:
    """Return the variables to lay over `env`, so that it leads into the agent's worktree and no other checkout."""
    redirect = AgentRedirect(project, agent.worktree, agent.id, env)
    # git's and git-paw's own settings stay where they are, and so do the CLI's conversations.
    movable = {name: value for name, value in env.items() if not name.startswith("GIT_") and name not in home.VARIABLES}
    with _looking:
        redirected = redirect.environment(movable)
    changed = {}
    for name, value in redirected.items():
        if value != env.get(name) and name != "PWD" and name.isidentifier():
            changed[name] = value
    return environment.reversible(env, changed)


def look_ahead(project: Project, agent: Agent) -> None:
    """Find out what all agents' redirections have in common. It needs no worktree, so git may still be making them."""
    env = environment.inherited()
    redirect = AgentRedirect(project, agent.worktree, agent.id, env)
    with _looking:
        linked_programs(env.get("PATH", os.defpath), tuple(redirect.checkouts))


class AgentRedirect(Redirect):
    """Rewrites paths for an agent that is started from a shell with the variables `env`."""

    def __init__(self, project: Project, worktree: Path, agent_id: str, env: Mapping[str, str]) -> None:
        checkouts = {project.root}
        started_in = Path(env.get("PWD", "/")).resolve()
        for folder in (started_in, *started_in.parents):
            if worktrees.admin_folder(project, folder):
                checkouts.add(folder)
        checkouts.discard(worktree)
        super().__init__(worktree, sorted(checkouts, reverse=True), project.agent_folder(agent_id) / "redirect")
        with _looking:
            self.has_python = "VIRTUAL_ENV" in env or _has_python_package(project.root)

    def counterpart(self, path: Path) -> Path | None:
        """Return the same place in the worktree, unless the path is one of the person's local files."""
        there = super().counterpart(path)
        if not there or os.path.lexists(there) or not os.path.exists(path):
            return there
        from paw.worktree.redirect_set_up import is_built

        checkout = next(checkout for checkout in self.checkouts if path.is_relative_to(checkout))
        inner = path.relative_to(checkout)
        if any(is_built(checkout / part) for part in (inner, *inner.parents[:-1])):
            return there
        is_tracked = Git(checkout).ask(*INERT, "--literal-pathspecs", "ls-files", "--", path)
        return there if is_tracked else None


@cache
def _has_python_package(root: Path) -> bool:
    """Say whether the project has something that a Python may have been told to import from the main checkout."""
    return bool(Git(root).ask("ls-files", "--", "*pyproject.toml", "*setup.py", "*setup.cfg"))
