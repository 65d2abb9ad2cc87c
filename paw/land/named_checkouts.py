"""Finds another checkout's path written into a gate's command, a script that it runs, or a test.

Variables and links can be redirected, but these cannot: the gate would test that checkout in place of the commit.
"""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from paw.gates import stamps
from paw.land import deleted_tests
from paw.land.gate_files import GateFiles
from paw.state.project import Project
from paw.system import environment, trees
from paw.system.git import Git
from paw.system.run import which
from paw.worktree import gate_place, pythons
from paw.worktree.redirect import Redirect, other_checkouts

# A comment, or a line whose paths are those of a container.
_IGNORED_LINE = re.compile(r"\s*(?:#(?!!)|//)|.*\b(?:docker|podman)\b")
# Each of these makes Python ignore the PYTHONPATH through which its imports are redirected.
_DROPS_PYTHONPATH = re.compile(
    r"(?:python[\d.]*|PY\w*[)}]?)[\"',]*(?:\s+-\w+)*?\s+[\"']?-[A-Za-z]*[IE]"
    r"|\bPYTHONPATH\s*:?=(?!\S*\$[({]?PYTHONPATH)|\bunset PYTHONPATH|\benv -(?:i|u PYTHONPATH)"
)
_MAX_SCRIPT_BYTES = 1 << 20


class Mention(NamedTuple):
    place: str  # a file, or a setting
    path: Path
    is_python: bool = False

    @property
    def text(self) -> str:
        if self.is_python:
            return f"{self.place} runs {self.path} with -I or its own PYTHONPATH, so it imports another checkout's code"
        return f"{self.place} names {self.path}, which is in another checkout"

    @property
    def remedy(self) -> str:
        if self.is_python:
            return "activate that virtualenv, and have the script run plain `python`"
        return "write it relative to the repository, and list untracked files that it needs in `[worktree.env] copy`"


class Finder:
    """`commands` are the gates' commands, by the name of their setting."""

    def __init__(self, project: Project, commands: Mapping[str, str]) -> None:
        self._git = trees.as_stored(project.git)
        self._commands = commands
        scratch = gate_place.current(project)
        worktree = scratch / gate_place.NAME
        self._redirect = Redirect(worktree, other_checkouts(project, worktree), scratch / "python")

    def in_gates(self, gate_files: GateFiles) -> list[Mention]:
        """List the mentions in the commands, and in the scripts that they run."""
        found = []
        for key, command in self._commands.items():
            found += self._in_command(key, command)
            for script in _untracked_scripts(command):
                text = script.read_text(errors="replace")
                found += [mention for mention in self._in_script(str(script), text) if mention.is_python]
        for name, text in gate_files.scripts.items():
            found += self._in_script(name, text)
        return found

    def in_tests(self, changes: Sequence[trees.Change]) -> list[Mention]:
        """List the mentions of the project's own files that these changes add to tests."""
        found = []
        for old, new in changes:
            if not deleted_tests.is_test_code(new.path):
                continue
            mentions = self._in_script(new.path, trees.text(self._git, new))
            if mentions:
                before = self._in_script(new.path, trees.text(self._git, old))
                found += [one for one in mentions if one not in before and self._is_tracked(one.path)]
        return found

    def _in_command(self, key: str, command: str) -> list[Mention]:
        """List the mentions that are left once the command's virtualenvs and search paths are redirected."""
        found = []
        for path in self._paths(self._redirect.without_search_paths(command)):
            if pythons.virtualenv_of(path) or not self._redirect.is_elsewhere(path):
                continue
            if key != "setup_command" or self._is_tracked(path):  # the set-up may fetch local files from there
                found.append(Mention(f"`[supervisor] {key}`", path))
        return found

    def _in_script(self, name: str, text: str) -> list[Mention]:
        found = []
        for path in self._paths(text):
            virtualenv = pythons.virtualenv_of(path)
            if not virtualenv:
                if self._redirect.is_elsewhere(path):
                    found.append(Mention(name, path))
            elif _DROPS_PYTHONPATH.search(text) and self._redirect.imports_from_checkout(virtualenv):
                found.append(Mention(name, path, is_python=True))
        return found

    def _paths(self, text: str) -> list[Path]:
        lines = [line for line in text.split("\n") if "/" in line and not _IGNORED_LINE.match(line)]
        return self._redirect.paths_in("\n".join(lines).replace("#!/", "#! /"))

    def _is_tracked(self, path: Path) -> bool:
        """Say whether the checkout that holds this path tracks it, or anything under it."""
        real = Path(os.path.realpath(path))
        for checkout in self._redirect.checkouts:
            if real.is_relative_to(checkout):
                return real.exists() and bool(Git(checkout).ask("--literal-pathspecs", "ls-files", "--", real))
        return False


def _untracked_scripts(command: str) -> Iterator[Path]:
    """List the person's own scripts that a command runs by their full path, or from PATH."""
    search_path = environment.inherited().get("PATH")
    for word in stamps.words(command):
        program = word if os.path.isabs(word) else which(word, search_path)
        if not program or not os.path.isfile(program) or not os.access(program, os.R_OK):
            continue
        script = Path(program)
        if script.stat().st_size > _MAX_SCRIPT_BYTES or pythons.virtualenv_of(script):
            continue
        if script.suffix == ".sh" or script.read_bytes().startswith(b"#!"):
            yield script
