"""Guesses the gate that `init` offers."""

import json
import re
from contextlib import suppress
from pathlib import Path

from paw.errors import PawError
from paw.system import checkouts


def test_command(root: Path) -> str | None:
    """The command that tests this project, where that is obvious."""

    def holds(name: str, pattern: str = "") -> bool:
        text = _text(root, name)
        return text is not None and bool(re.search(pattern, text, re.MULTILINE))

    def first(choices: dict[str, str], otherwise: str | None = None) -> str | None:
        return next((command for name, command in choices.items() if (root / name).is_file()), otherwise)

    if holds("Makefile", r"^test\s*:(?!=)"):
        return "make test"
    if holds("justfile", r"^test\b.*:(?!=)") or holds("Justfile", r"^test\b.*:(?!=)"):
        return "just test"
    with suppress(RecursionError, ValueError, LookupError, TypeError):
        if "no test specified" not in json.loads(_text(root, "package.json") or "")["scripts"]["test"]:
            return first(
                {"pnpm-lock.yaml": "pnpm test", "yarn.lock": "yarn test", "bun.lock": "bun run test"}, "npm test"
            )
    mentions = (holds(name, "pytest") for name in ("pyproject.toml", "setup.cfg", "tox.ini", "requirements.txt"))
    if any(mentions) or holds("pytest.ini") or holds("conftest.py") or any(root.glob("tests/test_*.py")):
        return first({"uv.lock": "uv run pytest", "poetry.lock": "poetry run pytest"}, "pytest")
    others = {"Cargo.toml": "cargo test", "go.mod": "go test ./...", "gradlew": "./gradlew test"}
    return first(others | {"mvnw": "./mvnw test", "pom.xml": "mvn test", "mix.exs": "mix test"})


def _text(root: Path, name: str) -> str | None:
    """Read a file for hints. One that cannot be read gives none."""
    try:
        data = checkouts.read(root, name)
    except PawError:
        return None
    return None if data is None else data.decode("utf-8-sig", "replace")
