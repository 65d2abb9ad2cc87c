"""Takes a person's terminal to a host: for one command, or in a pane of the session that shows the host's agents."""

import os
import re
import shlex
import tempfile
from collections.abc import Sequence
from pathlib import Path

from paw.errors import PawError
from paw.link import transport
from paw.link.calls import Remote
from paw.panes import layout, live, roster, windows
from paw.panes.live import Presence
from paw.panes.windows import PaneSpec
from paw.state.model import Agent
from paw.state.project import Project
from paw.system import environment
from paw.system.run import own_command
from paw.system.tmux import Pane


def command(project: Project, host: str, words: Sequence[str], terminal: bool) -> list[str]:
    """Return the command that runs `git paw WORDS` on a host, once."""
    script = Remote(project, host).run(leave_command, list(words), terminal)
    argv = _running(project, host, script, terminal)
    return argv if terminal else [*own_command(), "__piped", "hub", "--", *argv]


def leave_command(project: Project, words: list[str], terminal: bool) -> str:
    """On a host: write the script that runs `git paw WORDS` in the clone."""
    argv = [*own_command(), *words]
    return _leave_script(project, argv if terminal else [*own_command(), "__piped", "host", "--", *argv])


def pane_for(project: Project, here: Presence, agent: Agent) -> Pane:
    """Bring a remote agent to the front on its host, and return the pane that shows that host."""
    assert agent.host
    part = f"{live.HOST}{agent.host}"
    pane = here.parts.get(part)
    is_open = bool(pane and not pane.dead)
    script = Remote(project, agent.host).run(show, agent, attach=not is_open)
    if pane and is_open:
        return pane
    if pane:
        windows.close(here.tmux, [pane])
    argv = _running(project, agent.host, script, terminal=True)
    path = project.folder / "hosts" / agent.host / "pane.sh"
    windows.write_script(path, project.root, environment.inherited(), f"exec {shlex.join(argv)}")
    spec = PaneSpec(part, f"on {agent.host}", path, project.root, os.urandom(8).hex(), agent.created_at)
    windows.Opener(project, here).open(spec)
    roster.tidy(project, here.session_id)
    opened = live.look(project).parts.get(part)
    if not opened:
        raise PawError(f"the pane for {agent.host} closed at once; `git paw host list` checks that host")
    return opened


def show(project: Project, agent: Agent, attach: bool) -> str:
    """On a host: select an agent's pane. With `attach`, return a script that attaches to its session."""
    here = live.look(project)
    pane = here.parts.get(agent.id)
    if not pane:
        raise PawError(f"{agent.label} has no pane; `git paw restart {agent.argument}` launches it")
    here.tmux(*layout.focusing(pane))
    if not attach:
        return ""
    return _leave_script(project, ["env", "-u", "TMUX", *here.tmux.argv, "attach-session", "-t", pane.session_id])


def _leave_script(project: Project, argv: Sequence[str]) -> str:
    """Write a script at a path that every login shell takes as one plain word. It deletes itself as it starts."""
    descriptor, path = tempfile.mkstemp(prefix="git-paw-", dir="/tmp")
    os.close(descriptor)
    body = [
        'rm -f "$0"',
        "infocmp >/dev/null 2>&1 || export TERM=xterm-256color",  # the host may not know the person's terminal
        f"exec {shlex.join(argv)}",
    ]
    windows.write_script(Path(path), project.root, environment.inherited(), "\n".join(body))
    return path


def _running(project: Project, host: str, script: str, terminal: bool) -> list[str]:
    if not re.fullmatch(r"/tmp/git-paw-\w+", script, re.ASCII):
        raise PawError(f"{host} named a script that git-paw did not write")
    settings = transport.configured(project.config, host)
    return [*transport.prefix(host, settings, may_ask=terminal, terminal=terminal), "sh", script]
