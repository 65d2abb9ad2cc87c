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
    | SHELL(_SESSION_.*)? | MOTD_SHOWN | HIST(FILE|SIZE|FILESIZE|CONTROL) | LSCOLORS | LESS.* | (MAN)?PAGER | BROWSER
    | EDITOR | VISUAL | (MAN|INFO|F)PATH | TMUX_.* | MANAGERPID | GIO_LAUNCHED_.* | ORIGINAL_XDG_CURRENT_DESKTOP
    | (BYOBU|CURSOR|POSH|TERMINATOR|TILIX|ZED)_.* | TERMINAL_EMULATOR | NVIM(_.*)? | VIM(RUNTIME|_.*)? | INSIDE_EMACS
    | CONDA_(SHLVL|PREFIX_\d+|PROMPT_MODIFIER) | VIRTUAL_ENV_PROMPT
    | GIT_(ASKPASS|EDITOR|EXEC_PATH|PAGER|PAGER_IN_USE|PAW_.*)""",
    re.VERBOSE,
)
_WORD = re.compile(r"""(>\s*)?(?:"([^"]*)"|'([^']*)'|([^\s;&|()<>="']+))""")
_SCRIPT_SUFFIXES = (".sh", ".py", ".js", ".rb", ".mk")
_MAX_READ_BYTES = 1 << 20


def digest(*values: object) -> str:
    """Return a short digest of any values that have a stable `repr`."""
    text = ascii(values)
    return hashlib.blake2s(text.encode(), digest_size=12).hexdigest()


def of_path(path: Path) -> str:
    """Stamp a small file by its content, and anything else by sizes and times."""
    if _is_small_file(path):
        content = hashlib.blake2s(path.read_bytes()).digest()
        return digest(content, os.access(path, os.X_OK))
    if not path.is_dir():
        return digest(_status(path))
    if reusable.holds_dependencies(path):
        return _of_statuses(sorted(_packages_in(path)))
    return _of_statuses(sorted(_files_in(path)))


def of_variables(variables: Mapping[str, str], salt: str) -> dict[str, str]:
    """Stamp each variable that counts. The salt keeps a short value from being looked up by its digest."""
    values = {name: _without_repeats(name, value) for name, value in variables.items()}
    values["PATH"] = os.pathsep.join(_search_path(variables))
    found = {}
    for name in sorted(values):
        if not _TERMINAL_VARIABLE.fullmatch(name):
            found[name] = digest(salt, name, values[name])
    return found


def of_programs(commands: Sequence[str], variables: Mapping[str, str], checkout: Path) -> str:
    """Stamp the programs that the commands name, the folders on PATH, and the virtualenvs among those."""
    places: list[Path] = []
    for entry in _search_path(variables):
        folder = Path(entry)
        if pythons.is_virtualenv(folder.parent):
            places += folder.parent.glob("lib/*/site-packages")
        elif folder.is_absolute() and not folder.is_relative_to(checkout):
            places.append(folder)

    for command in commands:
        for word in words(command):
            program = _program(word, variables.get("PATH"))
            if program:
                places.append(Path(program))
    return _of_statuses(places)


def words(command: str) -> Iterator[str]:
    """List the words of a shell command that may name something that it reads."""
    for match in _WORD.finditer(command):
        redirection, *forms = match.groups(default="")
        if not redirection:
            yield os.path.expanduser(os.path.expandvars("".join(forms)))


def _without_repeats(name: str, value: str) -> str:
    """Drop the entries of a list of folders that a nested shell has added again."""
    if not name.endswith(("PATH", "_DIRS")):
        return value
    return os.pathsep.join(dict.fromkeys(value.split(os.pathsep)))


def _search_path(variables: Mapping[str, str]) -> list[str]:
    """List the folders on PATH without what terminals add: repeats, links, and git's own folder."""
    folders = []
    for entry in variables.get("PATH", os.defpath).split(os.pathsep):
        if not os.path.isabs(entry):
            folders.append(entry)
        elif os.path.isdir(entry) and entry != variables.get("GIT_EXEC_PATH"):
            folders.append(os.path.realpath(entry))
    return list(dict.fromkeys(folders))


def _program(word: str, search_path: str | None) -> str | None:
    """Return the program or script outside the tree that a word of a command names."""
    if os.path.isabs(word):
        if word.endswith(_SCRIPT_SUFFIXES):
            return word
    elif "/" in word:
        return None
    return which(word, search_path)


def _is_small_file(path: Path) -> bool:
    if not path.is_file() or not os.access(path, os.R_OK):
        return False
    return path.stat().st_size <= _MAX_READ_BYTES


def _packages_in(dependencies: Path) -> Iterator[Path]:
    """List the entries of a dependency folder that an install changes. Reading it all would take too long."""
    for pattern in ("*", "@*/*", "lib/*/site-packages"):
        for entry in dependencies.glob(pattern):
            if not entry.name.startswith((".cache", ".vite")):
                yield entry


def _files_in(top: Path) -> Iterator[Path]:
    for folder, _, names in os.walk(top):
        for name in names:
            yield Path(folder, name)


def _of_statuses(paths: Sequence[Path]) -> str:
    return digest([(str(path), _status(path)) for path in paths])


def _status(path: Path) -> tuple[int, int] | None:
    """Return a file's size and time, if it can be reached."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns
