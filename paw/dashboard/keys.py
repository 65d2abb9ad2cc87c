"""What each key means, in the table, the messages, a page or a prompt."""

import json
from collections.abc import Callable

from paw.dashboard.actions import Actions
from paw.dashboard.cells import Span
from paw.dashboard.feed import Picture, Row
from paw.dashboard.screen import FILTERS, Page, Prompt, Screen
from paw.system.text import plain

ENTER, ESCAPE, TAB, BACKSPACE = "KEY_ENTER", "KEY_ESCAPE", "KEY_TAB", "KEY_BACKSPACE"
CTRL_C, CTRL_U, CTRL_W = "KEY_CTRL_C", "KEY_CTRL_U", "KEY_CTRL_W"
_FAR = 1 << 30
_STEPS = {"j": 1, "KEY_DOWN": 1, "k": -1, "KEY_UP": -1}
_STEPS |= {"G": _FAR, "KEY_END": _FAR, "g": -_FAR, "KEY_HOME": -_FAR}
_PAGES = {" ": 1, "KEY_PGDOWN": 1, "b": -1, "KEY_PGUP": -1}
_ON_ROW: dict[str, Callable[[Actions, Row], None]] = {
    ENTER: Actions.go,
    "i": Actions.describe,
    "t": Actions.tell,
    "A": Actions.answer,
    "c": Actions.go_on,
    "d": Actions.diff,
    "v": Actions.verify,
    "L": Actions.land,
    "s": Actions.stop,
    "r": Actions.restart,
    "x": Actions.remove,
}
_HELP = """\
j k ↑ ↓  select           d  view the diff       s  stop
Enter    go to its pane   v  verify              r  restart
A        answer it        L  land                x  remove, or dismiss
t        tell it          o  the last output     i  all about it
l        messages on/off  ⇥  agents or messages  q  quit
c        continue it, after an API error, a usage limit or a reboot

Messages: Enter opens one, a shows all, and a digit shows or hides a type:
1 status    2 artifact  3 blocked     4 verified       5 feedback
6 question  7 intent    8 verify-now  9 advanced-main  0 learning

GIT: +2 is two commits ahead of its base, and * is uncommitted changes.
AGE: how long it has been in this state."""


def press(key: str, picture: Picture, screen: Screen, actions: Actions) -> bool:
    """`key` is a character, or blessed's name for a key. Returns whether to carry on."""
    screen.notice = None
    if screen.prompt:
        _in_prompt(key, screen, screen.prompt)
    elif screen.page:
        screen.page.top += _STEPS.get(key, 0) + _PAGES.get(key, 0) * screen.page_height
        screen.page.top = max(screen.page.top, 0)
        if key in (ESCAPE, ENTER, CTRL_C, "q", "?"):
            screen.page = None
    elif key in ("q", CTRL_C):
        return False
    elif key in _STEPS or key in _PAGES:
        _move(_STEPS.get(key) or _PAGES[key] * 10, picture, screen)
    elif key == "?":
        screen.page = Page("Keys", [*map(Span, _HELP.split("\n"))])
    elif key == "o":
        actions.show_output()
    elif key in (TAB, ESCAPE, "l", "a", *FILTERS):
        _arrange(key, screen)
    elif screen.in_log:
        if key == ENTER and picture.messages:
            message = picture.messages[screen.message_at([one.seq for one in picture.messages])]
            text = json.dumps(message.envelope, indent=2, ensure_ascii=False)
            screen.page = Page(f"Message {message.seq}", [*map(Span, text.split("\n"))])
    elif key in _ON_ROW and picture.rows:
        _ON_ROW[key](actions, picture.rows[screen.row_at([row.key for row in picture.rows])])
    return True


def paste(text: str, screen: Screen) -> None:
    """Pasted text goes into a draft, and is never taken for keys."""
    if screen.prompt and screen.prompt.draft is not None:
        text = plain(text.replace("\r\n", "\n").replace("\r", "\n"))
        screen.prompt = screen.prompt._replace(draft=screen.prompt.draft + text)


def _in_prompt(key: str, screen: Screen, prompt: Prompt) -> None:
    draft = prompt.draft
    if draft is None or key in (ENTER, ESCAPE, CTRL_C):
        screen.prompt = None
        if key in ("y", "Y") or (key == ENTER and draft and draft.strip()):
            prompt.then(draft or "")
        return
    edited = {BACKSPACE: draft[:-1], CTRL_U: "", CTRL_W: draft[: draft.rstrip().rfind(" ") + 1]}
    screen.prompt = prompt._replace(draft=edited.get(key, draft + key * (len(key) == 1)))


def _move(step: int, picture: Picture, screen: Screen) -> None:
    if screen.in_log and (numbers := [message.seq for message in picture.messages]):
        screen.message = numbers[max(min(screen.message_at(numbers) + step, len(numbers) - 1), 0)]
    elif not screen.in_log and (keys := [row.key for row in picture.rows]):
        screen.selected = keys[max(min(screen.row_at(keys) + step, len(keys) - 1), 0)]


def _arrange(key: str, screen: Screen) -> None:
    if key == ESCAPE:
        screen.in_log, screen.selected = False, screen.selected if screen.in_log else None
    elif key == TAB:
        screen.in_log, screen.log_shown = not screen.in_log, True
    elif key == "l":
        screen.in_log, screen.log_shown = False, not screen.log_shown
    else:
        screen.types = sorted({*screen.types} ^ {FILTERS[key]}) if key in FILTERS else []
    screen.message = None
