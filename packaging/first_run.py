"""The built file's `__main__`: unpack into the cache, remember this Python, and start the unpacked copy.

The shell header comes here only while no Python is remembered. It also runs this file under Pythons that
are too old, to learn that they are, so the syntax keeps to what Python 3.6 can read.
"""

import fcntl
import json
import os
import shlex
import shutil
import sys
import zipfile
from importlib.machinery import EXTENSION_SUFFIXES


def objection(target: str, abi: str) -> str:
    """Why this Python cannot run a file built for the target, or nothing if it can."""
    major, minor = sys.version_info[:2]
    if (major, minor) < (3, 11):
        return f"Python {major}.{minor} is too old"
    # The suffix of native modules also tells PyPy, musl and free-threaded builds apart.
    suffix, machine = EXTENSION_SUFFIXES[0], os.uname().machine
    if suffix != f".cpython-{major}{minor}-{abi}.so" or not target.endswith(machine):
        return f"this file is for standard CPython on {target}, not {suffix[1:-3]} on {machine}"
    try:
        import sqlite3  # noqa: F401
    except ImportError:
        return "this Python was built without sqlite3"
    return ""


def lasting_python() -> str:
    """This interpreter by the name likeliest to last: outside any virtualenv, and with its version."""
    base: str = getattr(sys, "_base_executable", sys.executable)
    versioned = os.path.join(os.path.dirname(base), f"python3.{sys.version_info.minor}")
    return versioned if os.path.exists(versioned) and os.path.samefile(versioned, base) else base


def cache_folder() -> str:
    folder = os.environ.get("XDG_CACHE_HOME", "")
    return os.path.join(folder if os.path.isabs(folder) else os.path.expanduser("~/.cache"), "git-paw")


def install(archive: zipfile.ZipFile, home: str, sdk: str) -> None:
    """Fill `home` with the boot script and the libraries; it appears whole or not at all."""
    cache = os.path.dirname(home)
    os.makedirs(cache, mode=0o700, exist_ok=True)
    with open(os.path.join(cache, "lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if os.path.exists(os.path.join(home, "git-paw")):
            return
        staging = os.path.join(cache, "unpacking")
        for leftover in (staging, home):
            shutil.rmtree(leftover, ignore_errors=True)
        # Still packed, but copied now: the built file may be replaced before anything imports the SDK.
        if not os.path.exists(os.path.join(cache, sdk)):
            os.rename(archive.extract(sdk, staging), os.path.join(cache, sdk))
        for entry in archive.infolist():
            if entry.filename == "git-paw" or entry.filename.startswith("lib/"):
                path = archive.extract(entry, staging)
                if entry.external_attr >> 16 & 0o100:
                    os.chmod(path, 0o755)
        os.rename(staging, home)


def remember(home: str, command: "list[str]") -> None:
    """Write the line that the header reads on later runs. Its own path is the header's first argument."""
    python, boot = shlex.quote(command[0]), shlex.quote(command[-1])
    draft = os.path.join(home, f"launch.{os.getpid()}")
    with open(draft, "wb") as file:
        line = f'if [ -x {python} ] && [ -r {boot} ]; then shift; exec {shlex.join(command)} "$@"; fi\n'
        file.write(os.fsencode(line))
    os.replace(draft, os.path.join(home, "launch"))


def main() -> None:
    # Everything is read through one open file, so an upgrade in the meantime cannot mix two versions.
    with zipfile.ZipFile(sys.argv[0]) as archive:
        build = json.loads(archive.read("build.json"))
        unfit = objection(build["target"], build["abi"])
        if sys.argv[1:] == ["--probe-python"]:
            sys.stdout.buffer.write(os.fsencode(unfit or lasting_python()))
            sys.exit(1 if unfit else 0)
        if unfit:
            sys.exit(f"error: {unfit}. git-paw needs Python 3.11 or later for {build['target']}.")
        home = os.path.join(cache_folder(), build["key"])
        command = [lasting_python(), "-I", "-S", os.path.join(home, "git-paw")]
        try:
            install(archive, home, build["sdk"])
            remember(home, command)
        except OSError as error:
            sys.exit(
                f"error: could not unpack git-paw into {cache_folder()}: {error.strerror}.\n"
                "Set XDG_CACHE_HOME to a folder that you can write to."
            )
    os.execv(command[0], command + sys.argv[1:])


if __name__ == "__main__":
    main()
