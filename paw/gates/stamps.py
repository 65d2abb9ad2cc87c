"""Short digests of all that could change a gate's result, apart from the tree.

They tell when a remembered pass or a set-up is out of date. No value that they stand for is stored.
"""

import hashlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from paw.system.run import which
from paw.worktree import pythons, reusable

# What differs between two terminals of one person, and says nothing about the project.
_TERMINAL_VARIABLE = re.compile(
    r"""_ | PWD | OLDPWD | SHLVL | COLUMNS | LINES | TTY | GPG_TTY | PS[0-4] | R?PROMPT(_COMMAND)? | LS_COLORS
    | TERM(INFO|CAP|_.*)? | COLOR(TERM|FGBG) | LC_TERMINAL.* | TMUX(_PANE)? | STY | WINDOW(ID)? | ZELLIJ.*
    | SSH_(AGENT_PID|AUTH_SOCK|CLIENT|CONNECTION|TTY) | (WAYLAND_)?DISPLAY | XAUTHORITY | DBUS_SESSION_BUS_ADDRESS
    | XDG_(SESSION_.*|SEAT|VTNR|ACTIVATION_TOKEN) | DESKTOP_STARTUP_ID | INVOCATION_ID | JOURNAL_STREAM
    | SYSTEMD_EXEC_PID | SECURITYSESSIONID | LaunchInstanceID | XPC_.* | __CF.* | WSL_INTEROP | WT_.*
    | (ALACRITTY|GHOSTTY|GNOME_TERMINAL|ITERM|KITTY|KONSOLE|VSCODE|VTE|WARP|WEZTERM)_.*
    | (ATUIN|DIRENV|MCFLY|STARSHIP|_*P9K|__MISE)_.* | FNM_MULTISHELL_PATH
    | GIT_(ASKPASS|EXEC_PATH|PAGER|PAGER_IN_USE|PAW_.*)""",
    re.VERBOSE,
)
_WORD = re.compile(r"""(>\s*)?(?:"([^"]*)"|'([^']*)'|([^\s;&|()<>="']+))""")
_SCRIPT_SUFFIXES = (".sh", ".py", ".js", ".rb", ".mk")
_MAX_READ_BYTES = 1 << 20


def digest(*values: object) -> str:
    return hashlib.blake2s(ascii(values).encode(), digest_size=12).hexdigest()


def of_path(path: Path) -> str:
    """Stamp a small file by its content, and anything else by sizes and times."""
    if path.is_file() and path.stat().st_size <= _MAX_READ_BYTES and os.access(path, os.R_OK):
        return digest(hashlib.blake2s(path.read_bytes()).digest(), os.access(path, os.X_OK))
    if not path.is_dir():
        return digest(_status(path))
    if reusable.holds_dependencies(path):  # an install changes these, and reading it all would take too long
        entries = [*path.glob("*"), *path.glob("@*/*"), *path.glob("lib/*/site-packages")]
        inner = [entry for entry in entries if not entry.name.startswith((".cache", ".vite"))]
    else:
        inner = [Path(folder, name) for folder, _, names in os.walk(path) for name in names]
    return digest([(str(entry), _status(entry)) for entry in sorted(inner)])


def of_variables(variables: Mapping[str, str], salt: str) -> dict[str, str]:
    """Stamp each variable that counts. The salt keeps a short value from being looked up by its digest."""
    values = {name: value for name, value in variables.items() if not _TERMINAL_VARIABLE.fullmatch(name)}
    values["PATH"] = os.pathsep.join(_search_path(variables))
    return {name: digest(salt, name, value) for name, value in sorted(values.items())}


def of_programs(commands: Sequence[str], variables: Mapping[str, str], checkout: Path) -> str:
    """Stamp the programs that the commands name, the folders on PATH, and the virtualenvs among those."""
    places: list[Path] = []
    for folder in map(Path, _search_path(variables)):
        if pythons.is_virtualenv(folder.parent):
            places += folder.parent.glob("lib/*/site-packages")
        elif folder.is_absolute() and not folder.is_relative_to(checkout):
            places.append(folder)
    for command in commands:
        for word in words(command):
            if os.path.isabs(word) and word.endswith(_SCRIPT_SUFFIXES):
                places.append(Path(word))
            elif os.path.isabs(word) or "/" not in word:
                program = which(word, variables.get("PATH"))
                if program:
                    places.append(Path(program))
    return digest([(str(place), _status(place)) for place in places])


def words(command: str) -> Iterator[str]:
    """List the words of a shell command that may name something that it reads."""
    for match in _WORD.finditer(command):
        redirection, *forms = match.groups(default="")
        if not redirection:
            yield os.path.expanduser(os.path.expandvars("".join(forms)))


def _search_path(variables: Mapping[str, str]) -> list[str]:
    """List the folders on PATH without what terminals add: repeats, links, and git's own folder."""
    folders = []
    for entry in variables.get("PATH", os.defpath).split(os.pathsep):
        if not os.path.isabs(entry):
            folders.append(entry)
        elif os.path.isdir(entry) and entry != variables.get("GIT_EXEC_PATH"):
            folders.append(os.path.realpath(entry))
    return list(dict.fromkeys(folders))


def _status(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns
