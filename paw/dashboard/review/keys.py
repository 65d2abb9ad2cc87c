"""What each key does in a review, and the help that says so."""

from paw.dashboard.review.actions import Actions
from paw.dashboard.review.view import Prompt, View

HELP = (
    ("↓ ↑  j k", "Next or previous line"),
    ("Space b", "Next or previous page; g and G go to either end"),
    ("] [", "Next or previous hunk"),
    ("Tab Shift-Tab", "Next or previous file; also } and {"),
    ("f", "Choose from the file list"),
    ("→ ←", "The rest of a very long line"),
    ("/ n N", "Search; next or previous match"),
    ("c", "Comment on this line or file, or reword this comment"),
    ("x", "Delete this comment"),
    (") (", "Next or previous comment"),
    ("s", "Send the comments, as one message"),
    ("a", "Approve this commit"),
    ("L", "Land this commit, and nothing newer"),
    ("r", "All changes, or those since your last review"),
    ("u", "Update to the agent's latest commit"),
    ("q", "Quit; unsent comments are kept"),
)
_CANCEL = ("KEY_ESCAPE", "KEY_CTRL_C")


def press(key: str, actions: Actions) -> None:
    """Act on a key, which is a character or blessed's name for it."""
    view = actions.view
    view.notice = None
    if view.prompt:
        _answer(key, view, view.prompt)
    elif view.in_help:
        view.in_help = False
    elif view.in_file_list:
        _choose_file(key, view)
    else:
        _move(key, view)
        _act(key, view, actions)


def _answer(key: str, view: View, prompt: Prompt) -> None:
    if not prompt.editor:
        view.prompt = None
        if key in ("y", "Y"):
            prompt.then(key)
    elif key == "KEY_ENTER":
        prompt.then(prompt.editor.text)  # if this fails, the text stays on the screen
        view.prompt = None
    elif key in _CANCEL:
        view.prompt = None
    else:
        prompt.editor.press(key)


def _choose_file(key: str, view: View) -> None:
    if key in ("j", "KEY_DOWN", "KEY_TAB"):
        view.jump("file", 1)
    elif key in ("k", "KEY_UP", "KEY_BTAB"):
        view.jump("file", -1)
    elif key in ("f", "q", "KEY_ENTER", *_CANCEL):
        view.in_file_list = False


def _move(key: str, view: View) -> None:
    match key:
        case "j" | "KEY_DOWN":
            view.go_to(view.cursor + 1)
        case "k" | "KEY_UP":
            view.go_to(view.cursor - 1)
        case " " | "KEY_PGDOWN" | "KEY_CTRL_F" | "KEY_CTRL_D":
            view.turn_page(1)
        case "b" | "KEY_PGUP" | "KEY_CTRL_B" | "KEY_CTRL_U":
            view.turn_page(-1)
        case "g" | "KEY_HOME":
            view.go_to(0)
        case "G" | "KEY_END":
            view.go_to(len(view.rows))
        case "l" | "KEY_RIGHT":
            view.move_in_row(1)
        case "h" | "KEY_LEFT":
            view.move_in_row(-1)
        case "]":
            view.jump("hunk", 1)
        case "[":
            view.jump("hunk", -1)
        case "}" | "KEY_TAB":
            view.jump("file", 1)
        case "{" | "KEY_BTAB":
            view.jump("file", -1)
        case ")":
            view.jump("comment", 1)
        case "(":
            view.jump("comment", -1)
        case "n":
            view.find(1)
        case "N":
            view.find(-1)


def _act(key: str, view: View, actions: Actions) -> None:
    match key:
        case "/":
            actions.search()
        case "KEY_ESCAPE":
            view.search = None
        case "f":
            view.in_file_list = True
        case "?":
            view.in_help = True
        case "c":
            actions.comment()
        case "x":
            actions.delete_comment()
        case "s":
            actions.send()
        case "a":
            actions.approve()
        case "L":
            actions.land()
        case "r":
            actions.switch_scope()
        case "u":
            actions.update()
        case "q" | "KEY_CTRL_C":
            actions.close()
