"""The log of a crash, written so that it can be attached to a public bug report.

It holds only what comes from the code and the installation. Arguments, variables and most exceptions' messages
are left out, because any of them can quote a task, a secret or the environment.
"""

import importlib.metadata
import os
import platform
import time
import traceback
from collections.abc import Sequence
from pathlib import Path

import paw
from paw.cli import catalogue
from paw.errors import PawError
from paw.system import files
from paw.system.run import run

MAX_LOGS = 20
_SAFE_TO_QUOTE = (AttributeError, NameError, ImportError)  # their messages name only parts of the code
_LIBRARIES = ("blessed", "bottle", "inquirer", "mcp", "psutil", "waitress", "watchfiles")


def report(error: Exception, argv: Sequence[str]) -> str:
    """Write the log of an unexpected error, and return the message for the person."""
    summary = f"unexpected {type(error).__name__}: {error}"
    try:
        path = _write(_describe(error, argv))
    except OSError as problem:
        return f"{summary}; its log could not be written ({problem.strerror}), so run again with GIT_PAW_DEBUG=1"
    return f"{summary}; this is a bug in git-paw, so please report it with {path}"


def _write(text: str) -> Path:
    data_folder = files.data_folder()
    data_folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder = data_folder / "crashes"
    folder.mkdir(mode=0o700, exist_ok=True)
    for old in sorted(folder.glob("*.log"), reverse=True)[MAX_LOGS - 1 :]:
        old.unlink(missing_ok=True)
    path = folder / f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{os.getpid()}.log"
    files.write(path, text, 0o600)
    return path


def _describe(error: Exception, argv: Sequence[str]) -> str:
    lines = [
        f"git-paw {paw.__version__}",
        f"command: {_command(argv)}",
        f"Python {platform.python_version()} on {platform.system()} {platform.release()} {platform.machine()}",
        _program_version("git", "--version"),
        _program_version("tmux", "-V"),
        ", ".join(_library_versions()),
        "",
        *_traceback(error),
    ]
    return "\n".join(lines) + "\n"


def _command(argv: Sequence[str]) -> str:
    known = catalogue.COMMANDS | catalogue.HIDDEN | catalogue.ALIASES
    return argv[0] if argv and argv[0] in known else "(not named first)"


def _program_version(program: str, flag: str) -> str:
    try:
        return run([program, flag], timeout=5).out.strip()
    except (PawError, OSError):
        return f"{program} could not be run"


def _library_versions() -> list[str]:
    installed = [found for name in _LIBRARIES for found in importlib.metadata.distributions(name=name)]
    return [f"{library.name} {library.version}" for library in installed]


def _traceback(error: BaseException) -> list[str]:
    """Describe the error, then those that led to it or are grouped in it."""
    lines = []
    errors = [error]
    for one in errors:
        lines.append("Traceback (most recent call last):" if one is error else "\nWhich came from:")
        lines += [frame.rstrip() for frame in traceback.format_tb(one.__traceback__)]
        name = type(one).__qualname__
        lines.append(f"{name}: {one}" if type(one) in _SAFE_TO_QUOTE else name)
        earlier = [one.__cause__ or one.__context__]
        if isinstance(one, BaseExceptionGroup):
            earlier += one.exceptions
        errors.extend(other for other in earlier if other is not None and other not in errors)
    return lines
