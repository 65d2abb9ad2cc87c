"""One line of input, edited with the keys of a shell.

blessed has a line editor too, but it drops the line breaks and tabs of pasted text.
"""

import re
from collections.abc import Sequence

from paw.dashboard import cells
from paw.dashboard.cells import Line, Span
from paw.system.text import plain

_SHOWN_AS = str.maketrans({"\n": "⏎", "\t": " "})


class LineEditor:
    """The text and its cursor. Enter and Esc are left to the caller. `history` is oldest first."""

    def __init__(self, text: str = "", history: Sequence[str] = ()) -> None:
        self.text = text
        self.cursor = len(text)
        self._cut = ""  # what Ctrl-Y puts back
        self._history = [*history, text]
        self._history_at = len(history)

    def press(self, key: str) -> None:
        """Act on a key, which is a character or blessed's name for it. One with no meaning here does nothing."""
        match key:
            case "KEY_LEFT" | "KEY_CTRL_B":
                self.cursor = self._previous_character()
            case "KEY_RIGHT" | "KEY_CTRL_F":
                self.cursor = self._next_character()
            case "KEY_CTRL_LEFT" | "KEY_ALT_LEFT" | "KEY_ALT_B":
                self.cursor = self._previous_word()
            case "KEY_CTRL_RIGHT" | "KEY_ALT_RIGHT" | "KEY_ALT_F":
                self.cursor = self._next_word()
            case "KEY_HOME" | "KEY_CTRL_A":
                self.cursor = 0
            case "KEY_END" | "KEY_CTRL_E":
                self.cursor = len(self.text)
            case "KEY_BACKSPACE" | "KEY_CTRL_H":
                self._delete(self._previous_character(), self.cursor)
            case "KEY_DELETE" | "KEY_CTRL_D":
                self._delete(self.cursor, self._next_character())
            case "KEY_CTRL_W":
                self._cut = self._delete(self._previous_space(), self.cursor)
            case "KEY_ALT_BACKSPACE":
                self._cut = self._delete(self._previous_word(), self.cursor)
            case "KEY_ALT_D":
                self._cut = self._delete(self.cursor, self._next_word())
            case "KEY_CTRL_U":
                self._cut = self._delete(0, self.cursor)
            case "KEY_CTRL_K":
                self._cut = self._delete(self.cursor, len(self.text))
            case "KEY_CTRL_Y":
                self.insert(self._cut)
            case "KEY_ALT_ENTER":
                self.insert("\n")
            case "KEY_UP" | "KEY_CTRL_P":
                self._recall(-1)
            case "KEY_DOWN" | "KEY_CTRL_N":
                self._recall(1)
            case _ if len(key) == 1:
                self.insert(key)

    def insert(self, text: str) -> None:
        """Put typed or pasted text at the cursor."""
        text = plain(text.replace("\r\n", "\n").replace("\r", "\n"))
        self.text = self.text[: self.cursor] + text + self.text[self.cursor :]
        self.cursor += len(text)

    def shown(self, width: int) -> Line:
        """Return as much of the text around the cursor as fits, with the cursor drawn."""
        end = self._next_character()
        reach = width * 4  # no more than this many characters can be in view
        under = _visible(self.text[self.cursor : end]) or " "
        before = _visible(self.text[max(self.cursor - reach, 0) : self.cursor])
        after = _visible(self.text[end : end + reach])

        room = width - cells.width(under)
        kept_for_after = min(cells.width(after), room // 4)
        before = cells.cut(before[::-1], room - kept_for_after)[::-1]
        after = cells.cut(after, room - cells.width(before))
        return [Span(before), Span(under, "reverse"), Span(after)]

    def _delete(self, start: int, end: int) -> str:
        deleted = self.text[start:end]
        self.text = self.text[:start] + self.text[end:]
        self.cursor = start
        return deleted

    def _recall(self, step: int) -> None:
        """Show an earlier or later entry of the history. What was being typed stays as its last entry."""
        wanted = self._history_at + step
        if not 0 <= wanted < len(self._history):
            return
        self._history[self._history_at] = self.text
        self._history_at = wanted
        self.text = self._history[wanted]
        self.cursor = len(self.text)

    def _previous_character(self) -> int:
        at = max(self.cursor - 1, 0)
        while at and _is_accent(self.text[at]):
            at -= 1
        return at

    def _next_character(self) -> int:
        at = min(self.cursor + 1, len(self.text))
        while at < len(self.text) and _is_accent(self.text[at]):
            at += 1
        return at

    def _previous_word(self) -> int:
        return self.cursor - _length_of(r"\W*\w*", self.text[: self.cursor][::-1])

    def _previous_space(self) -> int:
        return self.cursor - _length_of(r"\s*\S*", self.text[: self.cursor][::-1])

    def _next_word(self) -> int:
        return self.cursor + _length_of(r"\W*\w*", self.text[self.cursor :])


def _length_of(pattern: str, text: str) -> int:
    found = re.match(pattern, text)
    return found.end() if found else 0


def _is_accent(character: str) -> bool:
    """Say whether a character only changes the one before it."""
    return not character.isascii() and cells.width(character) == 0


def _visible(text: str) -> str:
    return cells.clean(text.translate(_SHOWN_AS))
