"""Operations that change the config, or consent to it. The global one is shared by every repository."""

import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from paw.config import edit, template
from paw.config.load import REPO_CONFIG, global_path, load
from paw.config.settings import Settings
from paw.errors import PawError, UsageError
from paw.ops.operation import operation
from paw.state import trust
from paw.state.caller import Caller
from paw.state.project import Project
from paw.system import files
from paw.system.run import which


class Changed(NamedTuple):
    path: Path
    values: dict[str, str]
    warnings: list[str]


@operation("person", "writes", "change the global config")
def add_cli(project: Project | None, caller: Caller, name: str, command: str, display_name: str | None) -> Changed:
    """Register a custom AI CLI in the global config."""
    if not re.fullmatch(r"\w[\w.+-]*", name):
        raise UsageError(f"'{name}' cannot name a CLI; use letters, digits, dots, dashes and underscores")
    found = which(command)
    if not found and not os.path.isabs(command):
        raise PawError(f"'{command}' was not found on PATH; give one program's name or path, without arguments")
    warnings = [] if found else [f"{command} is not an executable file, so this CLI cannot be launched yet"]

    values = {"command": found or command}
    if display_name:
        values["display_name"] = display_name
    edit.put(global_path(), ("clis", name), values)
    return Changed(global_path(), values, warnings)


@operation("person", "writes", "change the global config")
def remove_cli(project: Project | None, caller: Caller, name: str) -> Changed:
    """Take a custom AI CLI out of the global config."""
    settings = load(None).settings
    custom = [other for other, cli in settings.clis.items() if cli.command]
    if name not in custom:
        raise PawError(
            f"'{name}' is not a custom CLI; {global_path()} has: {', '.join(custom) or 'none'}. "
            f"Detected CLIs cannot be removed; a repository's own are in its {REPO_CONFIG}."
        )
    edit.remove(global_path(), ("clis", name))
    keys = _keys_that_name(settings, name)
    warnings = [f"'{name}' is still named by {', '.join(keys)}"] if keys else []
    return Changed(global_path(), {}, warnings)


@operation("person", "destroys", "reset the global config")
def reset_global(project: Project | None, caller: Caller) -> Path | None:
    """Replace the global config with the commented defaults, and return where the old one is kept."""
    return edit.replace(global_path(), template.text(), global_path().parent)


@operation("owner", "destroys", "reset the repository's config")
def reset_repository(project: Project, caller: Caller) -> Path | None:
    """Replace the repository's config likewise. The old one is kept where git will not offer to commit it."""
    return edit.replace(files.inside(project.root, REPO_CONFIG), template.text(), project.folder)


@operation("owner", "writes", "consent to a repository's config")
def consent(project: Project, caller: Caller) -> dict[str, Any]:
    """Consent to what the tracked config runs or permits, and return the settings that were waiting for that."""
    waiting = trust.pending(project)
    trust.grant(project)
    return waiting


def _keys_that_name(settings: Settings, cli: str) -> list[str]:
    values = {
        "default_cli": settings.default_cli,
        "default_spec_cli": settings.default_spec_cli,
        "supervisor.cli": settings.supervisor.cli,
    }
    for name, preset in settings.presets.items():
        values[f"presets.{name}.cli"] = preset.cli
    return [key for key, value in values.items() if value == cli]
