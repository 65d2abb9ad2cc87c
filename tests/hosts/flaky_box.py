"""A host whose link can fall silent and whose clock can jump. It needs Linux, bash and a C compiler."""

import json
import shlex
import signal
import sqlite3
import struct
import subprocess
from contextlib import closing, suppress
from pathlib import Path

import psutil

from tests.hosts.kit import Box

WIRE = "paw-test-wire"  # the name of the two `cat` processes that stand for the network


def processes_of(machine, word=None):
    """List a world's processes: all, or those with this word in their command."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if (not word or word in process.cmdline()) and process.environ().get("TMUX_TMPDIR") == machine.sockets:
                found.append(process)
    return found


def signal_all(machine, word=None, number=signal.SIGKILL):
    found = processes_of(machine, word)
    for process in found:
        with suppress(psutil.Error):
            process.send_signal(number)
    return found


def power_cut(machine):
    """End all that runs in a world. Then delete the locks that git has left, as git tells a person to."""
    while signal_all(machine, number=signal.SIGSTOP):
        signal_all(machine)
    for git_folder in [machine.repo / ".git", *machine.home.glob(".local/share/git-paw-hosted/*/*/.git")]:
        for pattern in ("*.lock", "refs/**/*.lock", "worktrees/*/*.lock"):
            for lock in git_folder.glob(pattern):
                lock.unlink()


def query(machine, sql, *values):
    """Return the first column of a query of a world's database, which costs far less than a command."""
    for path in machine.home.glob(".local/share/git-paw/repos/*/state.db"):
        with closing(sqlite3.connect(path, timeout=30)) as database, suppress(sqlite3.OperationalError):
            return [row[0] for row in database.execute(sql, values)]
    return []


def records(machine, space):
    texts = query(machine, "SELECT value FROM records WHERE space = ? ORDER BY rowid", space)
    return [json.loads(text) for text in texts]


class FlakyBox(Box):
    def __init__(self, hub):
        super().__init__(hub)
        library = self.base / "skewed_clock.so"
        source = Path(__file__).with_name("skewed_clock.c")
        subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source, "-ldl"], check=True)
        self._skew_file = self.base / "skew"
        self._skew_file.write_bytes(bytes(8))
        self.env |= {"LD_PRELOAD": str(library), "SKEW_FILE": str(self._skew_file)}

        variables = shlex.join(f"{key}={value}" for key, value in self.env.items())
        wire = f"exec -a {WIRE} cat"
        session = shlex.quote(f'cd {self.home} && exec env -i {variables} "$@" < <({wire}) > >({wire})')
        # In a session of its own, so that the hub cannot end it, but only hang up.
        script = (
            f'[ ! -e {self._down} ] || {{ echo "no route" >&2; exit 255; }}\nexec setsid -fw bash -c {session} - "$@"'
        )
        hub.program(self.prefix.name, script)

    @property
    def is_down(self):
        return self._down.exists()

    def go_down(self, silently):
        """Refuse new connections. End the one there is, or else let nothing through it."""
        self._down.touch()
        signal_all(self.hub, WIRE, signal.SIGSTOP if silently else signal.SIGKILL)

    def come_up(self):
        """Take connections again. What was held up in a silent one now arrives."""
        self._down.unlink(missing_ok=True)
        signal_all(self.hub, WIRE, signal.SIGCONT)

    def skew(self, hours):
        with self._skew_file.open("r+b") as file:
            file.write(struct.pack("q", hours * 3600))
