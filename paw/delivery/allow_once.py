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
_OPTION = r"(?P<highlight>[^\w\s(\[])?\s*[(\[]?(?P<number>\d)[.)\]]\s+(?P<label>.*)"
_REACTION_SECONDS = 2


class Option(NamedTuple):
    number: str
    label: str
    highlighted: bool


def approve(project: Project, tmux: Tmux, agent: Agent, pane: Pane) -> str | None:
    """Choose the one-time Yes and return its number, or return None if the dialog has gone."""
    look = registry.look(project.config, agent)
    with project.lock(f"approve-{agent.id}", 10):
        reads_lines = processes.line_buffered(pane.tty)
        dialog = _dialog(tmux, pane, look)
        if not dialog:
            return None
        chosen = one_time_yes(dialog)
        if not chosen:
            raise PawError(
                f"the dialog of {agent.label} is not a permission prompt with a numbered one-time Yes, so no "
                f"keys were sent; the person can answer it after `git paw attach {agent.id}`"
            )
        if not send_choice(tmux, pane, look, dialog, chosen.number, reads_lines):
            raise PawError(f"{agent.label} was sent {chosen.number}, but its dialog is still there; capture it again")
        return chosen.number


def send_choice(tmux: Tmux, pane: Pane, look: Look, dialog: list[str], key: str, reads_lines: bool) -> bool:
    """Send the key that chooses an option of the dialog. Return False if the dialog is seen to stay."""
    if reads_lines:
        keyboard.paste(tmux, pane, f"{key}\n", bracketed=False)
        return True

    keyboard.paste(tmux, pane, key, bracketed=False)
    remaining = _remaining_dialog(tmux, pane, look, dialog)
    if not remaining:
        return True
    # The CLIs that we know act on the digit, and an Enter would approve their next dialog.
    is_known_cli = bool(look.footer_lines)
    highlighted = {option.number for option in options(remaining) if option.highlighted}
    if is_known_cli or highlighted - {key}:
        return False
    keyboard.paste(tmux, pane, "\n", bracketed=False)
    return True


def asks_for_trust(lines: Sequence[str]) -> bool:
    return bool(re.search(_TRUST_QUESTION, " ".join(lines)))


def one_time_yes(lines: Sequence[str]) -> Option | None:
    """Find the option that allows this one act and nothing more. A question of trust has none."""
    if asks_for_trust(lines):
        return None
    for option in options(lines):
        if re.fullmatch(_ONCE, option.label):
            return option
    return None


def options(lines: Sequence[str]) -> list[Option]:
    """Read the last menu, if it is numbered from 1 without a gap."""
    menu: list[Option] = []
    for line in lines:
        found = re.match(_OPTION, line)
        if found:
            if found["number"] == "1":
                menu = []
            menu.append(Option(found["number"], found["label"].strip(), bool(found["highlight"])))
        elif menu:  # a narrow pane wraps labels
            last = menu.pop()
            menu.append(last._replace(label=f"{last.label} {line}"))
    for number, option in enumerate(menu, 1):
        if option.number != str(number):
            return []
    return menu


def _dialog(tmux: Tmux, pane: Pane, look: Look) -> list[str] | None:
    sight = screens.capture(tmux, [pane]).get(pane.id)
    if sight and screen.read(sight.screen, look, still=False).shows == "dialog":
        return sight.screen.tail
    return None


def _remaining_dialog(tmux: Tmux, pane: Pane, look: Look, dialog: list[str]) -> list[str] | None:
    """Return the dialog, if the same one stands there for as long as a CLI may take to react."""
    deadline = time.monotonic() + _REACTION_SECONDS
    while True:
        shown = _dialog(tmux, pane, look)
        if not shown or _words(shown) != _words(dialog):
            return None
        if time.monotonic() > deadline:
            return shown
        time.sleep(0.03)  # a terminal does not announce that it has changed


def _words(lines: list[str]) -> list[str]:
    """Return what stays the same when the highlight moves."""
    return re.findall(r"\w+", " ".join(lines))
