"""An import finder that loads git-paw's own modules straight from their compiled files.

Python would search the folder for each, and compare the compiled file with its source. An unpacked copy never
changes, so that only costs time: about a twentieth of a short command. Packages, and modules that have not been
compiled yet, are left to Python.
"""

import sys
from importlib.machinery import ModuleSpec, SourceFileLoader, SourcelessFileLoader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from types import CodeType


class _Loader(SourceFileLoader):
    """Runs code that has been read already. Tracebacks still find its source."""

    code: "CodeType | None" = None

    def get_code(self, fullname: str) -> "CodeType | None":
        return self.code


def find_spec(name: str, path: "Sequence[str] | None" = None, target: object = None) -> ModuleSpec | None:
    if not path or not name.startswith("paw."):
        return None
    folder = path[0]
    stem = name.rpartition(".")[2]
    compiled = f"{folder}/__pycache__/{stem}.{sys.implementation.cache_tag}.pyc"
    loader = _Loader(name, f"{folder}/{stem}.py")
    try:
        loader.code = SourcelessFileLoader(name, compiled).get_code(name)
    except (OSError, ImportError, EOFError):
        return None
    spec = ModuleSpec(name, loader, origin=loader.path)
    spec.has_location = True
    return spec
