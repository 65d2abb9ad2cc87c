"""Puts a headless CLI's request for permission to the person, as a numbered menu in the agent's pane.

The dashboard and `approve` answer that menu as they answer any CLI's own dialog.
"""

import os
import sys
import termios
from collections.abc import Sequence

from acp.schema import PermissionOption

from paw.delivery import acp_connection
from paw.delivery.headless import Show
from paw.system.text import one_line

# In the menu's order. An option is named by its kind, so that no CLI's wording passes a lasting grant off as one-time.
_LABELS = {
    "allow_once": "Allow once",
    "reject_once": "Reject",
    "allow_always": "Always allow",
    "reject_always": "Always reject",
}
_PROMPT = "Type a number, then Enter to confirm: "


async def choose(options: Sequence[PermissionOption], show: Show) -> PermissionOption:
    """Wait for the person to choose an option. There is no default, so an Enter alone chooses nothing."""
    ordered = sorted(options, key=lambda option: list(_LABELS).index(option.kind))
    by_number = {str(number): option for number, option in enumerate(ordered, 1)}
    menu = "".join(f"  {number}. {label(option)}\n" for number, option in by_number.items())
    while True:
        termios.tcflush(sys.stdin, termios.TCIFLUSH)  # what was typed before the question is no answer to it
        show(f"Do you want to allow this?\n{menu}{_PROMPT}")
        answer = await _typed_line()
        if answer in by_number:
            return by_number[answer]


def label(option: PermissionOption) -> str:
    """Name an option. A lasting one also gets the CLI's words, which say how far it reaches."""
    ours = _LABELS[option.kind]
    if option.kind.endswith("_once") or option.name.lower() == ours.lower():
        return ours
    return f"{ours} ({one_line(option.name, 100)})"


async def _typed_line() -> str:
    await acp_connection.readable(sys.stdin.fileno())
    return os.read(sys.stdin.fileno(), 4096).decode(errors="replace").strip()
