"""Puts values into a user's shell command as data.

Each {name} becomes a reference to a variable, and a shell never reads a variable's value as code, even
where the quoting cannot be followed from here, as in "$(…)" or a here-document.
"""

import re
import shlex
from collections.abc import Mapping


def expanded(command: str, values: Mapping[str, str]) -> str:
    """The command, after the assignments that its {names} need."""
    used = {name: value for name, value in values.items() if f"{{{name}}}" in command}
    assignments = "".join(f"paw_{name}={shlex.quote(value)}; " for name, value in used.items())
    return assignments + referring(command, {name: f"paw_{name}" for name in used})


def referring(command: str, variables: Mapping[str, str]) -> str:
    """With each {name} as its variable, whether it stands bare or in quotes. The variable `@` is the arguments."""
    quote = ""

    def replace(found: re.Match[str]) -> str:
        nonlocal quote
        if found[0] in ("'", '"') and quote in ("", found[0]):
            quote = "" if quote else found[0]
        elif variable := variables.get(found[1]):
            reference = f"${{{'*' if quote and variable == '@' else variable}}}"
            return reference if quote == '"' else f'{quote}"{reference}"{quote}'
        return found[0]

    return re.sub(r"""\\[\\"]|['"]|(?<!\$)\{(\w+)\}""", replace, command)
