"""Fills the {names} of a trigger's texts. Agents choose file names, so no value is ever read as shell."""

from collections.abc import Mapping, Sequence

from paw.system.shell import referring

FILES = "changed_files"


def variables(values: Mapping[str, str]) -> dict[str, str]:
    return {f"GIT_PAW_TRIGGER_{name.upper()}": value for name, value in values.items() if name != FILES}


def shell(command: str, values: Mapping[str, str], paths: Sequence[str]) -> list[str]:
    """The command's {names} become references to `variables(values)`, and {changed_files} to its arguments."""
    names = {name: "@" if name == FILES else f"GIT_PAW_TRIGGER_{name.upper()}" for name in values}
    words = [f"./{path}" if path.startswith("-") else path for path in paths if f"{{{FILES}}}" in command]
    return ["/bin/sh", "-c", referring(command, names), "sh", *words]
