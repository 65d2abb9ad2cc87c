"""Keeps the commands in one worktree from reading or writing another checkout through their environment.

People's shells are full of paths into their main checkout: PATH, PYTHONPATH, an active virtualenv. A command that
inherits those would test the main checkout's code, wherever it runs.

    redirect = Redirect(worktree, other_checkouts(project, worktree), folder)
    run(["/bin/sh", "-c", redirect.command(text)], cwd=worktree, env=redirect.environment(os.environ))

`redirect_links` does the same for symbolic links.
"""

import os
import re
import shlex
import shutil
import tomllib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

from paw.state.project import Project
from paw.system import files
from paw.system.run import which
from paw.worktree import pythons

# These send a tool's output to one place for all checkouts. Each is given with a place in the worktree.
OUTPUT_VARIABLES = {
    "CARGO_TARGET_DIR": "target",
    "CARGO_BUILD_TARGET_DIR": "target",
    "CARGO_BUILD_BUILD_DIR": "target",
    "MIX_BUILD_ROOT": "_build",
    "MIX_BUILD_PATH": "_build/shared",
    "MYPY_CACHE_DIR": ".mypy_cache",
    "TOX_WORK_DIR": ".tox",
    "UV_PROJECT_ENVIRONMENT": ".venv",
}
# Without these, Poetry and Pipenv keep a virtualenv elsewhere, with the packages of every commit that was here.
_OWN_VIRTUALENV = {
    "PIPENV_VENV_IN_PROJECT": "1",
    "POETRY_VIRTUALENVS_IN_PROJECT": "true",
    "POETRY_VIRTUALENVS_PATH": ".venv",  # or it would go on using one that it has made before
}
_CARGO_SETTINGS = {"target-dir": "CARGO_TARGET_DIR", "build-dir": "CARGO_BUILD_BUILD_DIR"}
_MAX_LINKS = 40  # in a row, as in Linux
_MAX_TEXT_BYTES = 1 << 20
_NEVER_MOVED = ("HOME", "TMPDIR", "TMUX", "TMUX_TMPDIR", "OLDPWD", "_")
# What may stand before a path: a separator, the scheme of a URL, or an option such as -I.
_BEFORE_PATH = r"""^|[\s=,;'"(]|:(?:///?)?|(?<![^\s'"=])-[A-Za-z]"""
_SEARCH_PATH_ASSIGNMENT = r"""\b\w*PATH=(?:"[^"]*"|'[^']*'|\S+)"""


def other_checkouts(project: Project, worktree: Path) -> list[Path]:
    """List the repository's checkouts but this one, each before any that contains it."""
    found = {project.root}
    for checkout in project.git.worktrees():
        if not checkout.bare:
            found.add(checkout.path.resolve())
    found.discard(worktree)
    return sorted(found, reverse=True)


def _path_pattern(checkouts: Sequence[Path]) -> re.Pattern[str]:
    """Match what stands before an absolute path, and the path. Only a checkout's own name may hold a space."""
    starts = [re.escape(str(checkout)) for checkout in checkouts]
    starts.append(r"(?:~|\$HOME|\$\{HOME\})?/")
    start = "|".join(starts)
    return re.compile(rf"""({_BEFORE_PATH})(?!//)((?:{start})[^\s\0:;,'"()]*)""")


@lru_cache(maxsize=32)
def linked_programs(search_path: str, checkouts: tuple[Path, ...]) -> list[Path]:
    """List the programs that PATH finds and that are links into a virtualenv or one of the checkouts."""
    entries = filter(os.path.isabs, search_path.split(os.pathsep))
    found = []
    for folder in set(map(os.path.realpath, entries)):
        if pythons.is_virtualenv(Path(folder).parent):
            continue
        with suppress(OSError):  # PATH often names a folder that is not there
            changed_at = os.stat(folder).st_mtime_ns
            for name, target in _links_to_projects(folder, changed_at, checkouts).items():
                program = which(name, search_path)
                if program and os.path.realpath(program) == target:
                    found.append(Path(folder, name))
    return found


@lru_cache(maxsize=128)
def _links_to_projects(folder: str, changed_at: int, checkouts: tuple[Path, ...]) -> dict[str, str]:
    """Map a folder's links to their targets, where those are in a virtualenv or a checkout.

    The answer is kept until the folder changes, since many PATHs share the system's folders.
    """
    insides = tuple(f"{checkout}/" for checkout in checkouts)
    real_folder = cache(os.path.realpath)
    in_virtualenv = cache(lambda folder: pythons.is_virtualenv(Path(folder).parent))
    links = {entry.name: os.readlink(entry) for entry in os.scandir(folder) if entry.is_symlink()}
    found = {}
    for name, written in links.items():
        if "/" not in written and written not in links:
            continue  # most are second names of a file in the same folder, and following them all is slow
        target = _followed(f"{folder}/{name}", real_folder)
        if target.startswith(insides) or in_virtualenv(os.path.dirname(target)):
            found[name] = target
    return found


def _followed(path: str, real_folder: Callable[[str], str]) -> str:
    """Do as `realpath` does, but with each folder looked up once for all the hundreds of links on a PATH."""
    for _ in range(_MAX_LINKS):
        try:
            target = os.readlink(path)
        except OSError:
            break
        folder, name = os.path.split(os.path.join(os.path.dirname(path), target))
        path = os.path.join(real_folder(folder), name)
    return path


def _expanded(written: str) -> Path:
    return Path(os.path.expanduser(os.path.expandvars(written)))


class Redirect:
    """Rewrites paths for one worktree. `folder` is for the files that this takes, and lies outside the worktree."""

    def __init__(self, worktree: Path, checkouts: Sequence[Path], folder: Path) -> None:
        self.worktree = worktree
        self.checkouts = checkouts
        self.folder = folder
        self.has_python = True  # whether a Python may have the project installed
        self._home = Path.home().resolve()
        self._stand_ins: dict[Path, Path] = {}
        self._paths = _path_pattern(checkouts)
        self._prefixes = tuple(map(str, checkouts))  # for ruling a path out quickly

    def environment(self, variables: Mapping[str, str]) -> dict[str, str]:
        """Return the variables with all that led into another checkout, or to shared output, leading here."""
        env = dict(variables)
        for name, value in variables.items():
            if name not in _NEVER_MOVED and name != "PATH":
                env[name] = self.text(value)
        env |= self.tool_variables(variables)
        env["PWD"] = str(self.worktree)
        env.pop("PYTHONPYCACHEPREFIX", None)
        if not self.has_python:
            return env
        # This reaches a Python that a script starts by its full path, which no stand-in can.
        hook = self.folder / "any/sitecustomize.py"
        files.write(hook, pythons.import_hook(self.worktree, self.checkouts))
        python_path = [str(hook.parent)]
        if env.get("PYTHONPATH"):
            python_path.append(env["PYTHONPATH"])
        env["PYTHONPATH"] = os.pathsep.join(python_path)
        return env

    def tool_variables(self, variables: Mapping[str, str]) -> dict[str, str]:
        """Return only those that say which programs run and where they write.

        A set-up hook gets these alone, since it may need the others to copy from the main checkout.
        """
        search_path = variables.get("PATH", os.defpath)
        env = {"PATH": self._search_path(search_path)}
        if "VIRTUAL_ENV" in variables:
            env["VIRTUAL_ENV"] = self.text(variables["VIRTUAL_ENV"])

        outputs = {**self._cargo_outputs(variables), **variables}
        for name, default in OUTPUT_VARIABLES.items():
            if name not in outputs:
                continue
            folder = (self.worktree / outputs[name]).resolve()
            if not folder.is_relative_to(self.worktree):
                env[name] = str(self.worktree / default)
        if self.has_python:
            env |= _OWN_VIRTUALENV
        return env

    def command(self, command: str) -> str:
        """Redirect the virtualenvs that a shell command names, and the search paths that it sets."""
        command = re.sub(_SEARCH_PATH_ASSIGNMENT, lambda match: self.text(match[0]), command)
        return self._replace_paths(command, self._in_stand_in)

    def text(self, text: str) -> str:
        """Redirect each absolute path in the text."""
        return self._replace_paths(text, lambda path: self._in_stand_in(path) or self._moved(path))

    def rewrite(self, file: Path) -> None:
        """Redirect the paths in a text file that was copied into the worktree."""
        if file.is_symlink() or not file.is_file():
            return
        status = file.stat()
        if status.st_size > _MAX_TEXT_BYTES:
            return
        content = os.fsdecode(file.read_bytes())
        if "\0" in content:
            return
        content = content.replace("#!/", "#! /", 1)  # so that the interpreter's path is seen as one
        content = self._replace_paths(content, self.counterpart)
        content = content.replace("#! /", "#!/", 1)
        files.write(file, content, status.st_mode & 0o777)

    def counterpart(self, path: Path) -> Path | None:
        """Return the same place in the worktree, if the path is in another checkout."""
        if path.is_relative_to(self.worktree) or path.is_relative_to(self.folder):
            return None
        for checkout in self.checkouts:
            if not path.is_relative_to(checkout):
                continue
            inner = path.relative_to(checkout)
            there = self.worktree / inner
            if inner.parts[:1] == (".git",):
                return None
            if self._home.is_relative_to(checkout) and not os.path.lexists(there):
                return None  # a home folder under git holds much that is not the project
            return there
        return None

    def is_elsewhere(self, path: Path) -> bool:
        """Say whether the path leads to another checkout's files."""
        return self._moved(path) is not None

    def imports_from_checkout(self, virtualenv: Path) -> bool:
        """Say whether the project is installed in this virtualenv from another checkout."""
        return any(self._names_checkout(site) for site in virtualenv.glob("lib/*/site-packages"))

    def paths_in(self, text: str) -> list[Path]:
        """List the absolute paths in the text."""
        return [_expanded(match[2]) for match in self._paths.finditer(text)]

    def without_search_paths(self, command: str) -> str:
        """Leave out of a shell command the search paths that `command` would redirect."""
        return re.sub(_SEARCH_PATH_ASSIGNMENT, "", command)

    def installs(self) -> list[Path]:
        """List what commands have installed into the stand-ins."""
        found = self.folder.glob("*/lib/*/site-packages/*")
        return sorted(path for path in found if "_git_paw_" not in path.name and path.name != "__pycache__")

    def stand_in(self, virtualenv: Path) -> Path | None:
        """Return a virtualenv with the same libraries that imports the project from the worktree."""
        if virtualenv not in self._stand_ins:
            python = pythons.of_virtualenv(virtualenv)
            if not python:
                return None
            self._stand_ins[virtualenv] = self._write_stand_in(virtualenv, python)
        return self._stand_ins[virtualenv]

    def forget_installs(self) -> None:
        """Drop what commands have installed into the stand-ins."""
        shutil.rmtree(self.folder, ignore_errors=True)
        self._stand_ins.clear()

    def _replace_paths(self, text: str, replacement: Callable[[Path], Path | None]) -> str:
        def replace(match: re.Match[str]) -> str:
            before, written = match.groups()
            found = replacement(_expanded(written))
            if not found:
                return match[0]
            ending = "/" if written.endswith("/") else ""
            return f"{before}{found}{ending}"

        return self._paths.sub(replace, text)

    def _moved(self, path: Path) -> Path | None:
        """Return the counterpart of what a path leads to, once its links are followed."""
        resolved = os.path.realpath(path)
        if not resolved.startswith(self._prefixes):
            return None
        real = Path(resolved)
        there = self.counterpart(real)
        if not there:
            return None
        for folder in (real, *real.parents):
            if folder in self.checkouts:
                break
            if os.path.isdir(folder / "conda-meta"):  # an installation of tools, which cannot be moved
                return None
        return there

    def _in_stand_in(self, path: Path) -> Path | None:
        """Return what to use in place of a virtualenv, its bin folder or one of its programs."""
        virtualenv = pythons.virtualenv_of(path)
        if not virtualenv:
            return None
        real = virtualenv.resolve()
        if real.is_relative_to(self.worktree) or real.is_relative_to(self.folder) or real in self.checkouts:
            return None
        own = self.counterpart(real)
        if not own or not pythons.is_virtualenv(own):
            own = self.stand_in(real)
        if not own:
            return None
        return own / path.relative_to(virtualenv)

    def _search_path(self, value: str) -> str:
        """Redirect the folders of a PATH."""
        entries = []
        for entry in value.split(os.pathsep):
            if not os.path.isabs(entry):
                entries.append(entry)
                continue
            moved = self._in_stand_in(Path(entry)) or self._moved(Path(entry))
            entries.append(str(moved or entry))
            if moved and moved.is_relative_to(self.folder):
                entries.append(entry)  # the sandbox lets a command read only the virtualenvs on its PATH
        search_path = os.pathsep.join(entries)
        before = self._before_installed_python(search_path) + self._before_linked_programs(search_path)
        return os.pathsep.join([*before, search_path])

    def _before_linked_programs(self, search_path: str) -> list[str]:
        """Return a folder of scripts in place of the links to the project that `npm link` or pipx puts on PATH."""
        folder = self.folder / "linked"
        if folder.exists():
            shutil.rmtree(folder, ignore_errors=True)
        for link in linked_programs(search_path, tuple(self.checkouts)):
            target = link.resolve()
            virtualenv = pythons.virtualenv_of(target)
            if virtualenv and not self.imports_from_checkout(virtualenv):
                continue
            own = self._in_stand_in(target) or self._moved(target)
            if own:  # the shell would pass over a link whose file the commit has deleted
                files.write(folder / link.name, f'#!/bin/sh\nexec {shlex.quote(str(own))} "$@"\n', 0o755)
        return [str(folder)] if folder.exists() else []

    def _before_installed_python(self, search_path: str) -> list[str]:
        """Return the bin folder of a stand-in, if the project is installed into a Python that is no virtualenv."""
        if not self.has_python:
            return []
        program = which("python", search_path) or which("python3", search_path)
        if not program:
            return []
        programs_folder = Path(program).parent
        if pythons.is_virtualenv(programs_folder.parent):
            return []
        for place in (programs_folder, Path(program).resolve()):
            if place.is_relative_to(self.worktree):  # an agent's code or link, which only a gate may run
                return []
        python = pythons.of_program(program, self.checkouts[-1])
        if not python or not any(map(self._names_checkout, python.sites)):
            return []

        scripts = []  # those that no other program of the same name comes before
        for script in filter(pythons.is_script, python.programs):
            found = which(script.name, search_path)
            if found and Path(found).parent in (script.parent, programs_folder):
                scripts.append(script)
        stand_in = self._write_stand_in(python.executable, python._replace(programs=scripts))
        return [str(stand_in / "bin")]

    def _names_checkout(self, site: Path) -> bool:
        """Say whether a folder of installed packages links or points to another checkout."""
        paths = [path for path in site.iterdir() if path.is_symlink()]
        for file in pythons.pointer_files(site):
            paths += self.paths_in(file.read_text(errors="replace"))
        return any(map(self.is_elsewhere, paths))

    def _write_stand_in(self, original: Path, python: pythons.Python) -> Path:
        """Make a stand-in in a folder that is named after all that it is made from."""
        import hashlib

        identity = ascii((original, python.executable, python.config, sorted(python.programs)))
        name = hashlib.blake2s(identity.encode(), digest_size=6).hexdigest()
        folder = self.folder / name
        hook = pythons.import_hook(self.worktree, self.checkouts, python.sites)
        pythons.write_stand_in(python, folder, hook)
        return folder

    def _cargo_outputs(self, variables: Mapping[str, str]) -> dict[str, str]:
        """Read the output folders that Cargo's config files set, by the variables that override them."""
        found: dict[str, str] = {}
        cargo_home = Path(variables.get("CARGO_HOME") or self._home / ".cargo")
        for folder in (cargo_home, self.worktree / ".cargo"):
            for name in ("config.toml", "config"):
                with suppress(OSError, ValueError, TypeError):  # Cargo reports a bad file itself
                    found |= _outputs_in_cargo_config(folder / name)
        return found


def _outputs_in_cargo_config(file: Path) -> dict[str, str]:
    config = tomllib.loads(file.read_text("utf-8-sig"))
    build = config.get("build", {})
    project_folder = file.parent.parent
    found = {}
    for key, variable in _CARGO_SETTINGS.items():
        if key in build:
            found[variable] = str(project_folder / build[key])
    return found
