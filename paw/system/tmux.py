"""tmux, driven by scripts on its standard input.

A script has no size limit, keeps values out of the process list, and runs many commands in one call.
"""

import os
import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple, NoReturn

from paw.errors import PawError
from paw.system import environment
from paw.system.run import Result, replace_process, run

Command = Sequence[str]
OLDEST = (3, 2)
_NO_SERVER = ("no server running", "No such file", "Connection refused", "server exited", "no current target")


class Pane(NamedTuple):
    id: str
    position: int
    pid: int
    tty: str
    session_id: str
    session: str
    window: str
    window_index: int
    width: int  # of the window
    height: int
    activity: int  # when anything in the window last printed, in Unix seconds
    dead: int
    focused: int
    repo: str  # the rest are options that git-paw sets
    part: str  # an agent's id, "broker" or "dashboard"
    launch: str
    exit: str
    order: float
    label: str
    home: str  # the repository that the pane's session belongs to
    tiling: str  # that session's layout mode, and the size for which it was last tiled
    bordered: int


_FIELDS = (
    "pane_id pane_index pane_pid pane_tty session_id session_name window_id window_index window_width "
    "window_height window_activity pane_dead &&:#{pane_active},#{window_active} "
    "@paw_repo @paw_part @paw_launch @paw_exit @paw_order @paw_role @paw_home @paw_tiling @paw_bordered"
)
LIST_PANES = ["list-panes", "-a", "-F", "\t".join(f"#{{{field}}}" for field in _FIELDS.split())]


class Tmux:
    """One tmux server: the one at `socket`, or else the caller's."""

    def __init__(self, socket: str | None = None) -> None:
        self.socket = socket
        self.argv = ["tmux", "-u"]
        if socket:
            self.argv += ["-S", socket]

    def __call__(self, *commands: Command, start: bool = False) -> str:
        """Run the commands in order, stopping at the first that fails."""
        result = self.attempt(script(*commands), start=start)
        if result.code:
            raise PawError(f"tmux failed: {(result.err or result.out).strip()}")
        return result.out

    def attempt(self, text: str, start: bool = False) -> Result:
        """Run a script; each of its lines runs whether or not an earlier one failed."""
        args = ["source-file", "-"]
        if start:
            args = ["start-server", ";", *args]
        return self.run(*args, input=text + "\n")

    def run(self, *args: str, input: str | None = None) -> Result:
        # A server that this call starts keeps this folder and environment for good.
        env = environment.for_tmux_server() if "start-server" in args else environment.inherited()
        return run([*self.argv, *args], cwd="/", env=env, input=input, check=False)

    def panes(self) -> list[Pane]:
        """List the panes of all sessions; none if the server is not running."""
        result = self.run(*LIST_PANES)
        if result.code and not any(words in result.err for words in _NO_SERVER):
            raise PawError(f"tmux could not list its panes: {result.err.strip()}")
        return parse_panes(result.out)

    @staticmethod
    @cache
    def version() -> tuple[int, ...] | None:
        """Return tmux's version, or None for a development build, which carries no number."""
        found = re.search(r"(\d+)\.(\d+)", Tmux().run("-V").out)
        if not found:
            return None
        return int(found[1]), int(found[2])

    def socket_path(self) -> str:
        """Return where this server listens or will, by the rule in tmux(1)."""
        callers = os.environ.get("TMUX", "").rsplit(",", 2)[0]  # socket,pid,session
        folder = os.environ.get("TMUX_TMPDIR") or "/tmp"
        usual = f"{folder}/tmux-{os.getuid()}/default"
        return os.path.realpath(self.socket or callers or usual)

    def holds_caller(self) -> bool:
        """Say whether the caller runs in a pane of this server."""
        return bool(os.environ.get("TMUX")) and Tmux().socket_path() == self.socket_path()

    def own_pane(self) -> str | None:
        """Return the id of the caller's pane, if that is on this server."""
        return os.environ.get("TMUX_PANE") if self.holds_caller() else None

    def announce(self, text: str, clients: Sequence[str]) -> None:
        """Show text in the clients' status lines, for a few seconds or until a key is pressed."""
        shown = literal(f" {text}").replace("%", "%%")
        lines = []
        for client in clients:
            # tmux 3.2 rejects a value for -c. Without it, the message goes to the client that was used last.
            target = [] if self.version() == (3, 2) else ["-c", client]
            lines.append(script(["display-message", "-d", "8000", *target, shown]))
        self.attempt("\n".join(lines))

    def attach(self, session_id: str) -> NoReturn:
        """Become a client of the session; from a pane of this server, move that client there."""
        env = environment.inherited()
        if self.holds_caller():
            replace_process([*self.argv, "switch-client", "-t", session_id], env)
        env.pop("TMUX", None)
        replace_process([*self.argv, "attach-session", "-t", session_id], env)


def parse_panes(listing: str) -> list[Pane]:
    """Read the output of LIST_PANES. An option that is not set becomes "" or 0."""
    types = Pane.__annotations__.values()
    panes = []
    for line in listing.split("\n"):
        texts = line.split("\t")
        if len(texts) == len(types):
            values = [kind(text or kind()) for kind, text in zip(types, texts, strict=True)]
            panes.append(Pane._make(values))
    return panes


def script(*commands: Command) -> str:
    """Write commands as one line of a script, which stops at the first that fails."""
    return " ; ".join(" ".join(map(_quoted, command)) for command in commands)


def literal(text: str) -> str:
    """Escape text for an argument in which tmux expands formats."""
    return text.replace("#", "##")


def _quoted(word: str) -> str:
    # Octal escapes leave tmux's parser nothing to expand: no $, ~, quote or line break.
    escaped = re.sub(rb"[^\w ./:=@%,+#{}-]", lambda match: b"\\%03o" % match[0][0], os.fsencode(word))
    return f'"{escaped.decode()}"'
