"""The programs to which the dashboard lends its terminal: tmux, a review, a shell and the editor."""

import os
import signal
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from paw.errors import PawError
from paw.state.model import Agent
from paw.state.project import Project
from paw.system import environment
from paw.system.run import Argv, own_command, run_attended
from paw.system.tmux import Tmux


def attach(tmux: Tmux, session_id: str) -> None:
    env = {name: value for name, value in environment.inherited().items() if name != "TMUX"}
    run_attended([*tmux.argv, "attach-session", "-t", session_id], env=env)


def review(project: Project, agent: Agent) -> None:
    """Run the review, and leave its last words on the screen if it fails."""
    if _run([*own_command(), "review", "--", agent.branch], project.root):
        _pause()


def shell(project: Project, agent: Agent) -> None:
    """Open a shell in an agent's worktree, with its ports and environment."""
    _require_worktree(agent)
    where = f" on {agent.host}" if agent.host else ""
    print(f"A shell in the worktree of {agent.branch}{where}. `exit` returns to the dashboard.", flush=True)
    code = _run([*own_command(), "exec", agent.branch], project.root)
    if code:
        raise PawError(f"the shell of {agent.label} ended with status {code}")


def edit_worktree(project: Project, agent: Agent) -> None:
    """Open the editor in an agent's worktree. On a host, that is the editor of the person's account there."""
    _require_worktree(agent)
    if not agent.host:
        _edit(".", agent.worktree)
        return
    program = ["sh", "-c", 'eval "${VISUAL:-${EDITOR:-vi}} ."']
    code = _run([*own_command(), "exec", "--no-sandbox", agent.branch, "--", *program], project.root)
    if code:
        raise PawError(f"the editor on {agent.host} ended with status {code}; $VISUAL or $EDITOR there names it")


def edit_text(text: str) -> str:
    """Let the person edit a text, in a file that only they can read."""
    with tempfile.TemporaryDirectory(prefix="git-paw-") as folder:
        file = Path(folder, "message.md")
        file.write_text(text, encoding="utf-8", errors="replace")
        _edit(str(file), None)
        return file.read_text(encoding="utf-8-sig", errors="replace").rstrip()


def _edit(path: str, folder: Path | None) -> None:
    """Run the editor as git does: its name is a shell command, such as `code --wait`."""
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    code = _run(["/bin/sh", "-c", f'{editor} "$@"', editor, path], folder)
    if code:
        raise PawError(f"the editor `{editor}` ended with status {code}; $VISUAL or $EDITOR names it")


def _require_worktree(agent: Agent) -> None:
    is_on_host = agent.host and agent.phase != "queued"
    if not is_on_host and not agent.worktree.is_dir():
        raise PawError(f"{agent.label} has no worktree at present")


def _run(argv: Argv, folder: Path | None) -> int:
    with _interrupts_ignored():
        return run_attended(argv, cwd=folder, env=environment.inherited())


def _pause() -> None:
    with suppress(KeyboardInterrupt, EOFError):
        input("Press Enter to return to the dashboard. ")


@contextmanager
def _interrupts_ignored() -> Iterator[None]:
    """Leave Ctrl-C to the other program. It would inherit SIG_IGN, so this sets a handler that does nothing."""
    before = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
