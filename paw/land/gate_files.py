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
    *("pytest.ini", ".pytest.ini", "pytest.toml", "tox.ini", "noxfile.py", ".coveragerc", "mypy.ini", ".mypy.ini"),
    *("ruff.toml", ".ruff.toml", ".flake8", ".pylintrc", "pyrightconfig.json"),
    *("jest.config.*", "vitest.config.*", "vitest.workspace.*", "playwright.config.*", "karma.conf.*", ".mocharc*"),
    *("eslint.config.*", ".eslintrc*", ".eslintignore", "biome.json*", ".prettierignore", ".npmrc"),
    *("clippy.toml", ".clippy.toml", "nextest.toml", "deny.toml", ".golangci.*", ".rspec", ".rubocop.yml"),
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
    "pyproject.toml": [f"tool.{name}" for name in ("pytest", "coverage", "mypy", "pyright", "ruff", "tox", "poe")],
    "Cargo.toml": ["lints", "test", "lib.test", "lib.doctest", "package.autotests", "workspace.default-members"],
    "package.json": ["jest", "mocha", "ava", "eslintConfig", "lint-staged", "husky", "simple-git-hooks"],
}
_SETUP_CFG_SECTION = r"(?ms)^\[(?:tool:pytest|flake8|mypy|coverage:).*?(?=^\[|\Z)"
_PYTEST_HOOK = r"(?ms)^(?:def pytest_|collect_ignore).*?(?=^[^\s)\]]|\Z)"

_INTERPRETER = r"\.|source|include|(?:ba|da|z|k)?sh|python[\d.]*|node|deno|bun|tsx|ts-node|ruby|perl|php|run"
_FILE_OPTIONS = ("-c", "-f", "--config", "--config-file", "--rcfile", "--file")
_SETTINGS_FILE = r"(?i)(?:\.(?:toml|ini|cfg|jsonc?|ya?ml|xml|[cm]?[jt]s|mk)|rc|file)$"
# A script also runs the code under test, so what it runs counts only if its path says that it is tooling.
_TOOLING = r"(?i)(?:^|[/._-])(?:run|ci|gates?|scripts?|tools?|hack|verify)(?:$|[/._-])|test|check|lint"
_WORD = r"[^\s\"'`;&|()<>=,@]+"


class GateFiles:
    def __init__(self, git: Git, head: str, commands: Iterable[str]) -> None:
        self._git = git
        self._by_name: dict[str, list[trees.Entry]] = {}
        for entry in trees.entries(self._git, head).values():
            self._by_name.setdefault(os.path.basename(entry.path), []).append(entry)
        self._words: set[str] = set()  # of the gates' commands, and of the scripts that those run
        self._scripts: set[str] = set()
        self.scripts: dict[str, str] = {}  # the text of each script and recipe that a gate runs, by its name
        self._package_scripts: list[tuple[str, object]] = []  # those of package.json files not yet followed
        for command in commands:
            self._follow(command, is_gate=True)

    def are_changed_by(self, change: trees.Change, path: str) -> bool:
        """Say whether a change alters what a gate checks. `path` is the file's old or its new name."""
        name = os.path.basename(path)
        recipes = [pattern for program in _RECIPES.keys() & self._words for pattern in _RECIPES[program]]
        if name in (*_SECTIONS, "setup.cfg", "conftest.py"):
            return self._gate_part(change.old) != self._gate_part(change.new)
        return path in self._scripts or matches(path, _CI) or matches(name, [*_TOOL_SETTINGS, *recipes])

    def _follow(self, command: str, is_gate: bool = False) -> None:
        """Note the tracked scripts that a command runs, and those that they run in turn."""
        previous = ""
        uncommented = re.sub(r"(?m)^\s*#.*", "", command)
        for word in re.findall(_WORD, uncommented):
            is_interpreted = re.fullmatch(_INTERPRETER, os.path.basename(previous))
            for entry in self._named_by(word):
                is_run = is_interpreted or entry.mode in (trees.EXECUTABLE, trees.LINK)
                is_settings = previous in _FILE_OPTIONS and re.search(_SETTINGS_FILE, entry.path)
                if is_settings or (is_run and (is_gate or re.search(_TOOLING, entry.path))):
                    self._follow_script(entry)
            for new_word in {word, os.path.basename(word)} - self._words:
                self._words.add(new_word)
                self._follow_recipes(new_word)
            if word in _FILE_OPTIONS or not word.startswith("-"):
                previous = word

    def _named_by(self, word: str) -> list[trees.Entry]:
        """List the files that a word may mean. The command may have changed folder, or used a variable for one."""
        tail = re.sub(r"^(?:.*[$}][^/]*/|.*\.\./|\./|/)", "", word)
        namesakes = self._by_name.get(os.path.basename(tail), [])
        exact = [entry for entry in namesakes if entry.path == tail]
        return exact or [entry for entry in namesakes if entry.path.endswith(f"/{tail}")]

    def _follow_script(self, entry: trees.Entry) -> None:
        if entry.path in self._scripts:
            return
        self._scripts.add(entry.path)
        text = trees.text(self._git, entry)
        self.scripts[entry.path] = text
        is_shell = entry.path.endswith(".sh") or re.match(r"#!.*sh\b", text)
        if is_shell or entry.mode == trees.LINK:
            self._follow(text, is_gate=entry.mode == trees.LINK)

    def _follow_recipes(self, word: str) -> None:
        """Follow what a word stands for in the project's own recipes, as `make` and npm's `test` do."""
        for name in _RECIPES.get(word, ()):
            for entry in self._by_name.get(name, []):
                self.scripts[entry.path] = trees.text(self._git, entry)
                self._follow(self.scripts[entry.path])
        if word in ("npm", "pnpm", "yarn", "bun"):
            for entry in self._by_name.get("package.json", []):
                scripts = _section(_parsed(entry.path, trees.text(self._git, entry)), "scripts")
                if isinstance(scripts, dict):
                    self._package_scripts += scripts.items()
        for name, command in list(self._package_scripts):
            if self._is_run(name) and (name, command) in self._package_scripts:
                self._package_scripts.remove((name, command))
                label = f'the "{name}" script of package.json'
                self.scripts[label] = f"{self.scripts.get(label, '')}\n{command}"
                self._follow(str(command))

    def _is_run(self, script: str) -> bool:
        """Say whether a gate runs this script of a package.json."""
        return bool({script, script.removeprefix("pre"), script.removeprefix("post")} & self._words)

    def _gate_part(self, entry: trees.Entry) -> object:
        """Return the part of a file of mixed content that says what is checked."""
        name = os.path.basename(entry.path)
        text = trees.text(self._git, entry)
        if name not in _SECTIONS:
            pattern = _PYTEST_HOOK if name == "conftest.py" else _SETUP_CFG_SECTION
            return [block.split() for block in re.findall(pattern, text)]
        document = _parsed(name, text)
        part = {key: _section(document, key) for key in _SECTIONS[name]}
        scripts = _section(document, "scripts")
        if isinstance(scripts, dict):
            part |= {f"scripts.{script}": command for script, command in scripts.items() if self._is_run(script)}
        return {key: value for key, value in part.items() if value is not None}


def matches(path: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(path, pattern) for pattern in patterns)


def _parsed(name: str, text: str) -> Any:
    """Parse a JSON or TOML file. One that does not parse has no sections, and fails its own gate."""
    text = text.removeprefix("\ufeff")
    try:
        return json.loads(text) if name.endswith(".json") else tomllib.loads(text)
    except ValueError:
        return None


def _section(document: Any, dotted_key: str) -> Any:
    for key in dotted_key.split("."):
        document = document.get(key) if isinstance(document, dict) else None
    return document
