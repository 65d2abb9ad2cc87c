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
    """These folders of programs and these programs, with what they link to and the libraries beside them."""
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
            found[Path(*real.parts[: real.parts.index("node_modules") + 1])] = None
        elif not real.is_dir():
            waiting += [real.parent] * (real.parent.name == "bin")
        else:
            if real.name == "bin":
                found |= {beside: None for name in _BESIDE_BIN if usable(beside := real.parent / name)}
            with suppress(OSError):
                links = (entry for entry in os.scandir(real) if entry.is_symlink() and entry.is_file())
                waiting += (Path(link) for link in links if os.access(link, os.X_OK))
    return list(found)
