"""Which state folder is a repository's. Its name comes from the path, and stays when the repository is renamed.

The folder records where the repository was last seen. The repository carries the folder's name beside the inode
of its git directory, which a rename keeps and a copy does not.
"""

import hashlib
import itertools
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from paw.system import files

_TAG = "git-paw/state"  # in git's common directory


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
    """A new clone takes over the state of the one that stood there before, unless that one now stands beside it."""
    key, original = _tag(common)
    if original or (key and (place := last_seen(key)) and place.common == common):
        return key
    for attempt in itertools.count():
        key = hashlib.blake2s(os.fsencode(common) + b"\0" * attempt, digest_size=8).hexdigest()
        if not (place := last_seen(key)):
            break
        if place.common == common and (key, True) not in map(_tag, common.parent.parent.glob(f"*/{common.name}")):
            break
    return key


def is_tagged(key: str, common: Path) -> bool:
    return _tag(common) == (key, True)


def record(key: str, place: Place) -> None:
    """Unless the repository has left that place since the caller found it."""
    if (place.common / "HEAD").exists():
        folder(key).mkdir(parents=True, exist_ok=True, mode=0o700)
        files.write(folder(key) / "repository", f"{place.common}\0{place.root}")
        with suppress(OSError):  # it may be read-only
            files.write(place.common / _TAG, f"{key} {place.common.stat().st_ino}\n")


def _tag(common: Path) -> tuple[str, bool]:
    """The key that it carries, and whether it is the very directory that was given it."""
    with suppress(OSError, ValueError):
        key, inode = (common / _TAG).read_text().split()
        return bytes.fromhex(key).hex(), int(inode) == common.stat().st_ino
    return "", False
