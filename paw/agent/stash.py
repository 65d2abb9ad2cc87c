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
_BASH_ENV = "git-paw-login.bash"
# A login shell, as in `bash -lc`, may set PATH anew. bash reads the file named by BASH_ENV after its profiles.
_AFTER_PROFILE = """\
if shopt -q login_shell && [ -n "${GIT_PAW_GIT-}" ]; then PATH=${GIT_PAW_GIT%/*}:$PATH; fi
if [ -f "${GIT_PAW_USER_BASH_ENV-}" ]; then . "$GIT_PAW_USER_BASH_ENV"; fi
"""


def install(project: Project) -> None:
    """Write the wrapper, and the file that keeps it first on a login shell's PATH."""
    wrapper = _wrapper(project)
    files.write(wrapper, helper_files.helper("git.sh"), 0o755)
    files.write(wrapper.with_name(_BASH_ENV), _AFTER_PROFILE)


def variables(project: Project, env: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that put the wrapper first on the PATH of `env`."""
    wrapper = _wrapper(project)
    folders = env.get("PATH", os.defpath).split(os.pathsep)
    others = [folder for folder in folders if os.path.basename(folder) != wrapper.parent.name]
    added = {
        "PATH": os.pathsep.join([str(wrapper.parent), *others]),
        "GIT_PAW_GIT": str(wrapper),
        "BASH_ENV": str(wrapper.with_name(_BASH_ENV)),
    }
    theirs = env.get("BASH_ENV")
    if theirs and os.path.basename(theirs) != _BASH_ENV:
        added["GIT_PAW_USER_BASH_ENV"] = theirs
    return added


def wrappers_folder(project: Project) -> Path:
    return project.folder / "scripts/git-paw-bin"


def _wrapper(project: Project) -> Path:
    return wrappers_folder(project) / "git"
