"""Makes Python import a worktree's code, and not that of the checkout which an editable install names.

A copy of this file runs as the project's own Python starts. That may be as old as 3.7, and cannot import git-paw.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False  # importing `typing` would slow every start
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType


class Finder:
    """Asks the other finders for each module, and corrects an answer that lies in another checkout."""

    def __init__(self, worktree: str, checkouts: list[str], stale: list[str]) -> None:
        self.worktree = worktree
        self.checkouts = checkouts
        self.stale = stale  # what was copied into site-packages from a checkout
        self.python_home = os.path.realpath(sys.base_prefix)

    def moved(self, path: str) -> str:
        """Return the same place in the worktree. Python itself and installed libraries stay where they are."""
        real = os.path.realpath(path)
        if _within(real, self.worktree) or "-packages/" in real + "/":
            return path
        for checkout in self.checkouts:
            if _within(self.python_home, checkout) and _within(real, self.python_home):
                return path
            if _within(real, checkout):
                return self.worktree + real[len(checkout) :]
        return path

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec:
                return self._corrected(spec)
        return None

    def _corrected(self, spec: ModuleSpec) -> ModuleSpec | None:
        if not spec.origin or not spec.has_location:
            return spec
        if any(_within(spec.origin, place) for place in self.stale):
            raise ImportError(
                f"{spec.origin} was installed from another checkout, so it is not the code under test; "
                "install the project as editable, or install it in `setup_command`"
            )
        moved = self.moved(spec.origin)
        if moved == spec.origin:
            return spec
        if not os.path.exists(moved):
            raise ModuleNotFoundError(f"No module named {spec.name!r}", name=spec.name)
        from importlib.util import spec_from_file_location

        return spec_from_file_location(spec.name, moved)


def _within(path: str, folder: str) -> bool:
    return (path + "/").startswith(folder + "/")


def _listed_paths(site: str) -> list[str]:
    """Return the absolute paths in the folder's .pth files."""
    paths = []
    for name in sorted(os.listdir(site)) if os.path.isdir(site) else []:
        if name.endswith(".pth"):
            with open(os.path.join(site, name), "rb") as file:
                paths += [os.fsdecode(line.rstrip()) for line in file if line.startswith(b"/")]
    return paths


def install(worktree: str, checkouts: list[str], sites: list[str], stale: list[str]) -> None:
    """Load the libraries in `sites`, and redirect what they and any others have put on the import path."""
    import site

    finder = Finder(worktree, checkouts, stale)
    for folder in sites:
        site.addsitedir(folder)
        # Python leaves out a folder that it cannot see, and the sandbox hides the other checkouts.
        sys.path += [path for path in _listed_paths(folder) if not os.path.exists(path) and finder.moved(path) != path]
    sys.path[:] = [finder.moved(entry) for entry in sys.path]
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__"):  # setuptools' import hook, for layouts that one path cannot serve
            mapping = getattr(module, "MAPPING", {})
            for package, path in mapping.items():
                mapping[package] = finder.moved(path)
            for paths in getattr(module, "NAMESPACES", {}).values():
                paths[:] = [finder.moved(path) for path in paths]
    sys.meta_path.insert(0, finder)
    if __name__ == "sitecustomize":
        _run_shadowed_module()


def _run_shadowed_module() -> None:
    """Run the `sitecustomize` that Python would have found without this one."""
    own_folder = os.path.realpath(os.path.dirname(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != own_folder]
    own = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError:
        sys.modules[__name__] = own
