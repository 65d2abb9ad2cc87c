"""Files written whole or not at all, and locks that die with their process."""

import fcntl
import io
import os
import stat
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from paw.errors import PawError

MANAGED = ("# >>> git-paw (managed) >>>", "# <<< git-paw (managed) <<<")
MAX_BYTES = 16 << 20  # of any one input, unless its reader sets a lower limit
_OTHERS_RIGHTS = stat.S_IRWXG | stat.S_IRWXO
_MACOS_FOLDER = "Library/Application Support/git-paw"


class TooLarge(PawError):
    """An input is past its limit."""

    def __init__(self, source: object, limit: int) -> None:
        size = f"{limit >> 20} MiB" if limit >= 1 << 20 else f"{limit >> 10} KiB"
        super().__init__(f"{source} is larger than {size}, the most that git-paw reads; shorten it")


def user_folder(variable: str, default: str, contents: tuple[str, ...]) -> Path:
    """Find git-paw's folder under an XDG variable, or under the system's usual place.

    On macOS the usual place stays in use while it holds some of `contents` and the variable's place holds none.
    """
    on_macos = sys.platform == "darwin"
    usual = Path.home() / _MACOS_FOLDER if on_macos else Path.home() / default / "git-paw"
    chosen = Path(os.environ.get(variable, ""), "git-paw")
    if not chosen.is_absolute():
        return usual
    if on_macos and _holds_any(usual, contents) and not _holds_any(chosen, contents):
        return usual
    return chosen


def _holds_any(folder: Path, names: tuple[str, ...]) -> bool:
    return any((folder / name).exists() for name in names)


def config_folder() -> Path:
    return user_folder("XDG_CONFIG_HOME", ".config", ("config.toml", "agent-skills", "scenarios"))


def data_folder() -> Path:
    folder = user_folder("XDG_DATA_HOME", ".local/share", ("repos", "shared"))
    return folder.resolve()  # as git records a worktree in it


def read_limited(file: IO[bytes], source: object, limit: int = MAX_BYTES) -> bytes:
    """Read a file or a pipe to its end, and refuse it as soon as it passes the limit."""
    pieces = []
    size = 0
    while piece := file.read(1 << 16):
        size += len(piece)
        if size > limit:
            raise TooLarge(source, limit)
        pieces.append(piece)
    return b"".join(pieces)


def decode(data: bytes, source: object) -> str:
    """Turn what a person saved into text: UTF-8, with or without a BOM, and any line ending."""
    try:
        return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig").read()
    except UnicodeDecodeError as error:
        raise PawError(f"{source} is not UTF-8 text (byte {error.start}); save it as UTF-8") from error


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    """Read a file that the person named or keeps. For a path under a checkout, use `checkouts.read_text`."""
    try:
        with open(path, "rb") as file:
            data = read_limited(file, path, limit)
    except OSError as error:
        raise PawError(f"cannot read {path}: {error.strerror}") from error
    return decode(data, path)


def read_input(limit: int = MAX_BYTES) -> str:
    """Read standard input as `read_text` reads a file."""
    data = read_limited(sys.stdin.buffer, "standard input", limit)
    return decode(data, "standard input")


def write(path: Path, content: str | bytes, mode: int = 0o644) -> bool:
    """Replace a file in one step, unless it already has this content, and say whether it changed.

    For a path under a checkout, use `checkouts.write`.
    """
    data = os.fsencode(content)
    try:
        return replace(str(path), data, mode)
    except FileNotFoundError:
        path.parent.mkdir(parents=True, exist_ok=True)
        return replace(str(path), data, mode)


def replace(name: str, data: bytes, mode: int, folder: int | None = None) -> bool:
    """Do the work of `write`. With `folder`, an open directory, the name is looked up in that."""
    if _already_holds(name, data, mode, folder):
        return False
    parent, base = os.path.split(name)
    draft = os.path.join(parent, f".{base}.{os.urandom(4).hex()}")
    try:
        create(draft, data, mode, folder)
        os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
    except BaseException:
        with suppress(FileNotFoundError):
            os.unlink(draft, dir_fd=folder)
        raise
    return True


def create(name: str, data: bytes, mode: int, folder: int | None = None) -> None:
    """Write a new file where nothing will read it before it is whole."""
    descriptor = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode, dir_fd=folder)
    try:
        while data:
            written = os.write(descriptor, data)
            data = data[written:]
    finally:
        os.close(descriptor)


def _already_holds(name: str, data: bytes, mode: int, folder: int | None) -> bool:
    """Say whether a plain file holds this data, can be run if `mode` says so, and is private if `mode` says so."""
    try:
        facts = os.stat(name, dir_fd=folder, follow_symlinks=False)
    except FileNotFoundError:
        return False
    if not stat.S_ISREG(facts.st_mode) or facts.st_size != len(data):
        return False
    if facts.st_mode & stat.S_IXUSR != mode & stat.S_IXUSR:
        return False
    if facts.st_mode & _OTHERS_RIGHTS and not mode & _OTHERS_RIGHTS:
        return False
    descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    with open(descriptor, "rb") as file:
        return file.read(len(data) + 1) == data


def tail(file: IO[bytes], size: int) -> bytes:
    """Read the last bytes of a file that a program may still be writing. Its position stays as it is."""
    length = os.fstat(file.fileno()).st_size
    return os.pread(file.fileno(), size, max(length - size, 0))


class LeadsOutside(PawError):
    """A path under a checkout leads out of it, or into git's own files."""


def inside(folder: Path, name: str) -> Path:
    """Return `folder/name`, unless it leads out of the folder or into `.git`, as a link in a clone can.

    This is for a path that another program is given. git-paw itself reads and writes through `checkouts`.
    """
    real_parts(folder, name)
    return folder / name


def real_parts(folder: Path | str, name: str) -> list[str]:
    """List the steps from `folder` to where `name` really is, once its links are followed."""
    parts = name.split("/")
    if not _lead_straight_down(folder, parts):
        parts = _resolved_parts(folder, name)
    if ".git" in map(str.lower, parts):
        raise LeadsOutside(f"{Path(folder, name)} leads into .git, so git-paw will not use it; remove the link")
    return parts


def _lead_straight_down(folder: Path | str, parts: list[str]) -> bool:
    """Say whether each step is a plain name and no link. That is usual, and much quicker to check than to resolve."""
    path = str(folder)
    for part in parts:
        path = f"{path}/{part}"
        if part in ("", ".", "..") or os.path.islink(path):
            return False
    return True


def _resolved_parts(folder: Path | str, name: str) -> list[str]:
    top = os.path.join(os.path.realpath(folder), "")
    real = os.path.join(os.path.realpath(os.path.join(top, name)), "")
    if not real.startswith(top):
        raise LeadsOutside(f"{Path(folder, name)} leads outside {folder}, so git-paw will not use it; remove the link")
    return real[len(top) :].split("/")[:-1]


def with_block(text: str, start: str, end: str, body: str) -> str:
    """Replace or add git-paw's marked block in a text, or take it out if `body` is empty."""
    block = ""
    if body:
        block = f"{start}\n{body.rstrip()}\n{end}\n"
    if "\r\n" in text:
        block = block.replace("\n", "\r\n")
    before, _, rest = text.partition(start)
    _, has_block, after = rest.partition(end)
    if has_block:
        return before + block + after.removeprefix("\r").removeprefix("\n")
    if block and text and not text.endswith("\n"):
        text += "\n"
    return text + block


class Busy(PawError):
    """Another process holds the lock."""


@contextmanager
def locked(path: Path, timeout: float, busy: str = "another git-paw command is still running") -> Iterator[None]:
    """Hold a lock for the block, or raise Busy with these words once the time is up. The file names its holder."""
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW
    with open(os.open(path, flags, 0o666), "a") as file:
        deadline = time.monotonic() + timeout
        while not _try_lock(file, fcntl.LOCK_EX):
            if time.monotonic() >= deadline:
                holder = path.read_text() or "unknown"
                raise Busy(f"{busy} (process {holder})")
            time.sleep(0.01)  # flock cannot wait with a deadline
        file.truncate(0)
        file.write(str(os.getpid()))
        file.flush()
        yield


@contextmanager
def shared(path: Path) -> Iterator[bool]:
    """Hold a lock that any number may share, and yield whether nobody else does. Callers must enter one at a time."""
    with open(path, "a") as file:
        is_first = _try_lock(file, fcntl.LOCK_EX)
        fcntl.flock(file, fcntl.LOCK_SH)
        yield is_first


def lock_holder(path: Path) -> int | None:
    """Return the id of the process that holds this lock, if one does."""
    with suppress(FileNotFoundError), open(path) as file:
        if not _try_lock(file, fcntl.LOCK_SH):
            return int(file.read() or 0) or None
    return None


def _try_lock(file: IO[str], kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
