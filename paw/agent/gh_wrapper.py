"""Tells an agent's comments on a pull request from the person's, whose login it uses.

A `gh` wrapper, beside the `git` one on the pane's PATH, ends each with a line that GitHub does not show.
"""

from paw.agent import helper_files, stash
from paw.state.project import Project
from paw.system import files
from paw.system.run import which


def install(project: Project) -> None:
    """Write the wrapper if gh is installed. Otherwise it would make an agent think that it is."""
    if which("gh"):
        files.write(stash.wrappers_folder(project) / "gh", helper_files.helper("gh.sh"), 0o755)
