"""Answers one permission dialog with its one-time Yes, when a person or the orchestrator asks for that."""

import re
import time
from collections.abc import Sequence
from typing import NamedTuple

from paw.ai_clis import registry, screen
from paw.ai_clis.profile import Look
from paw.delivery import keyboard, screens
from paw.errors import PawError
from paw.state.model import Agent
from paw.state.project import Project
from paw.system import processes
from paw.system.tmux import Pane, Tmux

# A list of what is known to be narrow: any wording that it lacks may be a lasting grant.
_ONCE = r"(?i)(yes|allow|approve)(,? (proceed|(allow |just this )?once))?( \(y\))?"
_TRUST_QUESTION = r"(?i)\btrust (this|the)\b[^.?]*\?"
_REACTION_SECONDS = 2


class Option(NamedTuple):
    number: str
    label: str
    highlighted: bool


def approve(project: Project, tmux: Tmux, agent: Agent, pane: Pane) -> str | None:
    """The number of the option chosen, or None if the dialog has gone."""
    look = registry.profile(project.config, agent.cli).look
    with project.lock(f"approve-{agent.id}", 10):
        by_line = processes.line_buffered(pane.tty)
        if not (dialog := _dialog(tmux, pane, look)):
            return None
        if not (chosen := one_time_yes(dialog)):
            raise PawError(
                f"the dialog of {agent.label} is not a permission prompt with a numbered one-time Yes, so no "
                f"keys were sent; the person can answer it after `git paw attach {agent.id}`"
            )
        keyboard.paste(tmux, pane, chosen.number + "\n" * by_line, bracketed=False)
        if by_line or not (standing := _outlasting(tmux, pane, look, dialog)):
            return chosen.number
        # The CLIs that we know act on the digit, and an Enter would approve their next dialog.
        if look.footer_lines or any(one.highlighted and one.number != chosen.number for one in _options(standing)):
            raise PawError(f"{agent.label} was sent {chosen.number}, but its dialog is still there; capture it again")
        keyboard.paste(tmux, pane, "\n", bracketed=False)
    return chosen.number


def one_time_yes(lines: Sequence[str]) -> Option | None:
    if re.search(_TRUST_QUESTION, " ".join(lines)):
        return None
    return next((option for option in _options(lines) if re.fullmatch(_ONCE, option.label)), None)


def _options(lines: Sequence[str]) -> list[Option]:
    """The last numbered menu. A narrow pane wraps labels, so the lines below one belong to it."""
    menu: list[Option] = []
    for line in lines:
        if found := re.match(r"([^\w\s(\[])?\s*[(\[]?(\d)[.)\]]\s+(.*)", line):
            menu = [*(menu if found[2] != "1" else []), Option(found[2], found[3].strip(), bool(found[1]))]
        elif menu:
            menu[-1] = menu[-1]._replace(label=f"{menu[-1].label} {line}")
    return menu if [option.number for option in menu] == list("123456789"[: len(menu)]) else []


def _dialog(tmux: Tmux, pane: Pane, look: Look) -> list[str] | None:
    sight = screens.capture(tmux, [pane]).get(pane.id)
    return sight.screen.tail if sight and screen.read(sight.screen, look, False).shows == "dialog" else None


def _outlasting(tmux: Tmux, pane: Pane, look: Look, dialog: list[str]) -> list[str] | None:
    """The dialog, if the same one stands there for as long as a CLI may take to react."""

    def words(lines: list[str]) -> list[str]:  # which stay when the highlight moves
        return re.findall(r"\w+", " ".join(lines))

    deadline = time.monotonic() + _REACTION_SECONDS
    while (now := _dialog(tmux, pane, look)) and words(now) == words(dialog):
        if time.monotonic() > deadline:
            return now
        time.sleep(0.03)  # a terminal does not announce that it has changed
    return None
