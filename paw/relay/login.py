"""Takes on the environment of a login. sshd gives a command none of it, so the AI CLIs would not be on PATH."""

import os
import shlex
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from paw.errors import PawError
from paw.system.run import kill_group

SHELL_SECONDS = 10
_DUMP = "import os, sys; open(sys.argv[1], 'wb').write(b'\\0'.join(b'='.join(pair) for pair in os.environb.items()))"


def adopt_environment() -> None:
    """Ask the person's shell for its variables: as at a terminal, or else, if that goes elsewhere, as for a script."""
    given_path = os.get_exec_path()
    found = _variables("-i", "-c") or _variables("-c")
    os.environ.update(found)
    os.environ["PATH"] = os.pathsep.join(dict.fromkeys([*os.get_exec_path(), *given_path]))
    for name in ("SSH_AUTH_SOCK", "TMUX", "TMUX_PANE"):  # of that passing shell, if it set them
        if not os.path.exists(os.environ.get(name, "").split(",")[0]):
            os.environ.pop(name, None)


def _variables(*flags: str) -> dict[str, str]:
    shell = os.environ.get("SHELL") or "/bin/sh"
    with tempfile.TemporaryDirectory(prefix="git-paw-", dir="/tmp") as folder:
        script = Path(folder, "dump")
        result = Path(folder, "result")
        script.write_text(f"exec {shlex.join([sys.executable, '-I', '-S', '-c', _DUMP, str(result)])}\n")
        with suppress(OSError, PawError):
            # A dash before its name makes any shell a login shell, and plain words are a command in all of them.
            _run_shell(shell, [f"-{os.path.basename(shell)}", *flags, f"/bin/sh {script}"])
        if not result.exists():
            return {}
        pairs = [os.fsdecode(pair).partition("=") for pair in result.read_bytes().split(b"\0")]
    return {name: value for name, _, value in pairs if name}


def _run_shell(shell: str, argv: list[str]) -> None:
    quiet = subprocess.DEVNULL
    process = subprocess.Popen(argv, executable=shell, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)
    try:
        process.wait(SHELL_SECONDS)
    except subprocess.TimeoutExpired:
        kill_group(process.pid)
        process.wait()
