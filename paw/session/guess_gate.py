"""Guesses the gate that `init` offers."""

import json
import re
from pathlib import Path

from paw.errors import PawError
from paw.system import checkouts

# In each table, the first file that exists decides.
_NODE_RUNNERS = {"pnpm-lock.yaml": "pnpm test", "yarn.lock": "yarn test", "bun.lock": "bun run test"}
_PYTHON_RUNNERS = {"uv.lock": "uv run pytest", "poetry.lock": "poetry run pytest"}
_OTHER_RUNNERS = {
    "Cargo.toml": "cargo test",
    "go.mod": "go test ./...",
    "gradlew": "./gradlew test",
    "mvnw": "./mvnw test",
    "pom.xml": "mvn test",
    "mix.exs": "mix test",
}


def test_command(root: Path) -> str | None:
    """Return the command that tests this project, where that is obvious."""
    if _has_match(root, "Makefile", r"^test\s*:(?!=)"):
        return "make test"
    for name in ("justfile", "Justfile"):
        if _has_match(root, name, r"^test\b.*:(?!=)"):
            return "just test"
    if _has_test_script(root):
        return _runner(root, _NODE_RUNNERS) or "npm test"
    if _uses_pytest(root):
        return _runner(root, _PYTHON_RUNNERS) or "pytest"
    return _runner(root, _OTHER_RUNNERS)


def _has_test_script(root: Path) -> bool:
    """Say whether package.json has a test script other than the one that `npm init` writes."""
    try:
        package = json.loads(_text(root, "package.json") or "")
        return "no test specified" not in package["scripts"]["test"]
    except (RecursionError, ValueError, LookupError, TypeError):
        return False


def _uses_pytest(root: Path) -> bool:
    for name in ("pyproject.toml", "setup.cfg", "tox.ini", "requirements.txt"):
        if _has_match(root, name, "pytest"):
            return True
    for name in ("pytest.ini", "conftest.py"):
        if _text(root, name) is not None:
            return True
    return any(root.glob("tests/test_*.py"))


def _runner(root: Path, runners: dict[str, str]) -> str | None:
    for name, command in runners.items():
        if (root / name).is_file():
            return command
    return None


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
