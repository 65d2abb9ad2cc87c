"""What each key means, in the table, the messages, a page or a prompt."""

from collections.abc import Callable

from paw.dashboard.actions import Actions
from paw.dashboard.cells import Span
from paw.dashboard.picture import Picture, Row
from paw.dashboard.screen import FILTERS, Choosing, Page, Prompt, Screen

ENTER = "KEY_ENTER"
ESCAPE = "KEY_ESCAPE"
TAB = "KEY_TAB"
CTRL_C = "KEY_CTRL_C"
CTRL_G = "KEY_CTRL_G"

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
    "p": Actions.read,
    "R": Actions.review,
    "P": Actions.propose,
    "C": Actions.compare,
    "K": Actions.pick,
    "!": Actions.shell,
    "e": Actions.edit,
}
_ON_SESSION: dict[str, Callable[[Actions, Row | None], None]] = {
    "n": Actions.add,
    "N": Actions.add_in_editor,
    "H": Actions.add_on_host,
    "B": Actions.add_attempts,
    "S": Actions.sync,
    "T": Actions.show_gates,
}
_HELP = """\
j k ↑ ↓  select              n  new task          R  review
Enter    go to its pane      N  the same, in      d  view the diff
A        answer its dialog      your editor       v  verify
         or its question     !  shell there       L  land
t        tell it             e  editor there      P  pull request
p        read it all         s  stop              S  sync all with the remote
i        all about it        r  restart           o  the last output
c        continue it, if     x  remove, or        *  all repositories
         it was cut off         dismiss           q  quit
B        best of N: a task   C  compare them      K  keep this attempt

H adds a task on a host. T shows what the gates print, or why they failed.
w shows or hides the preview, l the messages, and ⇥ moves to the messages.
There Enter opens one. A digit shows all of one type, and a ends that:
1 status    2 artifact  3 blocked     4 verified       5 feedback
6 question  7 intent    8 verify-now  9 advanced-main  0 learning

GIT: +2 commits ahead of its base, * uncommitted changes, -3 commits behind.
◆: a reply that you have not seen.  AGE: how long it has been in this state."""


def press(key: str, picture: Picture, screen: Screen, actions: Actions) -> bool:
    """Act on a character, or on blessed's name for a key. Return whether to carry on."""
    screen.notice = None
    row = screen.chosen(picture.rows)
    if screen.prompt:
        _in_prompt(key, screen, screen.prompt, actions)
    elif screen.choosing and key in screen.choosing.dialog.choices:
        _choose(key, screen, screen.choosing)
    elif screen.page:
        _in_page(key, screen, screen.page)
    elif key in ("q", CTRL_C):
        return False
    elif key in _STEPS:
        _move(_STEPS[key], picture, screen)
    elif key in _PAGES:
        _move(_PAGES[key] * _ROWS_TO_A_PAGE, picture, screen)
    elif key == "?":
        screen.open(Page.of_text("Keys", _HELP))
    elif key == "o":
        actions.show_output()
    elif key in FILTERS and row and row.at_dialog and not screen.in_log:
        screen.notice = Span(f"To answer the dialog of {row.label}, press A and then {key}", "yellow")
    elif key in (TAB, ESCAPE, "l", "a", "w", "*", *FILTERS):
        _arrange(key, screen)
    elif key in _ON_SESSION:
        _ON_SESSION[key](actions, row)
    elif screen.in_log:
        if key == ENTER and picture.messages:
            _open_message(picture, screen)
    elif key in _ON_ROW and row:
        _ON_ROW[key](actions, row)
    return True


def paste(text: str, screen: Screen) -> None:
    """Add pasted text to a draft. It is never taken for keys."""
    if screen.prompt and screen.prompt.draft:
        screen.prompt.draft.insert(text)


def _in_prompt(key: str, screen: Screen, prompt: Prompt, actions: Actions) -> None:
    if prompt.draft is None:
        screen.prompt = None
        if key in ("y", "Y"):
            prompt.then("")
    elif key in (ENTER, ESCAPE, CTRL_C):
        screen.prompt = None
        text = prompt.draft.text
        if not text.strip():
            return
        actions.history.append(text)  # even if it was cancelled, so that a slip loses nothing
        if key == ENTER:
            prompt.then(text)
    elif key == CTRL_G:
        actions.edit_draft(prompt)
    else:
        prompt.draft.press(key)


def _choose(key: str, screen: Screen, choosing: Choosing) -> None:
    """Take a choice, unless its key was typed before the dialog had been drawn."""
    if screen.drawn.dialog != choosing.dialog.identity:
        screen.notice = Span(f"Nothing was sent, since {key} came before this was shown. Press it again.", "yellow")
        return
    screen.open(None)
    screen.drawn.dialog = None
    choosing.then(key)


def _in_page(key: str, screen: Screen, page: Page) -> None:
    if key in (ESCAPE, ENTER, CTRL_C, "q", "?"):
        screen.open(None)
    elif key in _STEPS:
        page.top = max(page.top + _STEPS[key], 0)
    elif key in _PAGES:
        page.top = max(page.top + _PAGES[key] * screen.page_height, 0)


def _open_message(picture: Picture, screen: Screen) -> None:
    selected = screen.message_at([message.key for message in picture.messages])
    message = picture.messages[selected]
    screen.open(Page.of_text(f"{message.about} {message.event}", message.in_full()))


def _move(step: int, picture: Picture, screen: Screen) -> None:
    """Move the selection in whichever list has the keys."""
    if screen.in_log:
        keys = [message.key for message in picture.messages]
        if keys:
            screen.message = keys[_within(screen.message_at(keys) + step, len(keys))]
        return
    keys = [row.key for row in picture.rows]
    if keys:
        screen.selected = keys[_within(screen.row_at(keys) + step, len(keys))]


def _within(index: int, length: int) -> int:
    return max(min(index, length - 1), 0)


def _arrange(key: str, screen: Screen) -> None:
    """Change which list has the keys, and what is shown."""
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
    elif key == "w":
        screen.preview_shown = not screen.preview_shown
    elif key == "*":
        screen.everywhere = not screen.everywhere or not screen.name
    elif key == "a":
        screen.types = []
    else:
        screen.types = sorted(set(screen.types) ^ {FILTERS[key]})
