"""The demo's little project, and the scripts that its agents follow in place of an AI.

To git-paw each is an ordinary CLI: it reports through the hook, reads what is typed to it, and runs the helper.
"""

import os
import shlex
import textwrap
import time
import tty
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from paw.panes.grid import MIN_WIDTH
from paw.system.run import run
from paw.system.text import plain

PROJECT = {
    "README.md": "# Shop\n",
    "cart.sh": """\
total() {
    sum=$1
    echo "$sum"
}

checkout() {
    echo "To pay: $(total "$1")"
}
""",
    "test.sh": """\
. ./cart.sh
expect() {
    got=$("$1" "$2")
    [ "$got" = "$3" ] || { echo "FAIL: $1 $2 gave $got, not $3"; exit 1; }
}
for file in tests/*; do . "./$file"; done
""",
    "tests/total": "expect total 20 20\n",
}
DISCOUNT = "feat/discount"
SHIPPING = "feat/shipping"
README = "docs/readme"
BUSY = "(working…)"


class FileEdit(NamedTuple):
    file: str
    old: str  # empty, to add to the file's end
    new: str


class AwaitWarning(NamedTuple):
    """Wait for a warning. A CLI that git-paw has a profile for is handed it by a hook; any other must look."""

    holding: str


class Helper(NamedTuple):
    words: Sequence[str]


class ScriptedTurn(NamedTuple):
    cue: str  # what a message must hold to begin this turn
    steps: Sequence[str | FileEdit | AwaitWarning | Helper]  # a string is said
    thought: int = 0  # how many steps' time goes by before the first


def _commit(message: str) -> Helper:
    return Helper(["commit", message])


_DONE = Helper(["done"])
_HELPER = ".git-paw/scripts/broker.sh"
_WARNED = AwaitWarning("[conflict-detector]")
# The forms that one line of cart.sh takes.
_PLAIN = "sum=$1"
_WITH_SHIPPING = "sum=$(($1 + 5))"
_DISCOUNT_OVER_100 = "sum=$(($1 > 100 ? $1 * 9 / 10 : $1))"
_DISCOUNT_FROM_100 = "sum=$(($1 >= 100 ? $1 * 9 / 10 : $1))"
TASKS = {DISCOUNT: "Take 10% off from $100", SHIPPING: "Add $5 for shipping", README: "Describe the shop"}
_SCRIPTS = {
    DISCOUNT: [
        ScriptedTurn(
            cue="",
            steps=[
                "The discount belongs in total().",
                FileEdit("tests/discount", "", "expect total 100 90"),
                FileEdit("cart.sh", _PLAIN, _DISCOUNT_OVER_100),
                _WARNED,
            ],
        ),
        ScriptedTurn(cue="commit", steps=["My change stays where it is.", _commit("Add a discount"), _DONE]),
        ScriptedTurn(
            cue="FAIL: total 100",
            steps=[
                "I missed orders of exactly $100.",
                FileEdit("cart.sh", _DISCOUNT_OVER_100, _DISCOUNT_FROM_100),
                _commit("Discount orders of $100 too"),
                _DONE,
            ],
            thought=3,
        ),
    ],
    SHIPPING: [
        ScriptedTurn(
            cue="",
            steps=[
                "I will add it in total().",
                FileEdit("tests/shipping", "", 'expect checkout 100 "To pay: 105"'),
                FileEdit("cart.sh", _PLAIN, _WITH_SHIPPING),
                _WARNED,
            ],
        ),
        ScriptedTurn(
            cue="conflict",
            steps=[
                "Then shipping moves to checkout().",
                FileEdit("cart.sh", _WITH_SHIPPING, _PLAIN),
                FileEdit("cart.sh", '$(total "$1")', '$(($(total "$1") + 5))'),
                _commit("Charge for shipping"),
                AwaitWarning("breaks together"),
            ],
        ),
        ScriptedTurn(
            cue="Mend",
            steps=[
                "My test took the old price for granted.",
                FileEdit("tests/shipping", "105", "$(($(total 100) + 5))"),
                _commit("Add shipping to any total"),
                _DONE,
            ],
        ),
    ],
    README: [
        ScriptedTurn(
            cue="", steps=["One line will do.", FileEdit("README.md", "", "Adds up a cart, in whole dollars.")]
        ),
        ScriptedTurn(cue="commit", steps=[_commit("Describe the shop"), _DONE]),
    ],
}
_MARK_PASTES = "\x1b[?2004h"
_PASTE_START = b"\x1b[200~"
_PASTE_END = b"\x1b[201~"
_ERASE = "\r\x1b[K"
_BOLD = "1"
_RED = "31"
_GREEN = "32"
_YELLOW = "33"
_BOLD_MAGENTA = "1;35"


class Actor:
    """One scripted agent. `pace` is the seconds that it seems to think before each step."""

    def __init__(self, write: Callable[[str], object], pace: float) -> None:
        self._write = write
        self._pace = pace

    def play(self, branch: str, task: str) -> None:
        """Follow the branch's script, a turn for each message, until the terminal closes."""
        tty.setcbreak(0)
        self._write(_MARK_PASTES)
        self._show("Scripted demo agent: no AI runs here.", _BOLD_MAGENTA)
        turns = list(_SCRIPTS[branch])
        message = f"Task: {task}"
        while message:
            self._hook("prompt")
            for line in message.split("\n"):
                self._show(line, _YELLOW)
            if turns and turns[0].cue in message:
                self._take_turn(turns.pop(0))
            else:
                self._show("● My script has no answer to that.")
            self._write(f"{_ERASE}> ")
            self._hook("stop")
            message = _typed()

    def _take_turn(self, turn: ScriptedTurn) -> None:
        time.sleep(self._pace * turn.thought)
        for step in turn.steps:
            time.sleep(self._pace)
            if isinstance(step, FileEdit):
                self._edit(step)
            elif isinstance(step, AwaitWarning):
                self._await_warning(step)
            elif isinstance(step, Helper):
                self._show(f"● broker.sh {shlex.join(step.words)}", _BOLD)
                run([_HELPER, *step.words])
            else:
                self._show(f"● {step}")

    def _edit(self, edit: FileEdit) -> None:
        path = Path(edit.file)
        text = path.read_text() if path.exists() else ""
        self._show(f"● Edit {edit.file}", _BOLD)
        if edit.old:
            path.write_text(text.replace(edit.old, edit.new))
            self._show(f"  - {edit.old}", _RED)
        else:
            path.write_text(f"{text}{edit.new}\n")
        self._show(f"  + {edit.new}", _GREEN)

    def _await_warning(self, wanted: AwaitWarning) -> None:
        self._show("● broker.sh poll", _BOLD)
        while True:
            lines = run([_HELPER, "poll"]).out.split("\n")
            warnings = [line for line in lines if wanted.holding in line]
            if warnings:
                break
            time.sleep(0.2)
        for line in warnings[-1].strip(' "').split("\\n"):  # as JSON writes a line break
            self._show(line, _YELLOW)

    def _show(self, text: str, colour: str = "") -> None:
        width = max(os.get_terminal_size().columns, MIN_WIDTH) - 1  # the pane may not have been tiled yet
        for line in textwrap.wrap(text, width, subsequent_indent="  ", break_on_hyphens=False):
            self._write(f"{_ERASE}\x1b[{colour}m{line}\x1b[m\n\x1b[90m{BUSY}\x1b[m")

    def _hook(self, verb: str) -> None:
        run(["/bin/sh", os.environ["GIT_PAW_HOOK"], verb], input="{}")


def _typed() -> str:
    """Read one message: a paste and its Enter, or a typed line. It is empty once the terminal has closed."""
    data = b""
    while piece := os.read(0, 1 << 16):
        data += piece
        mid_paste = _PASTE_START in data and _PASTE_END not in data
        if data.endswith((b"\n", b"\r")) and not mid_paste:
            return plain(data.decode(errors="replace").replace("\r", "\n"))
    return ""
