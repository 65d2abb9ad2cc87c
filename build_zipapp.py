#!/usr/bin/env python3
"""Build git-paw as one executable file: a shell header, then a zip of the code and its libraries.

The parts that run on the user's machine, and the pinned library versions, are in packaging/.
"""

from __future__ import annotations  # Python 3.8 can build the file, though not run it

import argparse
import fcntl
import hashlib
import io
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent
PARTS = ROOT / "packaging"
CACHE = ROOT / ".cache" / "wheels"
PYTHONS = ("3.11", "3.12", "3.13", "3.14", "3.15")


class Target(NamedTuple):
    name: str
    wheel_platform: str
    abi: str  # as in the file names of CPython's native modules


TARGETS = {
    target.name: target
    for target in (
        Target("linux-x86_64", "manylinux2014_x86_64", "x86_64-linux-gnu"),
        Target("linux-aarch64", "manylinux2014_aarch64", "aarch64-linux-gnu"),
        Target("macos-x86_64", "macosx_11_0_x86_64", "darwin"),
        Target("macos-arm64", "macosx_11_0_arm64", "darwin"),
    )
}


def digest(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()[:16]


def download(requirements: list[str], target: Target, python: str, folder: Path) -> None:
    # No dependency resolution: pip would judge environment markers by this machine, not by the target.
    options = ["--no-deps", "--only-binary=:all:", "--implementation=cp", f"--python-version={python}"]
    options += [f"--platform={target.wheel_platform}", f"--dest={folder}"]
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--no-input", *options, *requirements]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{done.stderr}error: pip could not download the wheels for {target.name}, Python {python}.")


def version_bound(folder: Path) -> list[str]:
    """The requirements whose wheels in this folder serve one Python version only."""
    return sorted({"==".join(wheel.name.split("-")[:2]) for wheel in folder.glob("*-cp3*-cp3*.whl")})


def wheels(layer: str, target: Target) -> Path:
    """The folder of wheels for one list of pins, downloaded once."""
    pins = PARTS / f"{layer}.txt"
    folder = CACHE / f"{layer}-{target.name}-{digest(pins.read_bytes(), repr((target, PYTHONS)).encode())}"
    if not folder.exists():
        print(f"Downloading the wheels of packaging/{pins.name} for {target.name}", file=sys.stderr)
        staging = CACHE / "downloading"
        shutil.rmtree(staging, ignore_errors=True)
        download([f"--requirement={pins}"], target, PYTHONS[0], staging)
        if bound := version_bound(staging):
            if layer != "mcp":
                sys.exit(f"error: {', '.join(bound)} in packaging/{pins.name} needs a wheel for each Python.")
            for python in PYTHONS[1:]:
                download(bound, target, python, staging)
        staging.rename(folder)
    return folder


def wheel_files(folder: Path) -> dict[str, bytes]:
    """The wheels laid over one another. Native modules for different Pythons differ in name, so all fit."""
    files = {}
    for wheel in sorted(folder.glob("*.whl")):
        with zipfile.ZipFile(wheel) as archive:
            for entry in archive.namelist():
                name = re.sub(r"^[^/]+\.data/(purelib|platlib)/", "", entry)
                if not re.search(r"/$|^[^/]+\.data/|\.dist-info/(RECORD|sboms/)|\.pyi$", name):
                    files[name] = archive.read(entry)
    return files


def own_files() -> dict[str, bytes]:
    files = {"git-paw.LICENSE": (ROOT / "LICENSE").read_bytes()}
    for pins in ("core.txt", "mcp.txt"):  # for a host of another platform
        files[f"paw/packaging/{pins}"] = (PARTS / pins).read_bytes()
    for source, destination in (("paw", "paw"), ("helpers", "paw/helpers")):
        for path in (ROOT / source).rglob("*"):
            inner = path.relative_to(ROOT / source)
            if path.is_file() and "__pycache__" not in inner.parts and not path.name.startswith("."):
                files[f"{destination}/{inner}"] = path.read_bytes()
    return files


def pack(files: dict[str, bytes]) -> bytes:
    """A zip that depends on nothing but the names and contents."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in sorted(files.items()):
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if name.endswith(".sh") else 0o100644) << 16
            archive.writestr(entry, content, zipfile.ZIP_STORED if name.endswith(".zip") else zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def packed_once(folder: Path, files: dict[str, bytes]) -> bytes:
    """Compressing the SDK is the slow part of a build, so the result is kept beside its wheels."""
    kept = folder / f"{digest(Path(__file__).read_bytes())}.zip"
    if not kept.exists():
        write_whole(kept, pack(files), 0o644)
    return kept.read_bytes()


def write_whole(path: Path, content: bytes, mode: int) -> None:
    """Replace by renaming: a shell that is running the old file still reads from it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.write_bytes(content)
        draft.chmod(mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def part(name: str, **values: str) -> bytes:
    text = (PARTS / name).read_text(encoding="utf-8")
    for key, value in values.items():
        text = text.replace(f"@{key}@", value)
    return text.encode()


def build(target: Target) -> bytes:
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        library = {**wheel_files(wheels("core", target)), **own_files()}
        sdk_wheels = wheels("mcp", target)
        sdk_files = wheel_files(sdk_wheels)
        # Metadata is unpacked at once, because reading it does not go through an import.
        library.update({name: sdk_files.pop(name) for name in list(sdk_files) if ".dist-info/" in name})
        sdk = packed_once(sdk_wheels, sdk_files)

    sdk_name = f"mcp-{digest(sdk)}.zip"
    modules = sorted({re.split("[./]", name)[0] for name in sdk_files})
    library["lazy_sdk.py"] = part("lazy_sdk.py", SDK=sdk_name, MODULES=" ".join(modules), PYTHONS=", ".join(PYTHONS))
    library["quick_imports.py"] = part("quick_imports.py")
    files = {f"lib/{name}": content for name, content in library.items()}
    files.update({"git-paw": part("boot.py"), "__main__.py": part("first_run.py"), sdk_name: sdk})
    key = digest(part("header.sh"), *(piece for name in sorted(files) for piece in (name.encode(), files[name])))
    files["build.json"] = json.dumps({"key": key, "sdk": sdk_name, "target": target.name, "abi": target.abi}).encode()
    return part("header.sh", KEY=key) + pack(files)


def main() -> None:
    here = f"{platform.system().lower().replace('darwin', 'macos')}-{platform.machine()}"
    parser = argparse.ArgumentParser(description="Build git-paw as one executable file.")
    parser.add_argument("--target", choices=TARGETS, default=here, help="default: this machine, %(default)s")
    parser.add_argument("--output", type=Path, default=ROOT / "dist/git-paw", help="default: dist/git-paw")
    options = parser.parse_args()
    if options.target not in TARGETS:
        parser.error(f"there is no build for {here}. Choose a --target, or install with `pipx install .`")
    if options.output.is_dir():
        parser.error(f"--output names the file to write, and {options.output} is a folder")
    try:
        content = build(TARGETS[options.target])
        write_whole(options.output, content, 0o755)
    except OSError as error:
        sys.exit(f"error: could not build {options.output}: {error}")
    print(f"Built {options.output} for {options.target} ({len(content) / 1e6:.0f} MB)")


if __name__ == "__main__":
    main()
