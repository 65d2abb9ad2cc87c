"""Asks for and records the person's consent to a repository's tracked config.

`Project.config` never holds a value that lacks consent. A step that should stop rather than go on without
such a value says so with `settings`.
"""

from typing import Any

from paw.config import load
from paw.config.load import REPO_CONFIG
from paw.config.settings import Settings
from paw.errors import PawError
from paw.state import consents
from paw.state.project import Project
from paw.system.text import plain


class Untrusted(PawError):
    def __init__(self, project: Project) -> None:
        self.project = project
        super().__init__(
            f"the tracked {REPO_CONFIG} has settings that run programs or widen permissions:\n"
            f"{describe(pending(project))}\nRead them, then run `git paw config trust` in the main checkout."
        )


def settings(project: Project, *needed: str) -> Settings:
    """Return the settings, provided that none under the needed dotted prefixes awaits consent."""
    if "sandbox".startswith(needed):
        _check_sandbox_spelling(project)
    if any(key.startswith(needed) for key in project.layers.withheld):
        project.review_consent()  # another process may have recorded it since
    if any(key.startswith(needed) for key in project.layers.withheld):
        raise Untrusted(project)
    return project.config


def pending(project: Project) -> dict[str, Any]:
    """Return everything that awaits consent."""
    return project.layers.withheld


def persons_value(project: Project, table: str, key: str) -> Any:
    """Return what the person set for a key, in a config that git does not track, or None."""
    repo = project.layers.repo
    if repo and key in repo.table.get(table, {}) and not project.tracks(REPO_CONFIG):
        return repo.table[table][key]
    return project.layers.user.table.get(table, {}).get(key)


def grant(project: Project) -> None:
    """Record consent to the config as it was read."""
    consents.record(project.db, load.sensitive_values(project.layers))
    project.register()
    project.review_consent()


def describe(values: dict[str, Any]) -> str:
    """List settings for a person to read, one to a line."""
    return "\n".join(_line(key, value) for key, value in values.items())


def _line(key: str, value: Any) -> str:
    line = plain(f"  {key} = {consents.as_text(value)}")
    if value == "" and key.startswith("supervisor."):
        return f"{line} (the repository's [supervisor] table switches off the one in your own config)"
    return line


def _check_sandbox_spelling(project: Project) -> None:
    """Refuse a mistyped sandbox setting, which would leave an agent less confined than the person thinks."""
    for layer in (project.layers.user, project.layers.repo):
        if not layer or not layer.unknown:
            continue
        from paw.config import spelling

        for key in filter(spelling.is_about_sandbox, layer.unknown):
            raise PawError(
                f"{layer.path} sets {key}, which the sandbox cannot enforce; "
                f"correct it (the nearest known key is {spelling.nearest(key)}) or remove it"
            )
