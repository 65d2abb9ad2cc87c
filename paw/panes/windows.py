"""Opens and closes the session's panes. Each starts in a window of its own, and `layout` tiles them."""

import shlex
import threading
from collections import deque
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
_CLIENT_EVENTS = ("client-session-changed", "client-resized", "client-detached")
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
    """Write a script that only its owner can read, and that erases itself, environment and all, as it starts."""
    # The braces make the shell read all of it first. Emptying the file takes no process, as deleting it would.
    lines = ["{", 'true >"$0"']
    for name, value in env.items():
        is_shell_name = name.isascii() and name.isidentifier()
        if is_shell_name and name not in _NOT_PASSED:
            lines.append(f"export {name}={shlex.quote(value)}")
    lines += [
        f"cd {shlex.quote(str(folder))} || exit",
        "trap : INT QUIT",
        body,
        "}",
    ]
    files.write(path, "\n".join(lines), 0o600)


class Opener:
    """Opens panes from any thread. The first creates the tmux session if there is none."""

    def __init__(self, project: Project, presence: Presence) -> None:
        self.session_id = presence.session_id
        self.tmux = presence.tmux if presence.home else Tmux()
        self._project = project
        self._lock = threading.Lock()
        self._waiting: deque[PaneSpec] = deque()
        self._failures: dict[str, PawError] = {}  # by launch
        self._spare = ""
        if SPARE in presence.parts:  # a crash has left it
            self._spare = presence.parts[SPARE].id

    def open(self, *specs: PaneSpec) -> None:
        """Run each script in a new window. Those that gather while tmux is busy go to it in one call."""
        self._waiting.extend(specs)
        with self._lock:
            batch = [self._waiting.popleft() for _ in range(len(self._waiting))]
            try:
                self._open_all(batch)
            except PawError as error:
                self._failures.update({spec.launch: error for spec in batch})
        for spec in specs:
            if spec.launch in self._failures:
                raise self._failures[spec.launch]

    def _open_all(self, specs: Sequence[PaneSpec]) -> None:
        unopened = list(specs)
        if unopened and not self.session_id:
            self.session_id = self._new_session(unopened.pop(0))
        commands: list[Command] = []
        for spec in unopened:
            commands.append(["new-window", "-d", "-t", f"{self.session_id}:", *_window_arguments(spec, spec.folder)])
            commands += self._tagging(str(self.session_id), spec)
        if commands:
            self.tmux(*commands)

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
        """Close the pane that `hold_open` made, if there is one."""
        if self._spare:
            self.tmux.run("kill-pane", "-t", self._spare.strip())

    def _new_session(self, spec: PaneSpec) -> str:
        """Open the first pane in a tmux session of the first free name, and return that session's id."""
        taken: set[str] = set()
        while True:
            name = naming.unused(self._project.session_name, taken)
            session_id = self._open_first(name, spec)
            if session_id:
                return session_id
            taken.add(name)

    def _open_first(self, name: str, spec: PaneSpec) -> str | None:
        """Open the first pane in the session of this name, and return its id. Return None if it is another's."""
        project = self._project
        # Recorded first: a crash in between must not leave a session that no later command can find.
        project.update_session(name=name, socket=self.tmux.socket_path())
        target = f"={name}:"
        size = layout.terminal_size() or layout.DETACHED
        # This folder becomes that of every window that the person opens. The script moves on by itself.
        window = ["-P", "-F", "#{session_id}", *_window_arguments(spec, project.root)]
        setting_up = [*self._settings(target), *self._tagging(f"={name}", spec)]

        create = ["new-session", "-d", "-s", name, "-x", str(size.width), "-y", str(size.height), *window]
        result = self.tmux.attempt(script(create, *setting_up), start=True)
        if not result.code:
            return result.out.split()[0]
        if "duplicate session" not in result.err + result.out:
            raise PawError(f"tmux could not start a session: {(result.err or result.out).strip()}")

        former_home = self.tmux.run("show-options", "-qv", "-t", target, _FORMER_HOME).out.strip()
        if former_home != project.key:
            return None
        answer = self.tmux(["new-window", "-d", "-t", target, *window], *setting_up)
        return answer.split()[0]

    def _settings(self, target: str) -> list[Command]:
        """Return the commands that set this session's options. The user's global ones stay as they are."""
        config = self._project.config
        options = {
            "@paw_home": self._project.key,
            "@paw_tiling": config.layout.mode,
            "@paw_bordered": str(int(config.layout.border_affordances)),
            "mouse": "on" if config.mouse else "off",
            "destroy-unattached": "off",
            "status-left-length": "40",
        }
        commands: list[Command] = []
        for name, value in options.items():
            commands.append(["set-option", "-t", target, name, value])

        retile = literal(shlex.join([*own_command(), "__retile"]))
        hook = script(["run-shell", "-b", retile + " #{q:socket_path} #{q:session_id} || true"])
        for event in _CLIENT_EVENTS:
            commands.append(["set-hook", "-t", target, event, hook])
        return commands

    def _tagging(self, session: str, spec: PaneSpec) -> list[Command]:
        """Return the commands that give a new pane the options by which it is found, its title and its log."""
        target = f"{session}:={_window_name(spec)}"
        options = {
            "@paw_repo": self._project.key,
            "@paw_part": spec.part,
            "@paw_launch": spec.launch,
            "@paw_order": str(spec.order),
        }
        commands: list[Command] = []
        for name, value in options.items():
            commands.append(["set-option", "-p", "-t", target, name, value])
        commands += titled(target, spec.label)
        if spec.log_name and self._project.config.logging.enabled:
            log = log_file(self._project, spec.log_name)
            commands.append(piped(target, log))
        return commands


def _window_name(spec: PaneSpec) -> str:
    return f"paw-{spec.launch}"


def _window_arguments(spec: PaneSpec, folder: Path) -> list[str]:
    """Return the arguments of `new-window` or `new-session` that run the pane's script."""
    program = ["/bin/sh", "-c", _CLEAN_START, str(spec.script)]
    return ["-n", _window_name(spec), "-c", literal(str(folder)), *program]


def titled(target: str, label: str) -> list[Command]:
    """Return the commands that label a pane."""
    return [
        ["set-option", "-p", "-t", target, "@paw_role", label],
        ["select-pane", "-t", target, "-T", literal(label)],
    ]


def log_file(project: Project, branch: str) -> Path:
    """Return the file in which the output of this branch's pane is recorded."""
    session = project.require_session()
    name = branch.replace("/", "--")
    return project.root / ".git-paw/logs" / session.name / f"{name}.log"


def piped(target: str, log: Path) -> Command:
    """Return the command that sends a pane's output to its log, which is first rotated if it has grown large."""
    checkout = log.parents[3]  # as `log_file` lays it out
    name = log.relative_to(checkout)
    checkouts.write(checkout, str(name.with_name(".gitignore")), "*\n")
    with suppress(FileNotFoundError):
        if log.lstat().st_size > MAX_LOG_BYTES:
            log.replace(f"{log}.1")
    checkouts.open_file(checkout, str(name), "ab").close()
    append = literal(f"exec cat >> {shlex.quote(str(log))}")
    return ["pipe-pane", "-t", target, append.replace("%", "%%")]  # tmux passes it through strftime


def close(tmux: Tmux, panes: Sequence[Pane], launches: Sequence[str] = ()) -> None:
    """End all that these panes and launches started, however far it has strayed, and nothing else."""
    from paw.system import processes

    marks = {pane.launch for pane in panes if pane.launch}
    marks.update(launches)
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
    session_id = presence.session_id
    if not session_id:
        return False
    panes = [pane for pane in presence.tmux.panes() if pane.session_id == session_id]
    if all(pane.part for pane in panes):
        return False
    presence.tmux(
        ["set-option", "-t", session_id, _FORMER_HOME, project.key],
        ["set-option", "-u", "-t", session_id, "@paw_home"],
        *(["set-hook", "-u", "-t", session_id, event] for event in (*_CLIENT_EVENTS, layout.WINDOW_CHOSEN)),
    )
    return True


def dismiss_clients(presence: Presence) -> None:
    """Send each client back to the session that it came from, or else detach it."""
    if not presence.session_id:
        return
    tmux = presence.tmux
    clients = tmux.run("list-clients", "-t", presence.session_id, "-F", "#{client_name} #{client_last_session}")
    for line in clients.out.splitlines():
        client, _, last_session = line.partition(" ")
        if last_session:
            tmux.attempt(script(["switch-client", "-l", "-c", client]))
        else:
            tmux.attempt(script(["detach-client", "-t", client]))


def enter(tmux: Tmux, session_id: str) -> NoReturn:
    """Attach the caller's terminal to the session, or switch its tmux client there."""
    if tmux.holds_caller():  # so that the client returns to its own session when this one ends
        tmux(["set-option", "-t", session_id, "detach-on-destroy", "off"])
    tmux.attach(session_id)
