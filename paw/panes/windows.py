"""Opens and closes the session's panes. Each starts in a window of its own, and `layout` tiles them."""

import re
import shlex
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, NoReturn

from paw.errors import PawError
from paw.panes import layout
from paw.panes.live import Presence
from paw.state.project import Project
from paw.system import checkouts, files
from paw.system.run import own_command
from paw.system.tmux import Command, Pane, Tmux, literal, script
from paw.worktree import naming

MAX_LOG_BYTES = 256 << 20
SPARE = "spare"  # the pane that keeps a session alive while its others are replaced
_FORMER_HOME = "@paw_former_home"  # on a session that was left to the person, and that `start` may use again
_FROM_TMUX = ("TERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "TMUX", "TMUX_PANE")
_SHELLS_OWN = ("_", "PWD", "OLDPWD", "SHLVL", "COLUMNS", "LINES", "IFS", "OPTIND", "PPID", "UID", "EUID")
_NOT_PASSED = {*_FROM_TMUX, *_SHELLS_OWN, "SHELLOPTS", "BASHOPTS"}
# No login shell and no rc file runs, and nothing of the tmux server's environment gets through.
_CLEAN_START = "exec /usr/bin/env -i " + "".join(f'{name}="${name}" ' for name in _FROM_TMUX) + '/bin/sh "$0"'


class PaneSpec(NamedTuple):
    part: str
    label: str
    script: Path
    folder: Path
    launch: str
    order: float
    log_name: str | None = None


def write_script(path: Path, folder: Path, env: Mapping[str, str], body: str) -> None:
    """A script that only its owner can read, and that deletes itself, environment and all, as it starts."""
    exports = [
        f"export {name}={shlex.quote(value)}"
        for name, value in env.items()
        if name not in _NOT_PASSED and re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII)
    ]
    lines = [*exports, 'command -p rm -f -- "$0"', f"cd {shlex.quote(str(folder))} || exit", "trap : INT QUIT", body]
    files.write(path, "\n".join(lines), 0o600)


class Opener:
    """Opens panes from any thread. The first creates the tmux session if there is none."""

    def __init__(self, project: Project, presence: Presence) -> None:
        self._project, self._lock = project, threading.Lock()
        self.session_id = presence.session_id
        left_by_crash = presence.parts.get(SPARE)
        self._spare = left_by_crash.id if left_by_crash else ""
        self.tmux = presence.tmux if presence.home else Tmux()

    def open(self, spec: PaneSpec) -> None:
        window = f"paw-{spec.launch}"
        # The first pane's folder becomes that of every window that the person opens; its script moves on by itself.
        folder = spec.folder if self.session_id else self._project.root
        place = ["-n", window, "-c", literal(str(folder)), "/bin/sh", "-c", _CLEAN_START, str(spec.script)]
        with self._lock:
            if not self.session_id:
                self.session_id = self._new_session(place, window, spec)
                return
        self.tmux(
            ["new-window", "-d", "-t", f"{self.session_id}:", *place], *self._tags(f"{self.session_id}:={window}", spec)
        )

    def hold_open(self) -> None:
        """Keep the session alive while its only panes are being replaced."""
        if self._spare:
            return
        target = f"{self.session_id}:={SPARE}"
        self._spare = self.tmux(
            ["new-window", "-d", "-P", "-F", "#{pane_id}", "-n", SPARE, "-t", f"{self.session_id}:", "sleep", "600"],
            ["set-option", "-p", "-t", target, "@paw_repo", self._project.key],
            ["set-option", "-p", "-t", target, "@paw_part", SPARE],
        )

    def let_go(self) -> None:
        if self._spare:
            self.tmux.run("kill-pane", "-t", self._spare.strip())

    def _new_session(self, place: list[str], window: str, spec: PaneSpec) -> str:
        project, (width, height), taken = self._project, layout.terminal_size() or layout.DETACHED, set[str]()
        while True:
            name = naming.unused(project.session_name, taken)
            # Recorded first: a crash in between must not leave a session that no later command can find.
            project.update_session(name=name, socket=self.tmux.socket_path())
            create = ["new-session", "-d", "-s", name, "-x", str(width), "-y", str(height), "-P", "-F", "#{session_id}"]
            commands = [[*create, *place], *self._settings(f"={name}:"), *self._tags(f"={name}:={window}", spec)]
            result = self.tmux.attempt(script(*commands), start=True)
            if not result.code:
                return result.out.split()[0]
            if "duplicate session" not in result.err + result.out:
                raise PawError(f"tmux could not start a session: {(result.err or result.out).strip()}")
            if self.tmux.run("show-options", "-qv", "-t", f"={name}:", _FORMER_HOME).out.strip() == project.key:
                create = ["new-window", "-d", "-t", f"={name}:", "-P", "-F", "#{session_id}"]
                return self.tmux([*create, *place], *commands[1:]).split()[0]
            taken.add(name)

    def _settings(self, target: str) -> list[Command]:
        """For this session alone; the user's global options stay as they are."""
        config = self._project.config
        options = {
            "@paw_home": self._project.key,
            "@paw_tiling": config.layout.mode,
            "@paw_bordered": str(int(config.layout.border_affordances)),
            "mouse": "on" if config.mouse else "off",
            "destroy-unattached": "off",
            "status-left-length": "40",
        }
        retile = literal(shlex.join([*own_command(), "__retile"])) + " #{q:socket_path} #{q:session_id} || true"
        hook = script(["run-shell", "-b", retile])
        return [
            *(["set-option", "-t", target, name, value] for name, value in options.items()),
            ["set-hook", "-t", target, "client-session-changed", hook],
        ]

    def _tags(self, target: str, spec: PaneSpec) -> list[Command]:
        options = {
            "@paw_repo": self._project.key,
            "@paw_part": spec.part,
            "@paw_launch": spec.launch,
            "@paw_order": str(spec.order),
        }
        commands: list[Command] = [["set-option", "-p", "-t", target, name, value] for name, value in options.items()]
        commands += titled(target, spec.label)
        if spec.log_name and self._project.config.logging.enabled:
            commands.append(piped(target, log_file(self._project, spec.log_name)))
        return commands


def titled(target: str, label: str) -> list[Command]:
    return [["set-option", "-p", "-t", target, "@paw_role", label], ["select-pane", "-t", target, "-T", literal(label)]]


def log_file(project: Project, branch: str) -> Path:
    return project.root / ".git-paw/logs" / project.require_session().name / f"{branch.replace('/', '--')}.log"


def piped(target: str, log: Path) -> Command:
    """The command that sends a pane's output to its log, which is first rotated if it has grown large."""
    checkout = log.parents[3]  # as `log_file` lays it out
    name = log.relative_to(checkout)
    checkouts.write(checkout, str(name.with_name(".gitignore")), "*\n")
    with suppress(FileNotFoundError):
        if log.lstat().st_size > MAX_LOG_BYTES:
            log.replace(f"{log}.1")
    checkouts.open_file(checkout, str(name), "ab").close()
    return ["pipe-pane", "-t", target, literal(f"exec cat >> {shlex.quote(str(log))}").replace("%", "%%")]


def close(tmux: Tmux, panes: Sequence[Pane], launches: Sequence[str] = ()) -> None:
    """End all that these panes and launches started, however far it has strayed, and nothing else."""
    from paw.system import processes

    marks = {*launches, *(pane.launch for pane in panes if pane.launch)}
    roots = {pane.pid for pane in panes if not pane.dead}
    if roots or marks:
        processes.end(processes.family(roots, "GIT_PAW_LAUNCH", marks))
        processes.end(processes.family((), "GIT_PAW_LAUNCH", marks))  # what they started as they went
    for pane in panes:
        # The hang-up of the caller's own pane would kill a program that it ran next, so it is had now.
        if pane.id == tmux.own_pane() and not pane.dead:
            processes.end(processes.ancestor(pane.pid))
    if panes:
        tmux.attempt("\n".join(script(["kill-pane", "-t", pane.id]) for pane in panes))


def disown(project: Project, presence: Presence) -> bool:
    """Leave the tmux session to the person, if they have panes of their own in it. Say whether they have."""
    if not (session_id := presence.session_id):
        return False
    if not any(pane.session_id == session_id and not pane.part for pane in presence.tmux.panes()):
        return False
    presence.tmux(
        ["set-option", "-t", session_id, _FORMER_HOME, project.key],
        ["set-option", "-u", "-t", session_id, "@paw_home"],
        ["set-hook", "-u", "-t", session_id, "client-session-changed"],
    )
    return True


def dismiss_clients(presence: Presence) -> None:
    """Send each client back to the session that it came from, or else detach it."""
    if presence.home:
        listing = ["-t", presence.home.session_id, "-F", "#{client_name} #{client_last_session}"]
        for line in presence.tmux.run("list-clients", *listing).out.splitlines():
            client, _, last = line.partition(" ")
            leave = ["switch-client", "-l", "-c", client] if last else ["detach-client", "-t", client]
            presence.tmux.attempt(script(leave))


def enter(tmux: Tmux, session_id: str) -> NoReturn:
    if tmux.holds_caller():  # so that the client returns to its own session when this one ends
        tmux(["set-option", "-t", session_id, "detach-on-destroy", "off"])
    tmux.attach(session_id)
