"""Fills the {names} of a trigger's texts. Agents choose file names, so no value is ever read as shell."""

import re
from collections.abc import Mapping, Sequence

from paw.session.provision import expanded

FILES = "changed_files"


def filled(text: str, values: Mapping[str, str]) -> str:
    return re.sub(r"\{(\w+)\}", lambda found: values.get(found[1], found[0]), text)


def variables(values: Mapping[str, str]) -> dict[str, str]:
    return {f"GIT_PAW_TRIGGER_{name.upper()}": value for name, value in values.items() if name != FILES}


def shell(command: str, values: Mapping[str, str], paths: Sequence[str]) -> list[str]:
    """The command's {names} become references to `variables(values)`, and {changed_files} to its arguments.

    A reference is safe even where quoting cannot be followed, as in "$(…)" or a here-document.
    """

    def reference(found: re.Match[str]) -> str:
        quote, name = found.groups()
        target = f"{{GIT_PAW_TRIGGER_{name.upper()}}}" if name != FILES else "*" if quote else "@"
        return f"${target}" if quote == '"' else f'{quote}"${target}"{quote}'

    marked = expanded(command, {name: f"@paw:{name}@" for name in values})
    words = [f"./{path}" if path.startswith("-") else path for path in paths if f"@paw:{FILES}@" in marked]
    return ["/bin/sh", "-c", re.sub(r"""(['"]?)@paw:(\w+)@\1""", reference, marked), "sh", *words]
