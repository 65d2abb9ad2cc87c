"""Tells keys from pasted text. blessed does so only in terminals that answer its query, and tmux does not."""

from collections.abc import Iterator
from typing import NamedTuple

from blessed import Terminal

PASTE_ON = "\x1b[?2004h"
PASTE_OFF = "\x1b[?2004l"
_BEGIN = "\x1b[200~"
_END = "\x1b[201~"


class Pasted(NamedTuple):
    text: str


class Keyboard:
    def __init__(self, term: Terminal) -> None:
        self._term = term
        self._sequence = ""  # one that blessed does not know, and hands over in pieces
        self._paste: list[str] | None = None

    def events(self) -> Iterator[str | Pasted]:
        """Yield what has arrived. A key is a character, or blessed's name for it."""
        while key := self._term.inkey(timeout=0, esc_delay=0.05):
            if self._paste is not None:
                self._paste += str(key)
                if "".join(self._paste[-len(_END) :]) == _END:
                    text = "".join(self._paste).removesuffix(_END)
                    self._paste = None
                    yield Pasted(text)
            elif key.name == "CSI":
                self._sequence = str(key)
            elif self._sequence:
                self._sequence += str(key)
                if self._sequence == _BEGIN:
                    self._paste = []
                if not " " <= str(key) <= "?":  # its last character
                    self._sequence = ""
            else:
                yield key.name or str(key)
