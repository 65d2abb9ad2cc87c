"""A cloned repository runs nothing unasked: its tracked config needs the person's consent."""

import json
from typing import Any, NamedTuple

from paw.config import consent
from paw.config.load import REPO_CONFIG
from paw.config.settings import Settings
from paw.errors import PawError
from paw.state import caller
from paw.state.project import Project
from paw.system.text import plain


class Consent(NamedTuple):
    value: str


class Untrusted(PawError):
    def __init__(self, project: Project) -> None:
        self.project = project
        super().__init__(
            f"the tracked {REPO_CONFIG} has settings that run programs or widen permissions:\n"
            f"{describe(pending(project))}\nRead them, then run `git paw config trust` in the main checkout."
        )


def settings(project: Project, *needed: str) -> Settings:
    """The settings, provided that those under the needed dotted prefixes have consent."""
    if _unconsented(project, needed) and _tracked(project):
        raise Untrusted(project)
    return project.config


def pending(project: Project) -> dict[str, Any]:
    """Everything that awaits consent."""
    waiting = _unconsented(project, ("",))
    return waiting if waiting and _tracked(project) else {}


def grant(project: Project) -> None:
    caller.require_owner(project, "consent to a repository's config")
    with project.db.transaction():
        for key, value in consent.sensitive(project.layers).items():
            project.table("kept.consent", Consent).put(key, Consent(_text(value)))


def describe(values: dict[str, Any]) -> str:
    return "\n".join(plain(f"  {key} = {_text(value)}") for key, value in values.items())


def _text(value: Any) -> str:
    return json.dumps(value, sort_keys=True, default=str)


def _unconsented(project: Project, prefixes: tuple[str, ...]) -> dict[str, Any]:
    given = project.table("kept.consent", Consent)
    return {
        key: value
        for key, value in consent.sensitive(project.layers).items()
        if key.startswith(prefixes) and given.get(key) != Consent(_text(value))
    }


def _tracked(project: Project) -> bool:
    # `.git-paw` itself is listed when it is a symlink or a submodule, which brings a config just as well.
    listed = project.git.run("ls-files", "-z", "--", ":(icase).git-paw").out.lower().split("\0")
    return bool({".git-paw", REPO_CONFIG} & set(listed))
