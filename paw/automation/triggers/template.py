"""Fills the {names} of a trigger's texts. Agents choose file names, so no value is ever read as shell."""

from collections.abc import Mapping, Sequence

from paw.system.shell import referring

FILES = "changed_files"


def variables(values: Mapping[str, str]) -> dict[str, str]:
    """Return the environment that carries the values to a command."""
    return {_variable(name): value for name, value in values.items() if name != FILES}


def shell(command: str, values: Mapping[str, str], paths: Sequence[str]) -> list[str]:
    """Make the command's {names} refer to `variables(values)`, and {changed_files} to its arguments."""
    variable_of = {name: _variable(name) for name in values}
    if FILES in values:
        variable_of[FILES] = "@"
    arguments = []
    if "{" + FILES + "}" in command:
        arguments = [f"./{path}" if path.startswith("-") else path for path in paths]
    return ["/bin/sh", "-c", referring(command, variable_of), "sh", *arguments]


def _variable(name: str) -> str:
    return f"GIT_PAW_TRIGGER_{name.upper()}"
