"""Which state folder is a repository's, through renames, and never another's that once had the same path.

The repository carries the folder's name beside the inode of its git directory, which a rename keeps and a copy
does not. The folder records where the repository was last seen, and that inode.
"""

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


def session_bells() -> Path:
    """Return the folder of those who want to hear when any repository opens a session."""
    return files.data_folder() / "bells"


def last_seen(key: str) -> Place | None:
    """Return where the repository that owns this folder was, if that has been recorded."""
    try:
        paths = os.fsdecode((folder(key) / "repository").read_bytes()).split("\0")
    except OSError:
        return None
    return Place(*map(Path, paths))


def key_of(common: Path) -> str:
    """Name the repository's state folder, which may not exist yet."""
    key, original = _tag(common)
    if original:
        return key
    if key and (place := last_seen(key)) and place.common == common:  # a copy, put back in the original's place
        return key
    return _key_for_path(common)


def _key_for_path(common: Path) -> str:
    """Name the folder of a repository that carries no tag of its own."""
    import hashlib  # it loads OpenSSL, which would cost every command a twentieth of its time

    for attempt in itertools.count():
        key = hashlib.blake2s(os.fsencode(common) + b"\0" * attempt, digest_size=8).hexdigest()
        if not folder(key).exists() or _was_made_for(key, common):
            break
    return key


def is_recorded(key: str, common: Path) -> bool:
    """Say whether the repository and the folder each name the other."""
    return _tag(common) == (key, True) and (folder(key) / "inode").exists()


def record(key: str, place: Place) -> None:
    """Tie the repository to its folder, unless it has left that place since the caller found it."""
    if not (place.common / "HEAD").exists():
        return
    inode = place.common.stat().st_ino
    folder(key).mkdir(parents=True, exist_ok=True, mode=0o700)
    files.write(folder(key) / "repository", f"{place.common}\0{place.root}")
    files.write(folder(key) / "inode", str(inode))
    with suppress(OSError):  # the repository may be read-only
        files.write(place.common / _TAG, f"{key} {inode}\n")


def _was_made_for(key: str, common: Path) -> bool:
    """Say whether a folder that is named after this path belongs to the untagged repository that is there now."""
    place = last_seen(key)
    if place and place.common != common:
        return False
    with suppress(FileNotFoundError):
        if (folder(key) / "inode").read_text() != str(common.stat().st_ino):
            return False
    # Another command may have tagged this very repository since the caller looked.
    beside = [other for other in common.parent.parent.glob(f"*/{common.name}") if other != common]
    if place and (key, True) in map(_tag, beside):
        return False
    # File systems reuse inodes at once. But a new clone holds nothing as old as the state of its predecessor.
    return _oldest_change(common) <= _oldest_change(folder(key))


def _oldest_change(path: Path) -> int:
    """Return the earliest modification time of a folder and of what is directly in it."""
    times = []
    for entry in (path, *path.iterdir()):
        with suppress(FileNotFoundError):
            times.append(entry.lstat().st_mtime_ns)
    return min(times)


def _tag(common: Path) -> tuple[str, bool]:
    """Read the key that a repository carries, and whether it is the very directory that was given it."""
    try:
        key, inode = (common / _TAG).read_text().split()
        return bytes.fromhex(key).hex(), int(inode) == common.stat().st_ino
    except (OSError, ValueError):
        return "", False
