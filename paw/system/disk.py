"""Moves, copies and measures whole folders, never following a link."""

import errno
import os
import shutil
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from paw.errors import PawError
from paw.system.run import Result, run

MACOS = sys.platform == "darwin"
COPY_SECONDS = 24 * 3600


def is_folder(path: Path | str) -> bool:
    """Say whether this is a folder itself, and not a link to one."""
    return os.path.isdir(path) and not os.path.islink(path)


def walk(path: Path | str) -> Iterator[tuple[str, int]]:
    """Yield the path and size of everything at or under `path` that is not a folder."""
    if not is_folder(path):
        with suppress(OSError):
            yield str(path), os.lstat(path).st_size
        return
    waiting = [str(path)]
    while waiting:
        with suppress(OSError), os.scandir(waiting.pop()) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(entry.path)
                else:
                    yield entry.path, entry.stat(follow_symlinks=False).st_size


def size(paths: Iterable[Path]) -> int:
    """Add up the bytes of all files at or under these paths."""
    return sum(length for path in paths for _, length in walk(path))


def is_within(paths: Iterable[Path], most_files: int, most_bytes: int) -> bool:
    """Say whether these paths hold no more than so much, without looking further than that."""
    for path in paths:
        for _, length in walk(path):
            most_files -= 1
            most_bytes -= length
            if most_files < 0 or most_bytes < 0:
                return False
    return True


def occupant(root: Path, name: str) -> str | None:
    """Return what stands where a file of this name would go: the name itself, or a file in place of a parent."""
    parts = name.split("/")
    for depth in range(1, len(parts) + 1):
        candidate = "/".join(parts[:depth])
        path = f"{root}/{candidate}"
        if not os.path.lexists(path):
            return None
        if depth == len(parts) or not is_folder(path):
            return candidate
    return None


def outermost(names: Iterable[str]) -> list[str]:
    """Drop the names that lie inside another of them."""
    every = set(names)
    return sorted(name for name in every if every.isdisjoint(parents(name)))


def parents(name: str) -> Iterator[str]:
    """Yield the folders that lead to a relative path, innermost first."""
    while "/" in name:
        name = name.rpartition("/")[0]
        yield name


def copy(source: Path, target: Path) -> None:
    """Copy a file, link or folder with its modes and times. The target appears whole or not at all."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".paw-copy-{os.urandom(4).hex()}")
    try:
        if is_folder(source):
            copy_directly(source, draft)
        else:
            shutil.copy2(source, draft, follow_symlinks=False)
        os.rename(draft, target)
    except BaseException:
        delete(draft)
        raise


def copy_directly(source: Path, target: Path) -> None:
    """Copy to a free place, sharing blocks where the file system can.

    Unlike `copy`, this may leave half a target. But it writes under no other name, which git might not ignore.
    """
    if os.path.lexists(target):
        raise FileExistsError(f"{target} already exists")
    sharing = "-c" if MACOS else "--reflink=auto"
    result = _cp(source, target, sharing)
    if result.code and MACOS:
        # -c fails across volumes and on any but APFS. By then it has made the folders, which cp would now copy into.
        delete(target)
        result = _cp(source, target)
    if result.code:
        cause = result.err.partition("\n")[0].rpartition(": ")[2]  # cp repeats it for every file
        raise PawError(f"could not copy {source} into {target.parent}: {cause}")


def _cp(source: Path, target: Path, *options: str) -> Result:
    return run(["cp", *options, "-RPp", "--", source, target], timeout=COPY_SECONDS, check=False)


def move(source: Path, target: Path) -> None:
    """Move a file, link or folder to a free place. Across disks, the source goes only once its copy is whole."""
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.rename(source, target)
    except PermissionError:
        with _writable(source.parent), _writable(target.parent), _writable(source, afterwards=target):
            os.rename(source, target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        copy(source, target)
        leftover = source.with_name(f".paw-trash-{os.urandom(4).hex()}")
        os.rename(source, leftover)
        delete(leftover)


def delete(path: Path) -> None:
    """Delete a file, link or folder, also one that a tool has left read-only."""
    if not is_folder(path):
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except PermissionError:
        run(["chmod", "-R", "u+rwx", path], check=False)
        shutil.rmtree(path)


@contextmanager
def _writable(folder: Path, afterwards: Path | None = None) -> Iterator[None]:
    """Let the owner write to a folder for a moment. `afterwards` is where it will be if the block succeeds."""
    mode = stat.S_IMODE(folder.lstat().st_mode)
    if not is_folder(folder) or mode & stat.S_IWUSR:
        yield
        return
    folder.chmod(mode | stat.S_IWUSR)
    with ExitStack() as on_failure:
        on_failure.callback(folder.chmod, mode)
        yield
        on_failure.pop_all()
    (afterwards or folder).chmod(mode)
