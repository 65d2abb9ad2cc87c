"""Finds another checkout's path written into a gate's command, a script that it runs, or a branch's code.

Variables and links can be redirected, but these cannot: the gate would test that checkout in place of the commit.
"""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from paw.gates import stamps
from paw.land.gate_files import GateFiles
from paw.state.project import Project
from paw.system import environment, trees
from paw.system.git import Git
from paw.system.run import which
from paw.worktree import gate_place, pythons, reusable
from paw.worktree.redirect import Redirect, other_checkouts

# A comment, or a line whose paths are those of a container.
_IGNORED_LINE = re.compile(r"\s*(?:#(?!!)|//)|.*\b(?:docker|podman)\b")
# A path that is only asked about or written to: `git -C PATH`, and a log or a marker file.
_NOT_RUN = re.compile(r"""(?:\bgit +-C|>+|\btee(?: +-a)?|\btouch) *(?:"[^"]*"|'[^']*'|[^\s;&|)]+)""")
# Each of these makes Python ignore the PYTHONPATH through which its imports are redirected.
_DROPS_PYTHONPATH = re.compile(
    r"(?:python[\d.]*|PY\w*[)}]?)[\"',]*(?:\s+-\w+)*?\s+[\"']?-[A-Za-z]*[IE]"
    r"|\bPYTHONPATH\s*:?=(?!\S*\$[({]?PYTHONPATH)|\bunset PYTHONPATH|\benv -(?:i|u PYTHONPATH)"
)
_MAX_SCRIPT_BYTES = 1 << 20
_CODE_FILE = re.compile(
    r"\.(?:bash|c|cc|cfg|cjs|cmake|cpp|cs|dart|exs?|go|gradle|h|hpp|ini|java|jsx?|kts?|lua|mjs|mk|php|pl|py|rb|rs"
    r"|scala|sh|swift|toml|tsx?|work)$"
)
_ERE_SPECIAL = re.compile(r"[\\.\[()*+?{|^$]")  # in the regular expressions that git reads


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
        self._root = project.root
        self._commands = commands
        scratch = gate_place.current(project)
        worktree = scratch / gate_place.NAME
        self._redirect = Redirect(worktree, other_checkouts(project, worktree), gate_place.stand_ins(worktree))

    @property
    def suspect_line(self) -> str:
        """A pattern for `git diff -G` that matches every line which could name a checkout."""
        names = [_ERE_SPECIAL.sub(r"\\\g<0>", checkout.name) for checkout in self._redirect.checkouts]
        return f"/({'|'.join(names)})"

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

    def in_code(self, before: str, after: str) -> list[Mention]:
        """List the mentions of the project's own files that a change adds to code, tests and manifests."""
        suspects = trees.changes(self._git, before, after, "-M", "--no-textconv", f"-G{self.suspect_line}")
        found = []
        for old, new in suspects:
            if new.mode not in trees.FILES or not _is_code(new):
                continue
            inherited = self._in_script(new.path, trees.text(self._git, old))
            for mention in self._in_script(new.path, trees.text(self._git, new)):
                if mention not in inherited and self._is_distinctive(mention.path):
                    found.append(mention)
        return found

    def _is_distinctive(self, path: Path) -> bool:
        """Say whether a path can only mean the project's files. `/app` may as well be a route or a container's."""
        if len(self._root.parts) <= 2 and path.is_relative_to(self._root):
            return False
        return self._is_tracked(path)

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
        runnable = _NOT_RUN.sub("", "\n".join(lines))
        return self._redirect.paths_in(runnable.replace("#!/", "#! /"))

    def _is_tracked(self, path: Path) -> bool:
        """Say whether the checkout that holds this path tracks it, or anything under it."""
        real = Path(os.path.realpath(path))
        for checkout in self._redirect.checkouts:
            if real.is_relative_to(checkout):
                return real.exists() and bool(Git(checkout).ask("--literal-pathspecs", "ls-files", "--", real))
        return False


def _is_code(entry: trees.Entry) -> bool:
    """Say whether a build or a test would follow a path in this file, as it would not in prose or a log."""
    if entry.mode == trees.EXECUTABLE or reusable.is_manifest(entry.path):
        return True
    return bool(_CODE_FILE.search(entry.path))


def _untracked_scripts(command: str) -> Iterator[Path]:
    """List the person's own scripts that a command runs by their full path, or from PATH."""
    search_path = environment.inherited().get("PATH")
    for word in stamps.words(command):
        program = word if os.path.isabs(word) else which(word, search_path)
        if program and _is_script(Path(program)):
            yield Path(program)


def _is_script(program: Path) -> bool:
    if not os.path.isfile(program) or not os.access(program, os.R_OK):
        return False
    if program.stat().st_size > _MAX_SCRIPT_BYTES or pythons.virtualenv_of(program):
        return False
    return program.suffix == ".sh" or program.read_bytes().startswith(b"#!")
