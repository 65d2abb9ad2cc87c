"""Puts values into a user's shell command as data.

Each {name} becomes a reference to a variable, and a shell never reads a variable's value as code, even
where the quoting cannot be followed from here, as in "$(…)" or a here-document.
"""

import re
import shlex
from collections.abc import Mapping


def expanded(command: str, values: Mapping[str, str]) -> str:
    """Return the command, after the assignments that its {names} need."""
    used = {name: value for name, value in values.items() if f"{{{name}}}" in command}
    assignments = "".join(f"paw_{name}={shlex.quote(value)}; " for name, value in used.items())
    return assignments + referring(command, {name: f"paw_{name}" for name in used})


def referring(command: str, variables: Mapping[str, str]) -> str:
    """Replace each {name} with its variable, whether bare or in quotes. The variable `@` is the arguments."""
    open_quote = ""

    def replace(found: re.Match[str]) -> str:
        nonlocal open_quote
        token = found[0]
        if token == open_quote:
            open_quote = ""
        elif token in ("'", '"') and not open_quote:
            open_quote = token
        elif variables.get(found[1]):
            return _reference(variables[found[1]], open_quote)
        return token

    # An escaped character, a quote, or a {name} that is not the shell's own ${name}.
    return re.sub(r"""\\[\\"]|['"]|(?<!\$)\{(\w+)\}""", replace, command)


def _reference(variable: str, open_quote: str) -> str:
    """Refer to a variable so that the shell does not split its value."""
    if open_quote and variable == "@":
        variable = "*"  # within quotes, the arguments make one word
    reference = "${" + variable + "}"
    if open_quote == '"':
        return reference
    return f'{open_quote}"{reference}"{open_quote}'
