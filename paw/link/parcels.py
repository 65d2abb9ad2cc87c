"""Carries git objects over a link: one pack, with the Git LFS files that its pointers stand for."""

import base64
import hashlib
import os
import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple

from paw.errors import PawError
from paw.link.channel import Channel
from paw.system import trees
from paw.system.git import Git

PART_BYTES = 4 << 20
MAX_BYTES = 8 << 30  # of what has come in parts and has not been used yet
FEW_OBJECTS = 100  # as git's own fetch does, so many are stored singly, and more as a pack
_POINTER_BYTES = range(100, 400)
_POINTER = re.compile(r"^oid sha256:([0-9a-f]{64})$", re.MULTILINE)


class Part(NamedTuple):
    """A piece of a parcel. The last one goes inside the call that needs the objects."""

    name: str
    data: str  # in base64


def existing(git: Git, commits: Iterable[str]) -> list[str]:
    """Keep those of these ids that are commits which the repository has."""
    asked = "".join(f"{commit}\n" for commit in set(commits) if re.fullmatch(r"[0-9a-f]{40,64}", commit))
    if not asked:
        return []
    answers = git("cat-file", "--batch-check=%(objectname) %(objecttype)", input=asked).splitlines()
    return [answer.split()[0] for answer in answers if answer.endswith(" commit")]


def send(channel: Channel, git: Git, wanted: Iterable[str], held: Iterable[str], lfs: Path | None) -> Part | None:
    """Pack the `wanted` commits for a side that has the `held` ones. Send all but the last part, and return that."""
    held = set(held)
    new = set(wanted) - held
    if not new:
        return None
    git = trees.as_stored(git)
    revisions = _revisions(git, new, held)
    with _packed(git, revisions, "--thin") as pack, tempfile.TemporaryFile() as parcel:
        with zipfile.ZipFile(parcel, "w", strict_timestamps=False) as archive:
            with archive.open("pack", "w", force_zip64=True) as entry:
                shutil.copyfileobj(pack, entry)
            for path in _large_files(git, revisions, lfs):
                archive.write(path, path.name)
        return _send_parts(channel, parcel)


def copy(source: Git, target: Git, wanted: Sequence[str], held: Sequence[str]) -> None:
    """Copy commits out of a store that borrows from the target."""
    with _packed(source, _revisions(source, wanted, held), "--local") as pack:
        _store_pack(pack, target)


def _revisions(git: Git, wanted: Iterable[str], held: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in [*wanted, *(f"^{commit}" for commit in existing(git, held))])


@contextmanager
def _packed(git: Git, revisions: str, *options: str) -> Iterator[IO[bytes]]:
    with tempfile.TemporaryFile() as asked, tempfile.TemporaryFile() as pack:
        asked.write(revisions.encode())
        git.pipe("pack-objects", "--revs", "--delta-base-offset", "--stdout", "-q", *options, source=asked, sink=pack)
        pack.seek(0)
        yield pack


def _store_pack(pack: IO[bytes], git: Git) -> None:
    pack.flush()
    count = int.from_bytes(os.pread(pack.fileno(), 4, 8))
    if count >= FEW_OBJECTS:
        git.pipe("index-pack", "--stdin", "--fix-thin", source=pack)
    elif count:
        git.pipe("unpack-objects", "-q", source=pack)


def _send_parts(channel: Channel, parcel: IO[bytes]) -> Part:
    name = os.urandom(8).hex()
    size = parcel.tell()
    parcel.seek(0)
    while True:
        part = Part(name, base64.b64encode(parcel.read(PART_BYTES)).decode())
        if parcel.tell() == size:
            return part
        channel.call("part", part._asdict())


def _large_files(git: Git, revisions: str, lfs: Path | None) -> list[Path]:
    """List the files of the LFS store to which these revisions point."""
    if not lfs or not lfs.is_dir():
        return []
    objects = git("rev-list", "--objects", "--no-object-names", "--stdin", input=revisions)
    small = []
    for line in git("cat-file", "--batch-check", input=objects).splitlines():
        object_id, kind, size = line.split()
        if kind == "blob" and int(size) in _POINTER_BYTES:
            small.append(object_id)
    named = set(_POINTER.findall(git("cat-file", "--batch", input="\n".join(small))))
    paths = [_place(lfs, digest) for digest in sorted(named)]
    return [path for path in paths if path.is_file()]


def _place(lfs: Path, digest: str) -> Path:
    return lfs / digest[:2] / digest[2:4] / digest


def lfs_folder(git: Git, common: Path) -> Path:
    """Return the folder in which Git LFS keeps a repository's files."""
    return common / (git.ask("config", "--type=path", "lfs.storage") or "lfs") / "objects"


class Receiver:
    """Collects the parts of parcels, for the life of one connection."""

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder
        self._files: dict[str, IO[bytes]] = {}

    def add(self, part: Part) -> None:
        if sum(file.tell() for file in list(self._files.values())) > MAX_BYTES:
            raise PawError(f"more than {MAX_BYTES >> 30} GiB of git objects were sent at once")
        if part.name not in self._files:
            self._files[part.name] = tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
        self._files[part.name].write(base64.b64decode(part.data))

    def unpack(self, last: Part | None, git: Git, lfs: Path | None) -> None:
        """Store a parcel's objects in a repository."""
        if not last:
            return
        self.add(last)
        with self._files.pop(last.name) as parcel, zipfile.ZipFile(parcel) as archive:
            for entry in archive.infolist():
                if entry.compress_type != zipfile.ZIP_STORED:
                    raise PawError("a parcel of git objects is not as git-paw makes them")
                with archive.open(entry) as content:
                    if entry.filename == "pack":
                        self._store_pack(content, git)
                    elif lfs:
                        _store_large_file(content, lfs)

    def _store_pack(self, content: IO[bytes], git: Git) -> None:
        with tempfile.TemporaryFile(dir=self._folder) as pack:
            shutil.copyfileobj(content, pack)
            _store_pack(pack, git)


def _store_large_file(content: IO[bytes], lfs: Path) -> None:
    """Store a file under the digest that it really has, whatever it was called."""
    lfs.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=lfs.parent) as folder:
        draft = Path(folder, "draft")
        with draft.open("w+b") as file:
            shutil.copyfileobj(content, file)
            file.seek(0)
            place = _place(lfs, hashlib.file_digest(file, "sha256").hexdigest())
        place.parent.mkdir(parents=True, exist_ok=True)
        draft.replace(place)


def require_whole(git: Git, commits: Sequence[str], held: Iterable[str]) -> None:
    """Raise unless these are commits, and the repository has all that they need beyond the `held` ones."""
    if not commits:
        return
    git = trees.as_stored(git)
    held = set(held)
    present = set(existing(git, [*commits, *held]))
    if not present.issuperset(commits):
        raise PawError("a commit was named and not sent")
    revisions = "".join(f"{line}\n" for line in [*commits, *(f"^{commit}" for commit in held & present)])
    git("rev-list", "--objects", "--quiet", "--stdin", input=revisions)
