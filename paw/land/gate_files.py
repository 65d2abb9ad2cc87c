"""Works out which tracked files define the gates: the scripts that they run, and the settings of their tools."""

import json
import os
import re
import tomllib
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Any

from paw.system import trees
from paw.system.git import Git

_CI = (".github/workflows/*", ".github/actions/*", ".gitlab-ci.yml", ".circleci/*")
# Names of files, in any folder, that say what a test runner or a linter checks.
_TOOL_SETTINGS = (
    "pytest.ini",
    ".pytest.ini",
    "pytest.toml",
    "tox.ini",
    "noxfile.py",
    ".coveragerc",
    "mypy.ini",
    ".mypy.ini",
    "ruff.toml",
    ".ruff.toml",
    ".flake8",
    ".pylintrc",
    "pyrightconfig.json",
    "jest.config.*",
    "vitest.config.*",
    "vitest.workspace.*",
    "playwright.config.*",
    "karma.conf.*",
    ".mocharc*",
    "eslint.config.*",
    ".eslintrc*",
    ".eslintignore",
    "biome.json*",
    ".prettierignore",
    ".npmrc",
    "clippy.toml",
    ".clippy.toml",
    "nextest.toml",
    "deny.toml",
    ".golangci.*",
    ".rspec",
    ".rubocop.yml",
    "phpunit.xml*",
)
# By program, the files that hold its recipes. They count only where a gate runs that program.
_RECIPES = {
    "make": ("Makefile", "makefile", "GNUmakefile", "*.mk"),
    "just": ("justfile", "Justfile", ".justfile", "*.just"),
    "task": ("Taskfile.y*ml",),
    "rake": ("Rakefile",),
    "turbo": ("turbo.json",),
    "tsc": ("tsconfig*.json",),
}
# Files that mostly hold other things, such as dependencies, with the keys that matter here.
_SECTIONS = {
    "pyproject.toml": [
        "tool.pytest",
        "tool.coverage",
        "tool.mypy",
        "tool.pyright",
        "tool.ruff",
        "tool.tox",
        "tool.poe",
    ],
    "Cargo.toml": ["lints", "test", "lib.test", "lib.doctest", "package.autotests", "workspace.default-members"],
    "package.json": ["jest", "mocha", "ava", "eslintConfig", "lint-staged", "husky", "simple-git-hooks"],
}
_MIXED_FILES = (*_SECTIONS, "setup.cfg", "conftest.py")
_PACKAGE_MANAGERS = ("npm", "pnpm", "yarn", "bun")
_SETUP_CFG_SECTION = r"(?ms)^\[(?:tool:pytest|flake8|mypy|coverage:).*?(?=^\[|\Z)"
_PYTEST_HOOK = r"(?ms)^(?:def pytest_|collect_ignore).*?(?=^[^\s)\]]|\Z)"

_INTERPRETER = r"\.|source|include|(?:ba|da|z|k)?sh|python[\d.]*|node|deno|bun|tsx|ts-node|ruby|perl|php|run"
_FILE_OPTIONS = ("-c", "-f", "--config", "--config-file", "--rcfile", "--file")
_SETTINGS_FILE = r"(?i)(?:\.(?:toml|ini|cfg|jsonc?|ya?ml|xml|[cm]?[jt]s|mk)|rc|file)$"
# A script also runs the code under test, so what it runs counts only if its path says that it is tooling.
_TOOLING = r"(?i)(?:^|[/._-])(?:run|ci|gates?|scripts?|tools?|hack|verify)(?:$|[/._-])|test|check|lint"
# What a word may start with that is no part of the file's path in the repository: a variable, `../`, `./` or `/`.
_LEADING_PLACE = r"^(?:.*[$}][^/]*/|.*\.\./|\./|/)"
_COMMENT = r"(?m)^\s*#.*"
_WORD = r"[^\s\"'`;&|()<>=,@]+"


class GateFiles:
    """Follows the gates' commands through the files of one tree."""

    def __init__(self, git: Git, head: str, commands: Iterable[str]) -> None:
        self.scripts: dict[str, str] = {}  # the text of each script and recipe that a gate runs, by its name
        self._git = git
        self._words: set[str] = set()  # of the gates' commands, and of the scripts that those run
        self._followed: set[str] = set()  # the paths of those scripts
        self._package_scripts: list[tuple[str, object]] = []  # those of package.json files not yet followed

        self._by_name: dict[str, list[trees.Entry]] = {}
        for entry in trees.entries(git, head).values():
            name = os.path.basename(entry.path)
            self._by_name.setdefault(name, []).append(entry)

        for command in commands:
            self._follow(command, is_gate=True)

    def are_changed_by(self, change: trees.Change, path: str) -> bool:
        """Say whether a change alters what a gate checks. `path` is the file's old or its new name."""
        name = os.path.basename(path)
        if name in _MIXED_FILES:
            return self._gate_part(change.old) != self._gate_part(change.new)
        if path in self._followed or matches(path, _CI):
            return True
        for program, patterns in _RECIPES.items():
            if program in self._words and matches(name, patterns):
                return True
        return matches(name, _TOOL_SETTINGS)

    def _follow(self, command: str, is_gate: bool = False) -> None:
        """Note the tracked scripts that a command runs, and those that they run in turn."""
        previous = ""
        uncommented = re.sub(_COMMENT, "", command)
        for word in re.findall(_WORD, uncommented):
            for entry in self._named_by(word):
                if _defines_gate(entry, previous, is_gate):
                    self._follow_script(entry)
            self._follow_word(word)
            self._follow_word(os.path.basename(word))
            if word in _FILE_OPTIONS or not word.startswith("-"):
                previous = word

    def _named_by(self, word: str) -> list[trees.Entry]:
        """List the files that a word may mean. The command may have changed folder, or used a variable for one."""
        tail = re.sub(_LEADING_PLACE, "", word)
        found = []
        for entry in self._by_name.get(os.path.basename(tail), []):
            if entry.path == tail:
                return [entry]
            if entry.path.endswith(f"/{tail}"):
                found.append(entry)
        return found

    def _follow_script(self, entry: trees.Entry) -> None:
        if entry.path in self._followed:
            return
        self._followed.add(entry.path)
        text = trees.text(self._git, entry)
        self.scripts[entry.path] = text
        if entry.mode == trees.LINK:
            self._follow(text, is_gate=True)
        elif entry.path.endswith(".sh") or re.match(r"#!.*sh\b", text):
            self._follow(text)

    def _follow_word(self, word: str) -> None:
        """Follow what a word stands for in the project's own recipes, as `make` and npm's `test` do."""
        if word in self._words:
            return
        self._words.add(word)
        for name in _RECIPES.get(word, ()):
            for entry in self._by_name.get(name, []):
                text = trees.text(self._git, entry)
                self.scripts[entry.path] = text
                self._follow(text)
        if word in _PACKAGE_MANAGERS:
            self._read_package_scripts()
        self._follow_package_scripts()

    def _read_package_scripts(self) -> None:
        for entry in self._by_name.get("package.json", []):
            document = _parsed(entry.path, trees.text(self._git, entry))
            self._package_scripts += _scripts_of(document).items()

    def _follow_package_scripts(self) -> None:
        for script in list(self._package_scripts):
            name, command = script
            # Following an earlier script may have led here already.
            if not self._is_run(name) or script not in self._package_scripts:
                continue
            self._package_scripts.remove(script)
            label = f'the "{name}" script of package.json'
            earlier = self.scripts.get(label, "")
            self.scripts[label] = f"{earlier}\n{command}"
            self._follow(str(command))

    def _is_run(self, script: str) -> bool:
        """Say whether a gate runs this script of a package.json."""
        names = {script, script.removeprefix("pre"), script.removeprefix("post")}
        return not names.isdisjoint(self._words)

    def _gate_part(self, entry: trees.Entry) -> object:
        """Return the part of a file of mixed content that says what is checked."""
        name = os.path.basename(entry.path)
        text = trees.text(self._git, entry)
        if name == "conftest.py":
            return _blocks(_PYTEST_HOOK, text)
        if name not in _SECTIONS:
            return _blocks(_SETUP_CFG_SECTION, text)

        document = _parsed(name, text)
        part = {}
        for key in _SECTIONS[name]:
            value = _section(document, key)
            if value is not None:
                part[key] = value
        for script, command in _scripts_of(document).items():
            if self._is_run(script):
                part[f"scripts.{script}"] = command
        return part


def matches(path: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(path, pattern) for pattern in patterns)


def _defines_gate(entry: trees.Entry, previous_word: str, is_gate: bool) -> bool:
    """Say whether a command runs this file or takes its settings from it, judging by the word before its name."""
    if previous_word in _FILE_OPTIONS and re.search(_SETTINGS_FILE, entry.path):
        return True
    is_interpreted = re.fullmatch(_INTERPRETER, os.path.basename(previous_word))
    is_program = entry.mode in (trees.EXECUTABLE, trees.LINK)
    if not is_interpreted and not is_program:
        return False
    return is_gate or bool(re.search(_TOOLING, entry.path))


def _blocks(pattern: str, text: str) -> list[list[str]]:
    """Return the words of each match, so that a change of layout is no change."""
    return [block.split() for block in re.findall(pattern, text)]


def _parsed(name: str, text: str) -> Any:
    """Parse a JSON or TOML file. One that does not parse has no sections, and fails its own gate."""
    text = text.removeprefix("\ufeff")
    try:
        if name.endswith(".json"):
            return json.loads(text)
        return tomllib.loads(text)
    except ValueError:
        return None


def _scripts_of(document: Any) -> dict[str, object]:
    scripts = _section(document, "scripts")
    return scripts if isinstance(scripts, dict) else {}


def _section(document: Any, dotted_key: str) -> Any:
    for key in dotted_key.split("."):
        if not isinstance(document, dict):
            return None
        document = document.get(key)
    return document
