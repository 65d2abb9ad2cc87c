"""Syntax colour for the terminal."""

from collections.abc import Callable
from functools import partial

from paw.dashboard.cells import Line, Span
from paw.dashboard.review import rows
from paw.review import syntax
from paw.review.patch import File

# Red and green are left to mean removed and added.
_STYLES: dict[syntax.Role, str] = {
    "": "",
    "comment": "bright_black",
    "keyword": "magenta",
    "string": "yellow",
    "value": "cyan",
    "name": "bright_blue",
    "heading": "bold",
}


class Colours:
    """Colours the lines that are drawn, and remembers how far it has read each file."""

    def __init__(self, content_of: Callable[[File], str]) -> None:
        self._content_of = content_of
        self._sources: dict[tuple[str, str], syntax.Source] = {}

    def of(self, file: File, number: int, shown: str) -> Line:
        """Colour a line of a file as it is after the change. `shown` is that line as it is drawn."""
        key = (file.path, file.new.object_id)
        if key not in self._sources:
            self._sources[key] = syntax.Source(file.path, partial(self._content_of, file), rows.as_shown)
        pieces = self._sources[key].pieces(number, shown)
        return [Span(piece.text, _STYLES[piece.role]) for piece in pieces]
