"""Makes a gate's Python import the code under test, and not the checkout that an editable install names.

This file is put on the gate's PYTHONPATH as `sitecustomize`, so it runs in the project's own Python, of
any version, once the editable installs have been loaded. It cannot import git-paw.
"""

import importlib
import os
import sys


def _moved(path: str, is_module: bool = False) -> str:
    """The same place in the scratch worktree. What is only in the checkout, such as a virtualenv, stays."""
    scratch, *checkouts = os.environ["GIT_PAW_GATE_PLACES"].split("\n")
    real = os.path.join(os.path.realpath(path), "")
    if real.startswith(os.path.join(scratch, "")) or "-packages" + os.sep in real:
        return path
    for checkout in checkouts:
        if real.startswith(os.path.join(checkout, "")):
            there = os.path.normpath(os.path.join(scratch, os.path.relpath(real, checkout)))
            folder = os.path.dirname(there) if is_module else there  # a branch may have deleted the module
            return there if os.path.isdir(folder) and os.listdir(folder) else path
    return path


def _redirect() -> None:
    sys.path[:] = [_moved(entry) for entry in sys.path]
    for name, finder in list(sys.modules.items()):
        if name.startswith("__editable__"):  # setuptools' import hook, for layouts that one path cannot serve
            mapping, namespaces = getattr(finder, "MAPPING", {}), getattr(finder, "NAMESPACES", {})
            mapping.update({package: _moved(path, True) for package, path in mapping.items()})
            namespaces.update({package: [_moved(path) for path in paths] for package, paths in namespaces.items()})


def _run_the_shadowed_one() -> None:
    sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
    own = sys.modules.pop(__name__)
    try:
        importlib.import_module(__name__)
    except ImportError:
        sys.modules[__name__] = own


if __name__ == "sitecustomize" and "GIT_PAW_GATE_PLACES" in os.environ:
    _redirect()
    _run_the_shadowed_one()
