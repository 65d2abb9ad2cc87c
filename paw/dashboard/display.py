"""Takes over the whole terminal, and draws only the lines that have changed."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from blessed import Terminal

from paw.dashboard.cells import Line
from paw.dashboard.keyboard import PASTE_OFF, PASTE_ON


class Display:
    def __init__(self, term: Terminal) -> None:
        self._term = term
        self._drawn: list[Line] = []

    @contextmanager
    def whole_terminal(self) -> Iterator[None]:
        """Show a screen of our own and take keys one by one, then put the terminal back as it was."""
        self._drawn = []
        stack = ExitStack()
        for mode in (self._term.fullscreen, self._term.hidden_cursor, self._term.no_line_wrap, self._term.raw):
            stack.enter_context(mode())
        print(PASTE_ON, end="", flush=True)
        try:
            yield
        finally:
            if not os.isatty(1):  # it has hung up, so there is nothing to restore and nobody to tell
                os._exit(0)
            print(PASTE_OFF, end="", flush=True)
            stack.close()

    def forget(self) -> None:
        """Have the next drawing start afresh, as it must after a resize."""
        self._drawn = []

    def draw(self, lines: list[Line]) -> None:
        drawn = self._drawn
        self._drawn = lines
        afresh = len(drawn) != len(lines)
        output: list[str] = [self._term.clear] if afresh else []
        for number, line in enumerate(lines):
            if not afresh and line == drawn[number]:
                continue
            output += [self._term.move_yx(number, 0), self._term.clear_eol]
            for text, style in line:
                output.append(getattr(self._term, style)(text) if style else text)
        if output:
            print("".join(output), end="", flush=True)
