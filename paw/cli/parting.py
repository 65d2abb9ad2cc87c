"""For `stop` and `purge` typed in a shell of the very session that they end."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

from paw.session import panes, presence
from paw.state.project import Project
from paw.system import files


@contextmanager
def closing_last(project: Project) -> Iterator[None]:
    """The shell's window goes only once the block has succeeded, and what it printed follows the person out."""
    if not panes.hosts_caller(here := presence.look(project)):
        yield
        return
    with redirect_stdout(said := io.StringIO()):
        yield
    print(said.getvalue(), end="")
    if not project.session or not presence.look(project).home:
        files.write(report := project.folder / "parting.txt", said.getvalue().encode(errors="replace"), 0o600)
        panes.dismiss_clients(here, report)
        here.tmux.run("kill-session", "-t", str(here.session_id))
