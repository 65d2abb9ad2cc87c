"""Finds what every operation is given first: the project that a command runs in, and who runs it."""

from paw.cli import terminal
from paw.ops import callers
from paw.state.caller import Caller
from paw.state.project import NoRepository, Project, Relocated


def find(folder: str | None = None) -> tuple[Project, Caller]:
    """Find the project of `folder`, or of the current one."""
    project = Project.find(folder)
    return project, callers.of_process(project, project.here)


def find_if_any() -> tuple[Project | None, Caller]:
    """Do the same for a command that also works outside a repository, and changes nothing in this one."""
    try:
        project = Project.find(read_only=True)
    except NoRepository:
        return None, callers.of_process(None, None)
    if project.is_hosted:  # its calls to the hub wait in its database
        return find()
    return project, callers.of_process(project, project.here)


def find_relinked(take_over: bool = False) -> tuple[Project, Caller]:
    """Do the same, first taking the session along if the repository has been moved."""
    try:
        return find()
    except Relocated as moved:
        from paw.ops import relink

        caller = callers.of_process(moved.project, moved.project.here)
        project = relink.relink(moved.project, caller, moved, terminal.progress, take_over)
        return project, callers.of_process(project, project.here)
