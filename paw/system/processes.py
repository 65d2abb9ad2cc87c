"""The processes that belong to a pane: finding them, asking about them and ending them."""

import fcntl
import os
import signal
import termios
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import psutil

GRACE_SECONDS = 3
_KILL_SECONDS = 2
_SHELLS = ("sh", "bash", "dash", "zsh", "fish", "ksh", "mksh", "ash", "csh", "tcsh", "nu", "elvish", "pwsh", "xonsh")
_EDITORS_AND_PAGERS = ("vi", "vim", "nvim", "nano", "emacs", "hx", "micro", "less", "more", "man", "ssh", "sudo")
# Where Linux parks a process that waits for its terminal, alone or among other descriptors.
_READING = ("wait_woken", "n_tty_read")
_POLLING = ("do_select", "do_poll", "poll_schedule", "ep_poll", "do_epoll")


def family(roots: Collection[int], variable: str = "", values: Collection[str] = ()) -> list[psutil.Process]:
    """Find the roots, their sessions and descendants, and whatever inherited `variable` with one of these values.

    The variable finds children that left their session and lost their parent. The caller and its
    ancestors are left out, so that a command can finish closing the pane that it runs in.
    """
    everyone = {process.pid: process for process in psutil.process_iter()}
    children: dict[int, list[int]] = {}
    found = []
    for pid, process in everyone.items():
        with suppress(psutil.Error, OSError):
            children.setdefault(process.ppid(), []).append(pid)
            in_a_root_session = pid in roots or os.getsid(pid) in roots
            if in_a_root_session or (values and process.environ().get(variable) in values):
                found.append(pid)

    for pid in found:  # the list grows as it is walked, so grandchildren are reached too
        for child in children.get(pid, []):
            if child not in found:
                found.append(child)
    spared = {parent.pid for parent in psutil.Process().parents()}
    spared.add(os.getpid())
    return [everyone[pid] for pid in found if pid not in spared]


def ancestor(pid: int) -> list[psutil.Process]:
    """Return that process in a list, if the caller descends from it."""
    return [parent for parent in psutil.Process().parents() if parent.pid == pid]


def end(processes: list[psutil.Process]) -> None:
    """Ask them to end, then make them. psutil checks start times, so a reused id is never signalled."""
    _signal(processes, signal.SIGHUP, signal.SIGTERM)
    survivors = _wait_for(processes, GRACE_SECONDS)
    _signal(survivors, signal.SIGKILL)
    _wait_for(survivors, _KILL_SECONDS)


def _signal(processes: list[psutil.Process], *numbers: signal.Signals) -> None:
    for process in processes:
        with suppress(psutil.Error):
            for number in numbers:
                process.send_signal(number)


def _wait_for(processes: list[psutil.Process], seconds: float) -> list[psutil.Process]:
    """Wait for processes to end, and return those that have not."""
    deadline = time.monotonic() + seconds
    while True:
        processes = list(filter(alive, processes))
        if not processes or time.monotonic() >= deadline:
            return processes
        time.sleep(0.005)  # they are not our children, so there is nothing to wait on


def alive(process: psutil.Process) -> bool:
    """Say whether a process is running. A zombie is not."""
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def command_lines() -> list[str]:
    """List the command line of every process on the machine."""
    return [" ".join(process.info["cmdline"] or ()) for process in psutil.process_iter(["cmdline"])]


def environment_under(pid: int) -> dict[str, str]:
    """Return the environment of the program that a pane's shell is running."""
    with suppress(psutil.Error):
        for child in psutil.Process(pid).children():
            return child.environ()
    return {}


def line_buffered(tty: str) -> bool:
    """Say whether a terminal hands input over by the line, and not by the key."""
    with _open_terminal(tty) as terminal:
        local_modes = termios.tcgetattr(terminal)[3]
    return bool(local_modes & termios.ICANON)


def unread_input(tty: str) -> bool:
    """Say whether something typed into a terminal has yet to be read."""
    with _open_terminal(tty) as terminal:
        return any(fcntl.ioctl(terminal, termios.FIONREAD, bytes(4)))


def _open_terminal(tty: str) -> BinaryIO:
    return open(os.open(tty, os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK), "rb", buffering=0)


def reads_terminal(pid: int, tty: str, places: tuple[str, ...] = _READING + _POLLING) -> bool | None:
    """Say whether the pane's program is waiting for input, or None where the system does not tell."""
    with suppress(OSError, termios.error, psutil.Error):
        if not line_buffered(tty):
            return True
        children = psutil.Process(pid).children(recursive=True)
        found = [Path(f"/proc/{child.pid}/wchan").read_text() for child in children]
        if set(found) != {"0"}:
            return any(place.startswith(places) for place in found)
    return None


def lends_terminal(pid: int) -> bool:
    """Say whether the pane's CLI has handed the terminal to a shell, an editor or a pager. In doubt, it has."""
    try:
        programs = psutil.Process(pid).children(recursive=True)
    except psutil.Error:
        return True
    return any(_has_the_terminal(program, pid) for program in programs)


def _has_the_terminal(program: psutil.Process, pane_pid: int) -> bool:
    # A terminal belongs to a session. psutil's `terminal()` knows only the terminals that existed at its first call.
    try:
        if os.getsid(program.pid) != os.getsid(pane_pid):
            return False
        if program.name() in _SHELLS:
            return os.getpgid(program.pid) == program.pid  # an interactive shell leads a group; a script does not
        return program.name() in _EDITORS_AND_PAGERS
    except (psutil.Error, OSError):  # it has just ended
        return False


def reads_lines(pid: int, tty: str) -> bool:
    """Say whether it waits for a line and nothing else, as no full-screen program does even while it starts."""
    with suppress(OSError, termios.error):
        return bool(reads_terminal(pid, tty, _READING)) and line_buffered(tty)
    return False
