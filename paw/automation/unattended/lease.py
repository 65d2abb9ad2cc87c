"""At most one drive loop drives a session. The lease is a lock, so it ends with its process."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from paw.errors import PawError
from paw.state.project import Project
from paw.system import files

LEAVING_SECONDS = 5  # that a loop gets to notice that its session was stopped


@contextmanager
def held(project: Project) -> Iterator[None]:
    session = project.session
    patience = LEAVING_SECONDS if session and session.status == "stopped" else 0.1
    with ExitStack() as stack:
        try:
            stack.enter_context(project.lock("drive", patience))
        except files.Busy:
            raise PawError(
                f"a drive loop already drives this session (process {holder(project) or 'unknown'}); "
                "let it finish, or interrupt it first"
            ) from None
        yield


def holder(project: Project) -> int | None:
    return project.holder("drive")
