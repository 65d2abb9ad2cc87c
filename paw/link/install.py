"""Runs on a host that lacks this build: says which Python it is, unpacks what the hub sends, and starts that.

The hub passes this file's text to `python -c`, so it imports nothing of git-paw. The build gets the place and the
`launch` line that the built file would give itself, and is cleared out like any other.
"""

import fcntl
import json
import os
import shlex
import shutil
import sys
import tempfile
import zipfile
from importlib.machinery import EXTENSION_SUFFIXES
from typing import IO

GREETING = "git-paw host:"


def platform() -> dict[str, str]:
    """Describe what decides which native libraries this Python can load."""
    suffix = EXTENSION_SUFFIXES[0]
    system = "musl" if "musl" in suffix else sys.platform
    return {"system": system, "machine": os.uname().machine, "python": "{}.{}".format(*sys.version_info)}


def receive(file: IO[bytes]) -> None:
    """Copy the archive from standard input, where its size comes first."""
    left = int(sys.stdin.buffer.readline())
    while left:
        data = sys.stdin.buffer.read(min(left, 1 << 20))
        if not data:
            sys.exit("the copy of git-paw was cut short")
        file.write(data)
        left -= len(data)


def unpack(file: IO[bytes], home: str) -> None:
    """Put the archive's `build` folder at `home`, whole or not at all, and its other files beside that."""
    cache = os.path.dirname(home)
    staging = os.path.join(cache, "unpacking")
    for leftover in (staging, home):
        shutil.rmtree(leftover, ignore_errors=True)
    with zipfile.ZipFile(file) as archive:
        archive.extractall(staging)
    for name in set(os.listdir(staging)) - {"build"}:
        os.replace(os.path.join(staging, name), os.path.join(cache, name))
    with open(os.path.join(staging, "build/sent"), "w"):  # so `host remove` may delete it
        pass
    os.rename(os.path.join(staging, "build"), home)
    os.rmdir(staging)


def launch_line(command: list[str]) -> bytes:
    return os.fsencode(f'if [ -x {shlex.quote(command[0])} ]; then shift; exec {shlex.join(command)} "$@"; fi\n')


def is_installed(home: str, command: list[str]) -> bool:
    """Say whether another session has put this build here meanwhile, and so may be running it."""
    try:
        with open(os.path.join(home, "launch"), "rb") as file:
            return file.read() == launch_line(command)
    except FileNotFoundError:
        return False


def remember(home: str, command: list[str]) -> None:
    """Write the line that starts this build from now on."""
    draft = os.path.join(home, "launch.draft")
    with open(draft, "wb") as file:
        file.write(launch_line(command))
    os.replace(draft, os.path.join(home, "launch"))


def main(home: str) -> None:
    print(f"\n{GREETING} {json.dumps(platform())}", flush=True)
    command = [os.path.realpath(sys.executable), "-I", "-S", os.path.join(home, "git-paw")]
    cache = os.path.dirname(home)
    try:
        os.makedirs(cache, mode=0o700, exist_ok=True)
        with tempfile.TemporaryFile(dir=cache) as archive, open(os.path.join(cache, "lock"), "w") as lock:
            receive(archive)
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not is_installed(home, command):
                unpack(archive, home)
                remember(home, command)
    except OSError as error:
        sys.exit(f"could not unpack git-paw into {cache}: {error.strerror}")
    os.execv(command[0], [*command, "__host"])


if __name__ == "__main__":
    main(sys.argv[1])
