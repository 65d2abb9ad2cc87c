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
_NAME = "demo"
_NARRATION_LINES = 7
# Keeps a pane open and blank, and ignores what is typed into it.
_HOLD = ["/bin/sh", "-c", "stty -echo -isig; printf '\\033[?25l'; exec cat >/dev/null"]


class Left(Exception):
    """The person has seen enough."""


class TmuxAudience:
    """Shows the story to a person at a terminal. See `story.Audience` for what each method is for."""

    def __init__(
        self, project: Project, tmux: Tmux, client: "subprocess.Popen[bytes]", session_pane: str, narration_tty: str
    ) -> None:
        self._project = project
        self._tmux = tmux
        self._client = client
        self._session_pane = session_pane
        self._narration_tty = narration_tty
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
        commands: list[Command] = []
        if part in here.parts:
            commands += layout.focusing(here.parts[part])
        if here.home and not self._attached:
            attach = ["env", "-u", "TMUX", *self._tmux.argv, "attach-session", "-t", here.home.session_id]
            commands.append(["respawn-pane", "-k", "-t", self._session_pane, *attach])
            self._attached = True
        self._tmux(*commands)

    def linger(self, seconds: float) -> None:
        with suppress(subprocess.TimeoutExpired):
            if self._client.wait(seconds):
                raise PawError("tmux could not keep this terminal; `git paw demo --background` needs none")
            raise Left

    def _add(self, text: str, style: str) -> None:
        """Add text to the narration. What does not fit is cut from the end, so that the scene's heading stays."""
        self._lines += [(line, style) for line in text.split("\n")]
        with open(os.open(self._narration_tty, os.O_WRONLY | os.O_NOCTTY), "w", encoding="utf-8") as pane:
            width, height = os.get_terminal_size(pane.fileno())
            rows = []
            for line, line_style in self._lines:
                for row in textwrap.wrap(line, width - 2, subsequent_indent="    "):
                    rows.append(f" \x1b[{line_style}m{row}\x1b[m")
            pane.write("\x1b[H\x1b[J" + "\r\n".join(rows[:height]))


@contextmanager
def opened(project: Project) -> Iterator[TmuxAudience]:
    """Take over the terminal, on the temporary machine's tmux server, whose keys and options are nobody's."""
    tmux = Tmux(Tmux().socket_path())
    target = f"={_NAME}:"
    width, height = os.get_terminal_size()
    narration = ["split-window", "-t", target, "-l", str(_NARRATION_LINES), "-P", "-F", "#{pane_tty}"]
    printed = Tmux()(
        ["new-session", "-d", "-s", _NAME, "-x", str(width), "-y", str(height), "-P", "-F", "#{pane_id}", *_HOLD],
        ["set-option", "-t", target, "status", "off"],
        ["set-option", "-t", target, "prefix", "None"],
        ["set-option", "-t", target, "pane-border-style", "fg=brightblack"],
        ["set-option", "-t", target, "pane-active-border-style", "fg=brightblack"],
        [*narration, *_HOLD],
        ["set-option", "-g", "status-style", "bg=colour237,fg=colour250"],
        ["set-option", "-g", "status-right", " q leaves the demo "],
        ["bind-key", "-n", "q", "detach-client"],
        ["bind-key", "-n", "C-c", "detach-client"],
        start=True,
    )
    session_pane, narration_tty = printed.split()
    attach = [*tmux.argv, "attach-session", "-t", target]
    with started(attach, stdin=None, stdout=subprocess.DEVNULL, stderr=None) as client:
        try:
            yield TmuxAudience(project, tmux, client, session_pane, narration_tty)
        finally:  # the client gives the terminal back only if it ends of its own accord
            tmux.run("detach-client", "-s", target)
            with suppress(subprocess.TimeoutExpired):
                client.wait(1)
            client.terminate()
            client.wait(5)
