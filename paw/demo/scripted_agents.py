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

from paw.panes.layout import MIN_WIDTH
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
DISCOUNT, SHIPPING, README = "feat/discount", "feat/shipping", "docs/readme"
BUSY = "(working…)"


class Edit(NamedTuple):
    file: str
    old: str  # empty, to add to the file's end
    new: str


class Inbox(NamedTuple):
    """Wait for a warning. A CLI that git-paw has a profile for is handed it by a hook; any other must look."""

    holding: str


class Turn(NamedTuple):
    cue: str  # what a message must hold to begin this turn
    steps: Sequence[str | Edit | Inbox]  # a string is said
    commit: str = ""  # with this message, and then declare the work done
    thought: int = 0  # how many steps' time goes by before the first


_HELPER, _WARNED = ".git-paw/scripts/broker.sh", Inbox("[conflict-detector]")
_PLAIN, _SHIPPED = "sum=$1", "sum=$(($1 + 5))"
_OVER, _FROM = (f"sum=$(($1 {sign} 100 ? $1 * 9 / 10 : $1))" for sign in (">", ">="))
_DISCOUNTING = [Edit("tests/discount", "", "expect total 100 90"), Edit("cart.sh", _PLAIN, _OVER)]
_SHIPPING = [Edit("tests/shipping", "", 'expect checkout 20 "To pay: 25"'), Edit("cart.sh", _PLAIN, _SHIPPED)]
_MOVING = [Edit("cart.sh", _SHIPPED, _PLAIN), Edit("cart.sh", '$(total "$1")', '$(($(total "$1") + 5))')]
_FIXING = ("I missed orders of exactly $100.", Edit("cart.sh", _OVER, _FROM))
TASKS = {DISCOUNT: "Take 10% off from $100", SHIPPING: "Add $5 for shipping", README: "Describe the shop"}
_SCRIPTS = {
    DISCOUNT: [
        Turn("", ["The discount belongs in total().", *_DISCOUNTING, _WARNED]),
        Turn("commit", ["My change stays where it is."], "Add a discount"),
        Turn("FAIL: total 100", _FIXING, "Discount orders of $100 too", thought=9),
    ],
    SHIPPING: [
        Turn("", ["I will add it in total().", *_SHIPPING, _WARNED]),
        Turn("conflict", ["Then shipping moves to checkout().", *_MOVING], "Charge for shipping"),
    ],
    README: [
        Turn("", ["One line will do.", Edit("README.md", "", "Adds up a cart, in whole dollars.")]),
        Turn("commit", [], "Describe the shop"),
    ],
}
_PASTE_END, _ERASE = b"\x1b[201~", "\r\x1b[K"


class Actor:
    """`pace` is the seconds that it seems to think before each step."""

    def __init__(self, write: Callable[[str], object], pace: float) -> None:
        self._write, self._pace = write, pace

    def play(self, branch: str, task: str) -> None:
        """Until the terminal closes."""
        tty.setcbreak(0)
        self._write("\x1b[?2004h")
        self._show("Scripted demo agent: no AI runs here.", "1;35")
        turns, message = list(_SCRIPTS[branch]), f"Task: {task}"
        while message:
            self._hook("prompt")
            for line in message.split("\n"):
                self._show(line, "33")
            if turns and turns[0].cue in message:
                self._take(turns.pop(0))
            else:
                self._show("● My script has no answer to that.")
            self._write(f"{_ERASE}> ")
            self._hook("stop")
            message = _typed()

    def _take(self, turn: Turn) -> None:
        time.sleep(self._pace * turn.thought)
        for step in turn.steps:
            time.sleep(self._pace)
            if isinstance(step, Edit):
                self._edit(step)
            elif isinstance(step, Inbox):
                self._read(step)
            else:
                self._show(f"● {step}")
        for words in (["commit", turn.commit], ["done"]) if turn.commit else ():
            time.sleep(self._pace)
            self._show(f"● broker.sh {shlex.join(words)}", "1")
            run([_HELPER, *words])

    def _edit(self, edit: Edit) -> None:
        path = Path(edit.file)
        text = path.read_text() if path.exists() else ""
        path.write_text(text.replace(edit.old, edit.new) if edit.old else f"{text}{edit.new}\n")
        self._show(f"● Edit {edit.file}", "1")
        self._show(edit.old and f"  - {edit.old}", "31")
        self._show(f"  + {edit.new}", "32")

    def _read(self, wanted: Inbox) -> None:
        self._show("● broker.sh poll", "1")
        while not (lines := [line for line in run([_HELPER, "poll"]).out.split("\n") if wanted.holding in line]):
            time.sleep(0.2)
        self._show(lines[-1].strip(' "'), "33")

    def _show(self, text: str, colour: str = "") -> None:
        width = max(os.get_terminal_size().columns, MIN_WIDTH) - 1  # the pane may not have been tiled yet
        for line in textwrap.wrap(text, width, subsequent_indent="  ", break_on_hyphens=False):
            self._write(f"{_ERASE}\x1b[{colour}m{line}\x1b[m\n\x1b[90m{BUSY}\x1b[m")

    def _hook(self, verb: str) -> None:
        run(["/bin/sh", os.environ["GIT_PAW_HOOK"], verb], input="{}")


def _typed() -> str:
    """One message: a paste and its Enter, or a typed line."""
    data = b""
    while piece := os.read(0, 1 << 16):
        data += piece
        if data.endswith((b"\n", b"\r")) and (_PASTE_END in data or b"\x1b[200~" not in data):
            return plain(data.decode(errors="replace").replace("\r", "\n"))
    return ""
