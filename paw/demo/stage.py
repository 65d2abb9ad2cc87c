"""Shows the demo in tmux: the real session, through a client of its own, above a pane of narration.

The session keeps the layout that git-paw gives it, and no key reaches it but those that leave.
"""

import os
import subprocess
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from paw.errors import PawError
from paw.panes import layout, live
from paw.state.project import Project
from paw.system.run import started
from paw.system.tmux import Command, Tmux

SMALLEST = (60, 20)
_NAME, _NARRATION_LINES = "demo", 7
_HOLD = ["/bin/sh", "-c", "stty -echo -isig; printf '\\033[?25l'; exec cat >/dev/null"]


class Left(Exception):
    """The person has seen enough."""


class Theatre:
    def __init__(self, project: Project, tmux: Tmux, client: "subprocess.Popen[bytes]", panes: list[str]) -> None:
        self._project, self._tmux, self._client = project, tmux, client
        self._screen, self._narration, self._terminal = panes
        self._attached = False
        self._lines: list[tuple[str, str]] = []

    def scene(self, text: str) -> None:
        self._lines = []
        self._add(text, "1;36")

    def command(self, line: str) -> None:
        self._add(f"$ {line}", "1")

    def output(self, text: str) -> None:
        self._add(text, "")

    def watch(self, part: str) -> None:
        here = live.look(self._project)
        commands: list[Command] = list(layout.focusing(here.parts[part])) if part in here.parts else []
        if here.home and not self._attached:
            attach = ["env", "-u", "TMUX", *self._tmux.argv, "attach-session", "-t", here.home.session_id]
            commands.append(["respawn-pane", "-k", "-t", self._screen, *attach])
            self._attached = True
        self._tmux(*commands)

    def linger(self, seconds: float) -> None:
        with suppress(subprocess.TimeoutExpired):
            if self._client.wait(seconds):
                raise PawError("tmux could not keep this terminal; `git paw demo --background` needs none")
            raise Left

    def _add(self, text: str, style: str) -> None:
        """What does not fit is cut from the end, so that the scene's heading stays."""
        self._lines += [(line, style) for line in text.split("\n")]
        with open(os.open(self._terminal, os.O_WRONLY | os.O_NOCTTY), "w", encoding="utf-8") as pane:
            width, height = os.get_terminal_size(pane.fileno())
            rows = [
                f" \x1b[{style}m{row}\x1b[m"
                for line, style in self._lines
                for row in textwrap.wrap(line, width - 2, subsequent_indent="    ")
            ]
            pane.write("\x1b[H\x1b[J" + "\r\n".join(rows[:height]))


@contextmanager
def opened(project: Project) -> Iterator[Theatre]:
    """On the rig's own tmux server, whose keys and options are nobody's."""
    tmux, target = Tmux(Tmux().socket_path()), f"={_NAME}:"
    width, height = os.get_terminal_size()
    narration = ["split-window", "-t", target, "-l", str(_NARRATION_LINES), "-P", "-F", "#{pane_id} #{pane_tty}"]
    panes = Tmux()(
        ["new-session", "-d", "-s", _NAME, "-x", str(width), "-y", str(height), "-P", "-F", "#{pane_id}", *_HOLD],
        ["set-option", "-t", target, "status", "off"],
        ["set-option", "-t", target, "prefix", "None"],
        ["set-option", "-t", target, "pane-border-style", "fg=brightblack"],
        ["set-option", "-t", target, "pane-active-border-style", "fg=brightblack"],
        [*narration, *_HOLD],
        ["set-option", "-g", "status-style", "bg=colour237,fg=colour250"],
        ["set-option", "-g", "status-right", " q leaves the demo "],
        *(["bind-key", "-n", key, "detach-client"] for key in ("q", "C-c")),
        start=True,
    ).split()
    attach = [*tmux.argv, "attach-session", "-t", target]
    with started(attach, stdin=None, stdout=subprocess.DEVNULL, stderr=None) as client:
        try:
            yield Theatre(project, tmux, client, panes)
        finally:  # the client gives the terminal back only if it ends of its own accord
            tmux.run("detach-client", "-s", target)
            with suppress(subprocess.TimeoutExpired):
                client.wait(1)
            client.terminate()
            client.wait(5)
