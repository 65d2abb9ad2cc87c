"""Which state folder is a repository's. Its name comes from the path, and stays when the repository is moved.

The folder records where the repository was last seen, and the repository carries the folder's name.
"""

import hashlib
import itertools
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from paw.system import files

_CARRIED = "git-paw/state"  # in git's common directory


class Place(NamedTuple):
    common: Path
    root: Path


def folder(key: str) -> Path:
    return files.data_folder() / "repos" / key


def last_seen(key: str) -> Place | None:
    with suppress(OSError):
        return Place(*map(Path, os.fsdecode((folder(key) / "repository").read_bytes()).split("\0")))
    return None


def key_of(common: Path) -> str:
    """A copy gets a key of its own, and so does a new repository where one has moved away from."""
    if key := _carried(common):
        place = last_seen(key)
        if not place or place.common == common or _carried(place.common) != key:
            return key
    names = (os.fsencode(common) + b"\0" * attempt for attempt in itertools.count())
    keys = (hashlib.blake2s(name, digest_size=8).hexdigest() for name in names)
    return next(key for key in keys if not (place := last_seen(key)) or place.common == common)


def record(key: str, place: Place) -> None:
    folder(key).mkdir(parents=True, exist_ok=True, mode=0o700)
    files.write(folder(key) / "repository", f"{place.common}\0{place.root}")
    files.write(place.common / _CARRIED, key)


def leave(common: Path) -> None:
    """For when the state holds nothing that would be missed after a move."""
    with suppress(OSError):
        (common / _CARRIED).unlink()
        (common / _CARRIED).parent.rmdir()


def _carried(common: Path) -> str | None:
    with suppress(OSError, ValueError):
        return bytes.fromhex((common / _CARRIED).read_text()).hex()
    return None
