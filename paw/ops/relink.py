"""The operation that takes a session along after its repository has been moved."""

from paw.ops.operation import operation
from paw.progress import Progress
from paw.session import relocation
from paw.state.caller import Caller
from paw.state.project import Project, Relocated


@operation("person", "writes", "relink the whole session")
def relink(project: Project, caller: Caller, moved: Relocated, progress: Progress, take_over: bool = False) -> Project:
    """Point a moved repository's worktrees and records at its new place, and return it as it now is."""
    progress(f"Relinking the session, which was at {moved.old.root}…")
    return relocation.follow(moved, take_over)
