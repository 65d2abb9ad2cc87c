"""What the person has chosen to see: the selection, the filters, and an open prompt or page."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from paw.dashboard import cells
from paw.dashboard.cells import Line, Span
from paw.dashboard.line_editor import LineEditor
from paw.dashboard.picture import Row
from paw.dashboard.preview import Preview
from paw.delivery.dialogs import Dialog, Identity

# By the digit that shows or hides them.
FILTERS = {
    "1": "agent.status",
    "2": "agent.artifact",
    "3": "agent.blocked",
    "4": "agent.verified",
    "5": "agent.feedback",
    "6": "agent.question",
    "7": "agent.intent",
    "8": "supervisor.verify-now",
    "9": "agent.advanced-main",
    "0": "agent.learning",
}
_END = 1 << 60


class Prompt(NamedTuple):
    """`then` was bound to its agent when the prompt opened, so rows may move meanwhile."""

    question: str
    then: Callable[[str], None]
    draft: LineEditor | None = None  # None: y or n
    about: str = ""  # shown above it


class Page:
    """Text to read in place of the table. `source` gives the text anew, for a page that keeps up with something."""

    def __init__(
        self,
        title: str,
        lines: Sequence[Span],
        from_end: bool = False,
        source: Callable[[], Sequence[Span]] | None = None,
    ) -> None:
        self.title = title
        self.length = len(lines)
        self.top = _END if from_end else 0
        self.source = source
        self._text = lines
        self._width = 0  # that `_wrapped` was made for
        self._wrapped: list[Line] = []

    @classmethod
    def of_text(cls, title: str, text: str, from_end: bool = False) -> "Page":
        return cls(title, [Span(line) for line in text.split("\n")], from_end)

    def refresh(self, height: int) -> None:
        """Take the text anew, unless the person has scrolled back to read."""
        if not self.source or self.top + height < len(self._wrapped):
            return
        self._text = self.source()
        self.length = len(self._text)
        self.top = _END
        self._width = 0

    def lines(self, width: int) -> list[Line]:
        """Return the text, wrapped to this width."""
        if width != self._width:
            self._width = width
            self._wrapped = []
            for text, style in self._text:
                self._wrapped += [[Span(piece, style)] for piece in cells.wrapped(cells.ruled(text, width), width)]
        return self._wrapped


class Choosing(NamedTuple):
    """What makes a page into a dialog that can be answered. It never changes while the page is open."""

    dialog: Dialog
    then: Callable[[str], None]  # takes the key of a choice


class Drawn:
    """What the last frame let the person see. Keys go by this, never by what has been learnt since."""

    def __init__(self) -> None:
        self.previewed: Row | None = None  # the row that has the preview
        self.read: Row | None = None  # the same, once its conversation is in view
        self.dialog: Identity | None = None


class Screen:
    def __init__(self, name: str, log_shown: bool, log_height: int, everywhere: bool = False) -> None:
        self.name = name  # of the dashboard's own repository; empty if it has none
        self.log_shown = log_shown
        self.log_height = log_height
        self.everywhere = everywhere  # every repository is in view
        self.preview_shown = True
        self.preview: Preview | None = None
        self.drawn = Drawn()
        self.selected: str | None = None  # a row's key; None follows the most urgent row
        self.in_log = False
        self.message: str | None = None  # a message's key; None follows the newest
        self.types: list[str] = []  # none means all that is worth reading
        self.prompt: Prompt | None = None
        self.page: Page | None = None
        self.choosing: Choosing | None = None  # goes with the page
        self.notice: Span | None = None
        self.tops = {"rows": 0, "log": 0}  # how far each list is scrolled
        self.page_height = 1

    def row_at(self, keys: Sequence[str]) -> int:
        return keys.index(self.selected) if self.selected in keys else 0

    def chosen(self, rows: Sequence[Row]) -> Row | None:
        return rows[self.row_at([row.key for row in rows])] if rows else None

    def message_at(self, keys: Sequence[str]) -> int:
        return keys.index(self.message) if self.message in keys else 0

    def open(self, page: Page | None, choosing: Choosing | None = None) -> None:
        """Show a page in place of the table or, with None, the table again."""
        self.page = page
        self.choosing = choosing

    def window(self, name: str, at: int, count: int, room: int) -> range:
        """Return the part of a list that is in view, scrolled no further than it takes to show `at`."""
        if room < 1:
            return range(0)
        top = min(self.tops[name], at, count - room)
        top = max(top, at - room + 1, 0)
        self.tops[name] = top
        return range(top, min(top + room, count))
