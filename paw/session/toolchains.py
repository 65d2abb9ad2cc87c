"""Reads a project's files for the commands that install and test it, so that `init` can offer them.

Nothing here runs a program, and a command is proposed only if its program is installed.
"""

import json
import re
import shlex
import tomllib
from pathlib import Path
from typing import Any, NamedTuple

from paw.errors import PawError
from paw.system import checkouts
from paw.system.run import which

_NODE_LOCKS = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "package-lock.json": "npm",
    "npm-shrinkwrap.json": "npm",
}
# For each gate, the names of the scripts, targets or tasks that stand for it, best first.
_GATE_NAMES = {
    "fmt_check": ("format:check", "fmt:check", "format-check", "fmt-check"),
    "lint": ("lint", "typecheck"),
    "build": ("build",),
    "test": ("test",),
}
_DEPENDENCY_KEYS = ("dependencies", "devDependencies", "optionalDependencies", "workspaces")
_REQUIREMENTS = ("requirements.txt", "requirements-dev.txt", "requirements-test.txt", "dev-requirements.txt")
_MISE_FILES = ("mise.toml", ".mise.toml", ".config/mise.toml", ".tool-versions")
_MISE_TOOLS = {"npm": "node", "cargo": "rust", "python3": "python", "mvn": "maven", "mix": "elixir"}
# These tools fetch what they need by themselves, into a cache that all checkouts share.
_OTHER_TESTS = {
    "Cargo.toml": "cargo test",
    "go.mod": "go test ./...",
    "gradlew": "./gradlew test",
    "mvnw": "./mvnw test",
    "pom.xml": "mvn test",
    "mix.exs": "mix test",
}


class Commands(NamedTuple):
    install: str  # empty if there is nothing to install
    gates: dict[str, str]  # by the gate's name
    missing: list[str]  # programs that the project calls for, and that are not installed


class _Toolchain(NamedTuple):
    program: str
    install: list[str]
    gates: dict[str, str]


def commands(root: Path) -> Commands:
    """Work out how to install and test the project in `root`."""
    mise_text = ""
    if which("mise"):
        mise_text = "\n".join(filter(None, [_text(root, name) for name in _MISE_FILES]))
    prefix = "mise exec -- " if mise_text else ""

    install = ["mise trust", "mise install"] if mise_text else []
    gates: dict[str, list[str]] = {}
    missing = []
    for toolchain in filter(None, (_node(root), _python(root), _other(root))):
        if not _is_installed(root, toolchain.program, mise_text):
            missing.append(toolchain.program)
            continue
        install += [prefix + step for step in toolchain.install]
        for name, command in toolchain.gates.items():
            gates.setdefault(name, []).append(prefix + command)
    if _has(root, ".envrc") and which("direnv"):
        install.append("direnv allow")

    # A project's own recipe knows more than its languages' defaults do.
    joined = {name: " && ".join(steps) for name, steps in gates.items()}
    for name, command in _recipes(root).items():
        joined[name] = prefix + command
    if mise_text:
        joined |= _gates(_mise_tasks(root), "mise run")
    ordered = {name: joined[name] for name in _GATE_NAMES if name in joined}
    return Commands(" && ".join(install), ordered, missing)


def _is_installed(root: Path, program: str, mise_text: str) -> bool:
    if program.startswith("./"):
        return bool(which(str(root / program)))
    tool = _MISE_TOOLS.get(program, program)
    return bool(which(program) or re.search(rf"^\W?{tool}(js|lang)?\b", mise_text, re.MULTILINE))


def _gates(names: list[str], runner: str) -> dict[str, str]:
    """Return the gates for which a runner has a script, target or task."""
    found = {}
    for gate, candidates in _GATE_NAMES.items():
        present = [name for name in candidates if name in names]
        if present:
            found[gate] = f"{runner} {present[0]}"
    return found


def _recipes(root: Path) -> dict[str, str]:
    """Return the gates that a Makefile or justfile has. Their `build` often makes a release, and is left out."""
    found: dict[str, str] = {}
    for program, file in (("just", "Justfile"), ("just", "justfile"), ("make", "GNUmakefile"), ("make", "Makefile")):
        names = re.findall(r"^([\w-]+)(?: [^:\n]*)?:(?!:?=)", _text(root, file) or "", re.MULTILINE)
        if names and which(program):
            found |= _gates(names, program)
    found.pop("build", None)
    return found


def _mise_tasks(root: Path) -> list[str]:
    names: list[str] = []
    for file in _MISE_FILES:
        names += _table(_toml(root, file), "tasks")
    return names


def _node(root: Path) -> _Toolchain | None:
    try:
        package = json.loads(_text(root, "package.json") or "")
    except (RecursionError, ValueError):
        return None
    if not isinstance(package, dict):
        return None
    locked_by = [manager for name, manager in _NODE_LOCKS.items() if _has(root, name)]
    manager = str(package.get("packageManager")).partition("@")[0]
    if manager not in _NODE_LOCKS.values():
        manager = locked_by[0] if locked_by else "npm"

    install = []
    if locked_by or any(package.get(key) for key in _DEPENDENCY_KEYS):
        install.append(_node_install(root, manager, is_locked=manager in locked_by))
    # `npm init` writes a test script that only fails.
    scripts = [name for name, text in _table(package, "scripts").items() if "no test specified" not in str(text)]
    gates = _gates(scripts, f"{manager} run")
    if "test" in gates and manager != "bun":  # `bun test` is its own runner, and not the script
        gates["test"] = f"{manager} test"
    if "test" not in gates and manager == "npm" and package.get("workspaces"):
        gates["test"] = "npm test --workspaces --if-present"
    if "test" not in gates and manager == "pnpm" and _has(root, "pnpm-workspace.yaml"):
        gates["test"] = "pnpm --recursive --if-present run test"
    return _Toolchain(manager, install, gates)


def _node_install(root: Path, manager: str, *, is_locked: bool) -> str:
    """Return an install command that leaves the lock file as it is."""
    if manager == "npm":
        return "npm ci" if is_locked else "npm install --no-package-lock"
    if not is_locked:
        return f"{manager} install"
    if manager == "yarn" and _has_match(root, "yarn.lock", r"^__metadata:"):  # Yarn 2 or later
        return "yarn install --immutable"
    return f"{manager} install --frozen-lockfile"


def _python(root: Path) -> _Toolchain | None:
    project = _toml(root, "pyproject.toml")
    tools = _table(project, "tool")
    extras = _with_pytest(_table(project, "project", "optional-dependencies"))
    if _has(root, "uv.lock") or "uv" in tools:
        return _uv(root, project, extras)
    if _has(root, "poetry.lock") or "poetry" in tools:
        install = ["poetry", "install"]
        for extra in extras:
            install += ["--extras", extra]
        gates = {"test": "poetry run pytest"} if _uses_pytest(root) else {}
        return _Toolchain("poetry", [shlex.join(install)], gates)
    return _pip(root, project, extras)


def _uv(root: Path, project: dict[str, Any], extras: list[str]) -> _Toolchain:
    install = ["uv", "sync"]
    if _has(root, "uv.lock"):
        install.append("--frozen")
    if _table(project, "tool", "uv", "workspace"):
        install.append("--all-packages")
    for extra in extras:
        install += ["--extra", extra]
    for group in _with_pytest(_table(project, "dependency-groups")):
        if group != "dev":
            install += ["--group", group]

    gates = {}
    if _uses_pytest(root):
        is_declared = _has_match(root, "uv.lock", '^name = "pytest"') or _has_match(root, "pyproject.toml", '"pytest')
        gates["test"] = "uv run pytest" if is_declared else "uv run --with pytest pytest"
    if _has_match(root, "uv.lock", '^name = "ruff"'):
        gates["lint"] = "uv run ruff check --no-fix"
    return _Toolchain("uv", [shlex.join(install)], gates)


def _pip(root: Path, project: dict[str, Any], extras: list[str]) -> _Toolchain | None:
    wanted = []
    for name in _REQUIREMENTS:
        if _has(root, name):
            wanted += ["-r", name]
    if "project" in project or _has(root, "setup.py"):
        wanted += ["-e", f".[{extras[0]}]" if extras else "."]
    if not wanted:
        return _Toolchain("pytest", [], {"test": "pytest"}) if _uses_pytest(root) else None

    gates = {}
    if _uses_pytest(root):
        wanted.append("pytest")
        gates["test"] = ".venv/bin/python -m pytest"
    return _Toolchain("python3", ["python3 -m venv .venv", f".venv/bin/pip install -q {shlex.join(wanted)}"], gates)


def _with_pytest(groups: dict[str, Any]) -> list[str]:
    """Name the first group of requirements that has pytest, if one does."""
    return [name for name, requirements in groups.items() if "pytest" in str(requirements)][:1]


def _uses_pytest(root: Path) -> bool:
    for name in ("pyproject.toml", "setup.cfg", "tox.ini", *_REQUIREMENTS):
        if _has_match(root, name, "pytest"):
            return True
    return _has(root, "pytest.ini") or _has(root, "conftest.py") or any(root.glob("tests/test_*.py"))


def _other(root: Path) -> _Toolchain | None:
    for name, command in _OTHER_TESTS.items():
        if not _has(root, name):
            continue
        if name == "Cargo.toml" and "workspace" in _toml(root, name):
            command += " --workspace"
        return _Toolchain(command.split()[0], [], {"test": command})
    return None


def _table(document: dict[str, Any], *keys: str) -> dict[str, Any]:
    """Return the table at these keys, or an empty one."""
    for key in keys:
        inner = document.get(key)
        document = inner if isinstance(inner, dict) else {}
    return document


def _toml(root: Path, name: str) -> dict[str, Any]:
    try:
        return tomllib.loads(_text(root, name) or "")
    except (RecursionError, ValueError):
        return {}


def _has(root: Path, name: str) -> bool:
    return (root / name).is_file()


def _has_match(root: Path, name: str, pattern: str) -> bool:
    return bool(re.search(pattern, _text(root, name) or "", re.MULTILINE))


def _text(root: Path, name: str) -> str | None:
    """Read a file for hints. One that cannot be read gives none."""
    try:
        data = checkouts.read(root, name)
    except PawError:
        return None
    if data is None:
        return None
    return data.decode("utf-8-sig", "replace")
