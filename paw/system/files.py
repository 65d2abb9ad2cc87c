"""Files written whole or not at all, and locks that die with their process."""

import fcntl
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from paw.errors import PawError

MANAGED = ("# >>> git-paw (managed) >>>", "# <<< git-paw (managed) <<<")


def user_folder(variable: str, default: str) -> Path:
    if sys.platform == "darwin":
        return Path.home() / "Library/Application Support/git-paw"
    chosen = Path(os.environ.get(variable, ""))
    return (chosen if chosen.is_absolute() else Path.home() / default) / "git-paw"


def config_folder() -> Path:
    return user_folder("XDG_CONFIG_HOME", ".config")


def data_folder() -> Path:
    return user_folder("XDG_DATA_HOME", ".local/share").resolve()  # as git records a worktree in it


def read_text(path: Path) -> str:
    """A file that a person saved: UTF-8, with or without a BOM, and any line ending."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise PawError(f"{path} is not UTF-8 text (byte {error.start}); save it as UTF-8") from error
    except OSError as error:
        raise PawError(f"cannot read {path}: {error.strerror}") from error


def write(path: Path, content: str | bytes, mode: int = 0o644) -> bool:
    """Replace a file in one step, unless it already has this content. Says whether it changed."""
    data = os.fsencode(content)
    if path.is_file() and path.read_bytes() == data and path.stat().st_mode & 0o100 == mode & 0o100:
        return False
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(data)
        draft.replace(path)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise
    return True


def tail(file: IO[bytes], size: int) -> bytes:
    """The last bytes of a file that a program may still be writing; its position stays as it is."""
    return os.pread(file.fileno(), size, max(os.fstat(file.fileno()).st_size - size, 0))


def inside(folder: Path, name: str) -> Path:
    """`folder/name`, refused if it would lead elsewhere, as a symlink in a cloned repository can."""
    path = folder / name
    if not path.resolve().is_relative_to(folder.resolve()):
        raise PawError(f"{path} leads outside {folder}, so git-paw will not use it")
    return path


def with_block(text: str, start: str, end: str, body: str) -> str:
    """The text with git-paw's marked block replaced or added, or taken out if `body` is empty."""
    block = f"{start}\n{body.rstrip()}\n{end}\n" if body else ""
    if "\r\n" in text:
        block = block.replace("\n", "\r\n")
    before, found, rest = text.partition(start)
    if found and end in rest:
        return before + block + rest.partition(end)[2].removeprefix("\r").removeprefix("\n")
    return text + ("\n" if block and text and not text.endswith("\n") else "") + block


class Busy(PawError):
    """Another process holds the lock."""


@contextmanager
def locked(path: Path, timeout: float, busy: str = "another git-paw command is still running") -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    with open(path, "a") as file:
        deadline = time.monotonic() + timeout
        while True:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() >= deadline:
                    raise Busy(f"{busy} (process {path.read_text() or 'unknown'})") from None
                time.sleep(0.01)  # flock cannot wait with a deadline
        file.truncate(0)
        file.write(str(os.getpid()))
        file.flush()
        yield


def lock_holder(path: Path) -> int | None:
    """The process that holds this lock, if one does."""
    try:
        with open(path) as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return int(path.read_text() or 0) or None
    except FileNotFoundError:
        pass
    return None
