"""Guesses the gate that `init` offers."""

import json
import re
from contextlib import suppress
from pathlib import Path


def test_command(root: Path) -> str | None:
    """The command that tests this project, where that is obvious."""

    def holds(name: str, pattern: str = "") -> bool:
        path = root / name
        return path.is_file() and bool(re.search(pattern, path.read_text("utf-8-sig", "replace"), re.MULTILINE))

    def first(choices: dict[str, str], otherwise: str | None = None) -> str | None:
        return next((command for name, command in choices.items() if (root / name).is_file()), otherwise)

    if holds("Makefile", r"^test\s*:(?!=)"):
        return "make test"
    if holds("justfile", r"^test\b.*:(?!=)") or holds("Justfile", r"^test\b.*:(?!=)"):
        return "just test"
    with suppress(OSError, ValueError, LookupError, TypeError):
        if "no test specified" not in json.loads((root / "package.json").read_bytes())["scripts"]["test"]:
            return first(
                {"pnpm-lock.yaml": "pnpm test", "yarn.lock": "yarn test", "bun.lock": "bun run test"}, "npm test"
            )
    mentions = (holds(name, "pytest") for name in ("pyproject.toml", "setup.cfg", "tox.ini", "requirements.txt"))
    if any(mentions) or holds("pytest.ini") or holds("conftest.py") or any(root.glob("tests/test_*.py")):
        return first({"uv.lock": "uv run pytest", "poetry.lock": "poetry run pytest"}, "pytest")
    others = {"Cargo.toml": "cargo test", "go.mod": "go test ./...", "gradlew": "./gradlew test"}
    return first(others | {"mvnw": "./mvnw test", "pom.xml": "mvn test", "mix.exs": "mix test"})
