"""Gives each agent a stash of its own.

git keeps one stash for all worktrees, so an agent would pop another's edits, or the person's. A `git` wrapper,
first on the pane's PATH, keeps an agent's entries on a ref that belongs to its worktree alone.
"""

import os
from collections.abc import Mapping
from pathlib import Path

from paw.agent import helper_files
from paw.state.project import Project
from paw.system import files

REF = "refs/worktree/stash"


def install(project: Project) -> None:
    """Write the wrapper."""
    files.write(_wrapper(project), helper_files.helper("git.sh"), 0o755)


def variables(project: Project, env: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that put the wrapper first on the PATH of `env`."""
    wrapper = _wrapper(project)
    folders = env.get("PATH", os.defpath).split(os.pathsep)
    others = [folder for folder in folders if os.path.basename(folder) != wrapper.parent.name]
    return {"PATH": os.pathsep.join([str(wrapper.parent), *others]), "GIT_PAW_GIT": str(wrapper)}


def _wrapper(project: Project) -> Path:
    return project.folder / "scripts/git-paw-bin/git"
