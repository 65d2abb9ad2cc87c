"""What each key means, in the table, the messages, a page or a prompt."""

import json
from collections.abc import Callable

from paw.dashboard.actions import Actions
from paw.dashboard.feed import Picture, Row
from paw.dashboard.screen import FILTERS, Page, Prompt, Screen
from paw.system.text import plain

ENTER = "KEY_ENTER"
ESCAPE = "KEY_ESCAPE"
TAB = "KEY_TAB"
BACKSPACE = "KEY_BACKSPACE"
CTRL_C = "KEY_CTRL_C"
CTRL_U = "KEY_CTRL_U"
CTRL_W = "KEY_CTRL_W"

_FAR = 1 << 30
_STEPS = {"j": 1, "KEY_DOWN": 1, "k": -1, "KEY_UP": -1, "G": _FAR, "KEY_END": _FAR, "g": -_FAR, "KEY_HOME": -_FAR}
_ROWS_TO_A_PAGE = 10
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
    """Act on a character, or on blessed's name for a key. Return whether to carry on."""
    screen.notice = None
    if screen.prompt:
        _in_prompt(key, screen, screen.prompt)
    elif screen.page:
        _in_page(key, screen, screen.page)
    elif key in ("q", CTRL_C):
        return False
    elif key in _STEPS:
        _move(_STEPS[key], picture, screen)
    elif key in _PAGES:
        _move(_PAGES[key] * _ROWS_TO_A_PAGE, picture, screen)
    elif key == "?":
        screen.page = Page.of_text("Keys", _HELP)
    elif key == "o":
        actions.show_output()
    elif key in (TAB, ESCAPE, "l", "a", *FILTERS):
        _arrange(key, screen)
    elif screen.in_log:
        if key == ENTER and picture.messages:
            _open_message(picture, screen)
    elif key in _ON_ROW and picture.rows:
        selected = screen.row_at([row.key for row in picture.rows])
        _ON_ROW[key](actions, picture.rows[selected])
    return True


def paste(text: str, screen: Screen) -> None:
    """Add pasted text to a draft. It is never taken for keys."""
    if screen.prompt and screen.prompt.draft is not None:
        text = plain(text.replace("\r\n", "\n").replace("\r", "\n"))
        screen.prompt = screen.prompt._replace(draft=screen.prompt.draft + text)


def _in_prompt(key: str, screen: Screen, prompt: Prompt) -> None:
    if prompt.draft is None:
        screen.prompt = None
        if key in ("y", "Y"):
            prompt.then("")
    elif key in (ENTER, ESCAPE, CTRL_C):
        screen.prompt = None
        if key == ENTER and prompt.draft.strip():
            prompt.then(prompt.draft)
    else:
        screen.prompt = prompt._replace(draft=_edited(prompt.draft, key))


def _edited(draft: str, key: str) -> str:
    if key == BACKSPACE:
        return draft[:-1]
    if key == CTRL_U:
        return ""
    if key == CTRL_W:
        last_space = draft.rstrip().rfind(" ")
        return draft[: last_space + 1]
    if len(key) == 1:
        return draft + key
    return draft


def _in_page(key: str, screen: Screen, page: Page) -> None:
    if key in (ESCAPE, ENTER, CTRL_C, "q", "?"):
        screen.page = None
    elif key in _STEPS:
        page.top = max(page.top + _STEPS[key], 0)
    elif key in _PAGES:
        page.top = max(page.top + _PAGES[key] * screen.page_height, 0)


def _open_message(picture: Picture, screen: Screen) -> None:
    selected = screen.message_at([message.seq for message in picture.messages])
    message = picture.messages[selected]
    text = json.dumps(message.envelope, indent=2, ensure_ascii=False)
    screen.page = Page.of_text(f"Message {message.seq}", text)


def _move(step: int, picture: Picture, screen: Screen) -> None:
    """Move the selection in whichever list has the keys."""
    if screen.in_log:
        numbers = [message.seq for message in picture.messages]
        if numbers:
            screen.message = numbers[_within(screen.message_at(numbers) + step, len(numbers))]
        return
    keys = [row.key for row in picture.rows]
    if keys:
        screen.selected = keys[_within(screen.row_at(keys) + step, len(keys))]


def _within(index: int, length: int) -> int:
    return max(min(index, length - 1), 0)


def _arrange(key: str, screen: Screen) -> None:
    """Change which list has the keys, and which messages are shown."""
    screen.message = None
    if key == ESCAPE and screen.in_log:
        screen.in_log = False
    elif key == ESCAPE:
        screen.selected = None
    elif key == TAB:
        screen.in_log = not screen.in_log
        screen.log_shown = True
    elif key == "l":
        screen.in_log = False
        screen.log_shown = not screen.log_shown
    elif key == "a":
        screen.types = []
    else:
        screen.types = sorted(set(screen.types) ^ {FILTERS[key]})
