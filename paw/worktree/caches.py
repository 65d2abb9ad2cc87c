"""Recognises dependency folders and build caches, which a tool can make again and removal may therefore delete.

A name such as `build` or `dist` proves nothing, since people keep their own files there. Whatever is not
recognised here is kept.
"""

import os
from pathlib import Path

# Only their tools use these names.
_NAMES = {
    "__pycache__",
    "node_modules",
    ".angular",
    ".dart_tool",
    ".gradle",
    ".mypy_cache",
    ".next",
    ".nox",
    ".nuxt",
    ".parcel-cache",
    ".pytest_cache",
    ".ruff_cache",
    ".svelte-kit",
    ".tox",
    ".turbo",
    ".zig-cache",
}
# These names count only beside the file that makes a tool write there.
_BESIDE = {
    "target": ("pom.xml",),
    "build": ("build.gradle", "build.gradle.kts"),
    "_build": ("mix.exs", "dune-project"),
    ".build": ("Package.swift",),
}
_IN_VIRTUALENV = {
    "pyvenv.cfg",
    "bin",
    "etc",
    "include",
    "lib",
    "lib64",
    "man",
    "share",
    "CACHEDIR.TAG",
    ".gitignore",
    ".lock",
    ".project",
}
_TAG_SIGNATURE = b"Signature: 8a477f597d28d172789f06886806bc55"  # of the Cache Directory Tagging Specification


def is_cache(folder: Path) -> bool:
    """Say whether the folder holds installed dependencies or a build cache."""
    if folder.name in _NAMES or folder.suffix == ".egg-info":
        return True
    if any(folder.with_name(name).is_file() for name in _BESIDE.get(folder.name, ())):
        return True
    try:
        if (folder / "pyvenv.cfg").is_file():
            return _is_only_a_virtualenv(folder)
        return _is_tagged(folder)
    except OSError:
        return False


def repositories_in(cache: Path) -> list[Path]:
    """Find the repositories in a cache, such as a dependency that was cloned there to be patched."""
    found = []
    for folder, subfolders, names in os.walk(cache):
        if ".git" in subfolders or ".git" in names:
            found.append(Path(folder))
            subfolders.clear()
    return found


def _is_only_a_virtualenv(folder: Path) -> bool:
    """Say whether a virtualenv has its folder to itself. It may have been made in a folder of other things."""
    others = set(os.listdir(folder)) - _IN_VIRTUALENV
    if others == {"src"}:  # Pipenv makes it, for the sources of editable installs
        return not os.listdir(folder / "src")
    return not others


def _is_tagged(folder: Path) -> bool:
    tag = folder / "CACHEDIR.TAG"
    if not tag.is_file():
        return False
    with open(tag, "rb") as file:
        return file.read(len(_TAG_SIGNATURE)) == _TAG_SIGNATURE
