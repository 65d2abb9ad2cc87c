"""Packs the running git-paw for a host, so that both ends of a link run the same code."""

import hashlib
import os
import shutil
import sys
import tempfile
import zipfile
from functools import cache
from pathlib import Path
from typing import IO, NamedTuple

import paw
from paw.errors import PawError
from paw.link import install
from paw.system import files
from paw.system.run import run
from paw.system.text import one_line

_PACKAGE = Path(paw.__file__).parent
_PINS = ("core.txt", "mcp.txt")
# pip takes the tags of older systems by itself, except those for musl.
_WHEEL_TAGS = {"linux": ["manylinux2014"], "musl": ["musllinux_1_2", "musllinux_1_1"], "darwin": ["macosx_11_0"]}
_MACHINES = ("x86_64", "aarch64", "arm64")
_BOOT = """\
import sys

sys.path.append(__file__.rpartition("/")[0] + "/lib")
from paw.cli.main import main

sys.exit(main())
"""


class Platform(NamedTuple):
    system: str
    machine: str
    python: str


@cache
def key() -> str:
    """Name this build. An installed or checked-out git-paw is named by the state of its files."""
    unpacked = _unpacked()
    if unpacked:
        return unpacked.name
    digest = hashlib.sha256()
    for name, path in sorted(_own_files().items()):
        facts = path.stat()
        digest.update(f"{name} {facts.st_size} {facts.st_mtime_ns}\n".encode())
    return digest.hexdigest()[:16]


@cache
def made_at() -> float:
    """Say when this build came to this machine, so that the later of two can be told."""
    unpacked = _unpacked()
    paths = [unpacked / "git-paw"] if unpacked else _own_files().values()
    return max(path.stat().st_mtime for path in paths)


def pack(platform: Platform, file: IO[bytes]) -> None:
    """Write the archive that `install.unpack` takes."""
    unpacked = _unpacked()
    here = Platform(**install.platform())
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive:
        if unpacked and (platform.system, platform.machine) == (here.system, here.machine):
            _add_unpacked(archive, unpacked)
            return
        for name, path in (_files_in(_libraries(platform)) | _own_files()).items():
            archive.write(path, f"build/lib/{name}")
        archive.writestr("build/git-paw", _BOOT)


def _unpacked() -> Path | None:
    """Return the folder into which the built file has unpacked itself, if that is what runs."""
    home = _PACKAGE.parent.parent
    return home if (home / "launch").exists() and (home / "git-paw").is_file() else None


def _add_unpacked(archive: zipfile.ZipFile, home: Path) -> None:
    for name, path in _files_in(home).items():
        if not name.startswith("launch"):
            archive.write(path, f"build/{name}")
    loader = home / "lib/lazy_sdk.py"
    for sdk in home.parent.glob("mcp-*.zip"):
        if loader.exists() and sdk.name in loader.read_text():
            archive.write(sdk, sdk.name, zipfile.ZIP_STORED)


def _own_files() -> dict[str, Path]:
    """List git-paw's own files by their place in a build. A checkout has the helpers and pins beside the package."""
    found = {f"paw/{name}": path for name, path in _files_in(_PACKAGE).items()}
    if not (_PACKAGE / "helpers").exists():
        found |= {f"paw/helpers/{name}": path for name, path in _files_in(_PACKAGE.parent / "helpers").items()}
        found |= {f"paw/packaging/{name}": _PACKAGE.parent / "packaging" / name for name in _PINS}
    return found


def _files_in(folder: Path) -> dict[str, Path]:
    found = {}
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name != "__pycache__"]
        for name in names:
            path = Path(parent, name)
            found[str(path.relative_to(folder))] = path
    return found


def _libraries(platform: Platform) -> Path:
    """Return a folder of the pinned libraries for a platform, which pip downloads once."""
    is_python = platform.python.replace(".", "", 1).isdecimal()
    if platform.system not in _WHEEL_TAGS or platform.machine not in _MACHINES or not is_python:
        raise PawError(f"git-paw does not run on {platform.system} {platform.machine}")
    pins = [_own_files()[f"paw/packaging/{name}"] for name in _PINS]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in pins)).hexdigest()[:16]
    parent = files.user_folder("XDG_CACHE_HOME", ".cache", ()) / "for-hosts"
    folder = parent / "-".join([*platform, digest])
    parent.mkdir(parents=True, exist_ok=True)
    with files.locked(parent / "lock", 900):
        if not folder.exists():
            _download(pins, platform, folder)
    return folder


def _download(pins: list[Path], platform: Platform, folder: Path) -> None:
    staging = Path(tempfile.mkdtemp(dir=folder.parent))
    options = ["--quiet", "--no-input", "--no-deps", "--no-compile", "--only-binary=:all:", "--implementation=cp"]
    options += [f"--python-version={platform.python}", f"--target={staging}"]
    options += ["--no-user"]  # a pip.conf may say otherwise, and pip refuses that with --target
    options += [f"--platform={tag}_{platform.machine}" for tag in _WHEEL_TAGS[platform.system]]
    options += [f"--requirement={path}" for path in pins]
    result = run([sys.executable, "-P", "-m", "pip", "install", *options], cwd=staging, timeout=900, check=False)
    if result.code:
        shutil.rmtree(staging, ignore_errors=True)
        cause = one_line(result.err.strip().rpartition("\n")[2], 300)
        raise PawError(
            f"it needs git-paw's libraries for {platform.system} {platform.machine}, which this machine could not "
            f"download; make `{sys.executable} -m pip download` work here, and try again ({cause})"
        )
    staging.rename(folder)
