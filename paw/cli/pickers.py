"""Lists that a person chooses from. inquirer draws them, and is imported only once there is something to ask."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from paw.cli import terminal
from paw.errors import UsageError
from paw.system.text import one_line

T = TypeVar("T")


def pick_one(message: str, choices: Mapping[str, T], default: T | None = None) -> T:
    """Ask for one of the labels, starting on that of `default`, and return its value."""
    first = next((label for label, value in choices.items() if value == default), None)
    [label] = _ask(message, list(choices), first=first)
    return choices[label]


def pick_many(message: str, choices: Mapping[str, T], new: Callable[[str], T] | None = None) -> list[T]:
    """Return the ticked values, in the order of ticking. `new` makes a value of typed text that is no choice."""
    values = []
    for label in _ask(message, list(choices), many=True, takes_new=new is not None):
        if new and label not in choices:
            values.append(new(label))
        else:
            values.append(choices[label])
    return values


def _ask(
    message: str, labels: list[str], first: str | None = None, many: bool = False, takes_new: bool = False
) -> list[str]:
    message = one_line(message).rstrip(":?")
    if not terminal.interactive():
        raise UsageError(f"there is no terminal on which to ask '{message}'; pass it as an option")
    if not labels and not takes_new:
        raise UsageError(f"there is nothing to choose from for '{message}'")
    from paw.cli import filtered_list

    try:
        chosen = filtered_list.ask(filtered_list.Question(message, labels, first, many, takes_new))
    except (KeyboardInterrupt, EOFError):
        raise UsageError("cancelled") from None
    if not chosen:
        raise UsageError("nothing was selected")
    terminal.say(f"{message}: {', '.join(map(one_line, chosen))}")
    return chosen
