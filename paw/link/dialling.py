"""Opens one session on a host, and has this very build of git-paw answer on it.

The only command that the host's login shell sees is `sh`, which every shell can run. The rest goes to that on
standard input, and whatever is printed before git-paw's greeting is skipped.
"""

import json
import os
import shlex
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from paw.config.hosts import Host
from paw.errors import Unreachable
from paw.link import build_copy, install, transport, wire
from paw.link.channel import Channel, Lines, Server, write_all
from paw.progress import Progress, quietly
from paw.system import environment, files
from paw.system.run import started

GREETING_SECONDS = 30
ATTENDED_SECONDS = 300  # where ssh may be asking the person something
# Other kinds of Python cannot load the native libraries. A `t` marks a free-threaded one.
_PROBE = """\
import sqlite3, sys
assert sys.version_info >= (3, 11) and sys.implementation.name == "cpython" and "t" not in sys.abiflags
"""
# If sshd's PATH has no Python, that of a login is tried: first as for a script, and then as at a terminal.
# The braces make sh read all of this before it runs any, so it takes nothing that is meant for git-paw.
_SCRIPT = """\
{{
PATH=$PATH:$HOME/.local/bin:/usr/local/bin:/opt/homebrew/bin
case ${{XDG_CACHE_HOME:-}} in /*) home=$XDG_CACHE_HOME ;; *) home=$HOME/.cache ;; esac
home=$home/git-paw/{key}
set -- - __host
[ ! -r "$home/launch" ] || . "$home/launch"
install() {{
    for python in python3 python3.15 python3.14 python3.13 python3.12 python3.11 "$@"; do
        "$python" -I -S -c {probe} </dev/null >/dev/null 2>&1 && exec "$python" -I -S -c {installer} "$home"
    done
}}
install "$HOME"/.pyenv/versions/*/bin/python3
for flag in -l -il; do
    PATH=$(echo 'echo ""; exec printenv PATH' | "${{SHELL:-sh}}" $flag 2>/dev/null | tail -n 1):$PATH
    install
done
echo 'it has no Python 3.11 or later with sqlite3; install one there' >&2
exit 1
}}
"""


def silence_seconds() -> float:
    """Return for how long a link may be silent before it counts as dead."""
    return float(os.environ.get("GIT_PAW_SILENCE_SECONDS") or 20)


@contextmanager
def dial(
    name: str, host: Host, serve: Server, may_ask: bool = False, progress: Progress = quietly
) -> Iterator[Channel]:
    """Yield a channel to the host. The caller runs it. A failure to reach the host says what ssh said."""
    argv = [*transport.prefix(name, host, may_ask), "sh"]
    patience = ATTENDED_SECONDS if may_ask else GREETING_SECONDS
    # A file, since ssh's shared connection keeps its standard error open.
    with tempfile.TemporaryFile() as errors:
        try:
            with started(argv, cwd="/", env=environment.inherited(), stdin=subprocess.PIPE, stderr=errors) as process:
                assert process.stdin and process.stdout
                lines = Lines(process.stdout.fileno())
                _start_git_paw(lines, process.stdin.fileno(), patience, progress)
                channel = Channel(lines, process.stdin.fileno(), serve, silence_seconds())
                try:
                    yield channel
                finally:
                    process.kill()
                    channel.let_go()
        except (Unreachable, BrokenPipeError) as error:
            printed = files.tail(errors, 4000).decode(errors="replace")
            raise Unreachable(transport.explain(name, host, printed) or str(error)) from error


def _start_git_paw(lines: Lines, output: int, patience: float, progress: Progress) -> None:
    installer = shlex.quote(Path(install.__file__).read_text())
    script = _SCRIPT.format(key=build_copy.key(), probe=shlex.quote(_PROBE), installer=installer)
    with suppress(BrokenPipeError):  # the end of its output says so too, once it has said why
        write_all(output, script.encode())
    wanted = _greeting(lines, patience)
    if wanted:
        progress("Copying git-paw there…")
        _send_build(wire.decode(build_copy.Platform, wanted), output)
        _greeting(lines, ATTENDED_SECONDS)


def _greeting(lines: Lines, patience: float) -> Any:
    """Read up to a greeting. The installer's has a platform, and git-paw's own is empty."""
    deadline = time.monotonic() + patience
    start = install.GREETING.encode()
    while time.monotonic() < deadline:
        line = lines.read(patience)
        if line is None:
            raise Unreachable("the connection ended at once")
        if line.startswith(start):
            with suppress(ValueError):
                return json.loads(line.removeprefix(start))
    raise Unreachable(f"git-paw did not start there within {patience:g} s")


def _send_build(platform: build_copy.Platform, output: int) -> None:
    with tempfile.TemporaryFile() as archive:
        build_copy.pack(platform, archive)
        write_all(output, f"{archive.tell()}\n".encode())
        archive.seek(0)
        while data := archive.read(1 << 20):
            write_all(output, data)
