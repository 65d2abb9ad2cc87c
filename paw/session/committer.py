"""Commits for an agent whose sandbox keeps it out of the git directory.

This runs outside that sandbox, so it runs nothing that the agent could have written: no hook, and no
git inside a submodule.
"""

import os
import re

from paw.errors import PawError
from paw.session import snapshot
from paw.session.snapshot import Snapshot
from paw.state.model import Agent
from paw.state.project import Project
from paw.system.git import INERT, Git, git_dir

_COMMIT_HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit")


def commit(project: Project, agent: Agent, message: str) -> str:
    """Commit all that has changed. Returns what to tell the agent."""
    with project.lock(f"agents/{agent.id}/commit", 120):
        git, seen = Git(agent.worktree), on_own_branch(project, agent)
        if not seen.changed and not (git_dir(agent.worktree) / "MERGE_HEAD").exists():
            return "Nothing to commit."
        if marked := [name for name in unmerged(git) if _has_markers(agent, name)]:
            raise PawError(f"there are still conflict markers in {', '.join(marked)}; resolve them first")
        git(*INERT, "read-tree", "--reset", seen.tree)
        git(*INERT, "commit", "--quiet", "--no-verify", "--allow-empty", "--file=-", input=message)
    # The chain of stand-ins is only in the pane's environment, so this finds the user's own hooks.
    hooks = agent.worktree / git("rev-parse", "--git-path", "hooks")
    lines = [f"Committed {git('rev-parse', '--short', 'HEAD')} on {agent.branch}."]
    if skipped := [name for name in _COMMIT_HOOKS if os.access(hooks / name, os.X_OK)]:
        lines.append(f"The repository's {', '.join(skipped)} hook was skipped: the broker runs no hooks.")
    if seen.unheld:
        lines.append(f"Left out, as too large or a repository of its own: {', '.join(seen.unheld)}")
    return "\n".join(lines)


def on_own_branch(project: Project, agent: Agent) -> Snapshot:
    seen = snapshot.of(project, agent, hidden=False)
    if seen.branch != agent.branch:
        raise PawError(f"this worktree is on {seen.branch or 'no branch'}, not on {agent.branch}; switch back first")
    return seen


def unmerged(git: Git) -> list[str]:
    return sorted({entry.partition("\t")[2] for entry in git.names(*INERT, "ls-files", "-z", "--unmerged")})


def _has_markers(agent: Agent, name: str) -> bool:
    path = agent.worktree / name
    return path.is_file() and bool(re.search(rb"(?m)^<{7} ", path.read_bytes()))
