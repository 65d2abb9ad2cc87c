"""The way to read and write under a checkout, where a clone or an agent may have put a link at any path.

A link that stays among the checkout's files is followed. One that leads out of it, or into `.git`, raises
`files.LeadsOutside`. The real path is then opened one folder at a time with links refused, so a link that
appears after the check is not followed either.
"""

import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from paw.errors import PawError
from paw.system import files

_FLAGS = {
    "rb": os.O_RDONLY,
    "ab": os.O_WRONLY | os.O_APPEND | os.O_CREAT,
    "a+b": os.O_RDWR | os.O_APPEND | os.O_CREAT,
}


def read(checkout: Path, name: str, limit: int = files.MAX_BYTES) -> bytes | None:
    """Read a file's bytes, or return None if there is no such file."""
    try:
        with open_file(checkout, name) as file:
            return files.read_limited(file, checkout / name, limit)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise PawError(f"cannot read {checkout / name}: {error.strerror}") from error


def read_text(checkout: Path, name: str, limit: int = files.MAX_BYTES) -> str | None:
    """Read a file that a person saved, or return None if there is no such file."""
    data = read(checkout, name, limit)
    return None if data is None else files.decode(data, checkout / name)


def write(checkout: Path, name: str, content: str | bytes, mode: int = 0o644, through_link: bool = False) -> bool:
    """Replace a file in one step, making its folders, and say whether it changed.

    If the file is itself a link, the link is replaced, so that no other file is overwritten. `through_link`
    changes its target instead, which suits an edit of a person's file such as AGENTS.md.
    """
    parts = files.real_parts(checkout, name)
    if not through_link:
        parts = _parts_of_link(checkout, name)
    with _folder(checkout, parts[:-1], create=True) as folder:
        return files.replace(parts[-1], os.fsencode(content), mode, folder)


def open_file(checkout: Path, name: str, how: str = "rb", mode: int = 0o600) -> IO[bytes]:
    """Open a plain file as "rb", "ab" or "a+b", for a log that is too long to handle whole.

    Appending makes the file and its folders, and refuses a file that is itself a link.
    """
    parts = files.real_parts(checkout, name) or ["."]
    appending = how != "rb"
    if appending and parts != _parts_of_link(checkout, name):
        raise PawError(f"{checkout / name} is a link, so git-paw will not add to it; remove the link")
    with _folder(checkout, parts[:-1], create=appending) as folder:
        descriptor = os.open(parts[-1], _FLAGS[how] | os.O_NOFOLLOW | os.O_NONBLOCK, mode, dir_fd=folder)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise PawError(f"cannot use {checkout / name}: it is not a plain file")
    return open(descriptor, how)


def names(checkout: Path, name: str) -> list[str]:
    """List a folder in order. One that does not exist is empty."""
    try:
        with _folder(checkout, files.real_parts(checkout, name), create=False) as folder:
            return sorted(os.listdir(folder))
    except (FileNotFoundError, NotADirectoryError):
        return []


def delete(checkout: Path, name: str) -> None:
    """Delete a file, if it is there. Of a link, only the link goes."""
    parts = _parts_of_link(checkout, name)
    with suppress(FileNotFoundError), _folder(checkout, parts[:-1], create=False) as folder:
        os.unlink(parts[-1], dir_fd=folder)


def _parts_of_link(checkout: Path, name: str) -> list[str]:
    """List the real steps to `name`, without following it if it is a link."""
    parent, base = os.path.split(name)
    return [*files.real_parts(checkout, parent), base]


@contextmanager
def _folder(checkout: Path, parts: Sequence[str], create: bool) -> Iterator[int]:
    """Open the folder that these steps lead to, following no link."""
    folder = os.open(checkout, os.O_RDONLY | os.O_DIRECTORY)
    try:
        for part in parts:
            if create:
                with suppress(FileExistsError):
                    os.mkdir(part, dir_fd=folder)
            outer = folder
            folder = os.open(part, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=outer)
            os.close(outer)
        yield folder
    finally:
        os.close(folder)
