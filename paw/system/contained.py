"""Runs a command so that everything it started has ended when it is over."""

import os
import select
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from paw.errors import PawError
from paw.system.run import Env, started

_ROUNDS = 10  # a process may start another as it ends


class Command:
    def __init__(self, reaper: "subprocess.Popen[bytes]") -> None:
        self._reaper = reaper

    def wait(self, seconds: float) -> int | None:
        """Return the exit status, or None if the command is still running after that long."""
        assert self._reaper.stdout
        if not select.select([self._reaper.stdout], [], [], seconds)[0]:
            return None
        printed = os.read(self._reaper.stdout.fileno(), 16)
        if printed:
            return int(printed)
        return self._reaper.wait() or 1  # the reaper was killed


@contextmanager
def running(argv: Sequence[str], cwd: Path, env: Env, log: IO[bytes], mark: str) -> Iterator[Command]:
    """Start the command. `mark` names a variable in `env` whose value no unrelated process has."""
    reaper_argv = [sys.executable, "-I", "-S", str(Path(__file__).with_name("reaper.py")), *argv]
    with started(reaper_argv, cwd=cwd, env=env, stderr=log, group=True) as reaper:
        try:
            yield Command(reaper)
        finally:
            _end_descendants(reaper.pid, mark, env[mark])
            reaper.kill()


def _end_descendants(reaper: int, mark: str, value: str) -> None:
    from paw.system import processes

    for _ in range(_ROUNDS):
        family = processes.family([reaper], mark, [value])
        left = [process for process in family if process.pid != reaper and processes.alive(process)]
        if not left:
            return
        processes.end(left)
    raise PawError(f"process {left[0].pid}, which the command started, could not be ended; end it, then try again")
