"""An import finder that unpacks the MCP and ACP SDKs when one is first imported.

They are most of the built file, and few commands use them. This module is last in `sys.meta_path`, so it
hears only of imports that nothing else could satisfy.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec

# Filled in by the build.
ARCHIVE = "@SDK@"
MODULES = "@MODULES@"
PYTHONS = "@PYTHONS@"


def find_spec(name: str, path: object = None, target: object = None) -> "ModuleSpec | None":
    if name not in MODULES.split():
        return None
    import os
    from importlib.machinery import PathFinder

    version = f"{sys.version_info.major}.{sys.version_info.minor}"
    if version not in PYTHONS.split(", "):
        sys.exit(f"error: MCP and ACP in this git-paw run on Python {PYTHONS}, not {version}. Upgrade git-paw.")
    home = os.path.dirname(os.path.dirname(__file__))
    archive = os.path.join(os.path.dirname(home), ARCHIVE)
    folder = archive.removesuffix(".zip")
    try:
        if not os.path.isdir(folder):
            unpack(archive, folder)
    except OSError as error:
        sys.exit(f"error: could not unpack the MCP and ACP libraries: {error}.\nDelete {home} and run this again.")
    sys.path.append(folder)
    return PathFinder.find_spec(name, [folder])


def unpack(archive: str, folder: str) -> None:
    import fcntl
    import os
    import shutil
    import zipfile

    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not os.path.isdir(folder):
            staging = f"{folder}.unpacking"
            shutil.rmtree(staging, ignore_errors=True)
            with zipfile.ZipFile(archive) as packed:
                packed.extractall(staging)
            os.rename(staging, folder)
