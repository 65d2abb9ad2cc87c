"""Says which untracked files may serve another commit than the one that they were made for.

That is stricter than what may be deleted. Maven's `target` is a cache, but it keeps the classes of a source that
has gone, so a broken commit can pass with it.
"""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from paw.worktree import pythons

_DEPENDENCIES = {
    "node_modules",
    "bower_components",
    "__pypackages__",
    ".bundle",
    ".dart_tool",
    ".nox",
    ".pixi",
    ".pnp.cjs",
    ".pnp.loader.mjs",
    ".pnpm-store",
    ".terraform",
    ".tox",
    ".yarn",
}
# These names count only beside one of these files.
_DEPENDENCIES_BESIDE = {
    "vendor": ("composer.json", "Gemfile", "go.mod"),
    "deps": ("mix.exs",),
    "Pods": ("Podfile",),
}
# Their tools check each entry against its sources before they use it.
_CACHES = {"__pycache__", ".eslintcache", ".gradle", ".mypy_cache", ".parcel-cache", ".ruff_cache", ".zig-cache"}
_CACHES_BESIDE = {"_build": ("dune-project",), ".build": ("Package.swift",)}
_FILE_DEPENDENCY = re.compile(r'"([^"]+)"\s*:\s*"file:([^"]*)')
_MANIFEST = re.compile(
    r"""(^|/)(
        package\.json | package-lock\.json | npm-shrinkwrap\.json | pnpm-(lock|workspace)\.yaml | yarn\.lock
        | bun\.lockb? | bower\.json | \.npmrc | \.yarnrc(\.yml)? | \.nvmrc | \.node-version | patches/.*
        | [^/]*\.prisma | bunfig\.toml | binding\.gyp
        | pyproject\.toml | setup\.(py|cfg) | [^/]*(requirements|constraints)[^/]*\.(txt|in) | requirements/.*
        | (uv|poetry|pdm|pixi)\.(lock|toml) | Pipfile(\.lock)? | tox\.ini | noxfile\.py | environment\.ya?ml
        | pylock\.([^/.]+\.)?toml
        | \.python-version | \.tool-versions | Gemfile(\.lock)? | [^/]*\.gemspec | composer\.(json|lock)
        | go\.(mod|sum) | mix\.(exs|lock) | Podfile(\.lock)? | pubspec\.(yaml|lock) | \.terraform\.lock\.hcl
    )$""",
    re.VERBOSE,
)
_VENDORED = re.compile(r"\.(tgz|tar\.gz|whl)$|(^|/)\.yarn/(plugins|releases)/")


def is_manifest(name: str) -> bool:
    """Say whether this tracked file decides which dependencies are installed."""
    return bool(_MANIFEST.search(name))


def feeds_install(name: str) -> bool:
    """Say whether an install may read this tracked file: a manifest, a packed dependency, or the installer itself."""
    return is_manifest(name) or bool(_VENDORED.search(name))


def holds_dependencies(path: Path) -> bool:
    """Say whether a package manager installed this. It serves any commit that has the same manifests."""
    if path.name in _DEPENDENCIES or path.suffix == ".egg-info" or _is_beside(path, _DEPENDENCIES_BESIDE):
        return True
    if path.parent.name == ".yarn":
        return True
    return pythons.is_virtualenv(path) or os.path.isdir(path / "conda-meta")


def holds_project_copy(dependencies: Path) -> bool:
    """Say whether local source was installed there as a copy, so that the folder serves one tree only."""
    if dependencies.name == "node_modules":
        return bool(copied_packages(dependencies)) or any(dependencies.glob(".pnpm/*file+*"))
    return any(any(pythons.local_installs(site)) for site in dependencies.glob("lib/*/site-packages"))


def copied_packages(node_modules: Path) -> list[tuple[Path, Path]]:
    """List the local packages that were installed as copies, as Yarn and pnpm do it, each with its source."""
    project = node_modules.parent
    found = []
    manifest = project / "package.json"
    if manifest.is_file():
        for name, source in _FILE_DEPENDENCY.findall(manifest.read_text(errors="replace")):
            found.append((node_modules / name, project / source))
    for entry in node_modules.glob(".pnpm/*file+*"):  # such as @shop+sums@file+packages+sums_react@19.0.0
        source = _pnpm_source(project, entry.name.partition("file+")[2])
        for copy in (*entry.glob("node_modules/[!@.]*"), *entry.glob("node_modules/@*/*")):
            found.append((copy, source))
    return [(copy, source.resolve()) for copy, source in found if copy.is_dir() and not copy.is_symlink()]


def _pnpm_source(project: Path, encoded: str) -> Path:
    """Decode a folder's name, after which pnpm lists the package's peers, each behind an underscore."""
    name = encoded.replace("+", "/")
    while "_" in name and not (project / name).is_dir():
        name = name.rpartition("_")[0]
    return project / name


def is_safe_cache(path: Path) -> bool:
    """Say whether this is a build cache that serves any commit."""
    return path.name in _CACHES or _is_beside(path, _CACHES_BESIDE) or is_cargo_target(path)


def is_cargo_target(path: Path) -> bool:
    return os.path.isfile(path / ".rustc_info.json")


def _is_beside(path: Path, table: Mapping[str, Sequence[str]]) -> bool:
    return any(path.with_name(name).is_file() for name in table.get(path.name, ()))
