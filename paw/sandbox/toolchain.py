"""The places that hold this machine's programs, which a sandbox has to be able to read."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

# None of these holds a socket. resolv.conf is often a link into a folder that does.
SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/etc/resolv.conf", "/opt", "/sys"),
    *("/nix/store", "/gnu/store", "/run/current-system", "/home/linuxbrew/.linuxbrew"),
    *("/System/Library", "/System/Cryptexes", "/System/Volumes/Preboot", "/Library", "/Applications"),
    *("/private/var/db/timezone", "/private/var/select"),
)
# Below HOME. What these put on PATH is only a stand-in for the program.
MANAGERS = (
    *(".asdf", ".nodenv", ".nvm", ".pyenv", ".rbenv", ".rustup", ".sdkman", ".tool-versions", ".volta"),
    *(".config/mise", ".local/share/mise", ".local/share/pnpm", ".local/share/uv/python"),
)
_BESIDE_BIN = ("include", "lib", "lib64", "libexec", "pyvenv.cfg", "ssl")


def places(folders: Iterable[Path], programs: Iterable[Path], usable: Callable[[Path], bool]) -> list[Path]:
    """List these folders of programs and these programs, with what they link to and the libraries beside them."""
    found: dict[Path, None] = {}
    waiting = [*folders, *programs]
    for path in waiting:  # which grows
        if path in found or not os.path.exists(path) or not usable(path):
            continue
        found[path] = None
        real = path.resolve()
        if any(map(real.is_relative_to, SYSTEM)):
            continue
        if "node_modules" in real.parts:
            found[_outermost_node_modules(real)] = None
        elif real.is_dir():
            found |= dict.fromkeys(filter(usable, _libraries_beside(real)))
            waiting += _linked_programs(real)
        elif real.parent.name == "bin":
            waiting.append(real.parent)
    return list(found)


def _outermost_node_modules(path: Path) -> Path:
    depth = path.parts.index("node_modules") + 1
    return Path(*path.parts[:depth])


def _libraries_beside(folder: Path) -> list[Path]:
    if folder.name != "bin":
        return []
    return [folder.parent / name for name in _BESIDE_BIN]


def _linked_programs(folder: Path) -> list[Path]:
    """List the links in a folder that lead to programs."""
    links = []
    with suppress(OSError):
        for entry in os.scandir(folder):
            if entry.is_symlink() and entry.is_file() and os.access(entry, os.X_OK):
                links.append(Path(entry))
    return links
