"""What the person is looking at: the rows, the cursor, the search, and an open question."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from paw.dashboard.cells import Span
from paw.dashboard.line_editor import LineEditor
from paw.dashboard.review import rows
from paw.dashboard.review.rows import Row
from paw.ops.review import Standing
from paw.review.reading import Reading


class Prompt(NamedTuple):
    question: str
    then: Callable[[str], None]
    editor: LineEditor | None = None  # None: y or n
    is_comment: bool = False


class View:
    def __init__(self, standing: Standing, reading: Reading, uncommitted: Sequence[str]) -> None:
        self.standing = standing
        self.uncommitted = uncommitted
        self.prompt: Prompt | None = None
        self.notice: Span | None = None
        self.in_file_list = False
        self.in_help = False
        self.search: re.Pattern[str] | None = None
        self.page_rows = 1  # how many rows were last drawn
        self.part_length = 1  # how many characters of one row were last drawn
        self.show(reading)

    def show(self, reading: Reading) -> None:
        """Start at the top of another reading."""
        self.reading = reading
        self.totals = [(file.total("added"), file.total("removed")) for file in reading.files]
        self.cursor = 0
        self.top = 0
        self.offset = 0  # how many characters of the cursor's row are passed over, where that is too long to draw
        self.lay_out()

    def lay_out(self) -> None:
        """Make the rows again. Comments that were sent before the last review are left out."""
        current = (self.reading.tip, self.standing.reviewed_tip)
        written = [one for one in self.standing.comments if not one.sent_at or one.commit in current]
        self.rows = rows.lay_out(self.reading, written)
        self.go_to(self.cursor)

    @property
    def row(self) -> Row | None:
        return self.rows[self.cursor] if self.rows else None

    @property
    def unsent(self) -> int:
        return sum(not comment.sent_at for comment in self.standing.comments)

    def go_to(self, at: int) -> None:
        self.cursor = max(min(at, len(self.rows) - 1), 0)
        self.offset = 0

    def turn_page(self, step: int) -> None:
        distance = step * max(self.page_rows - 1, 1)
        self.go_to(self.cursor + distance)
        self.top = max(self.top + distance, 0)

    def jump(self, kind: str, step: int) -> None:
        """Go to the next or previous file, hunk or comment."""
        end = len(self.rows) if step > 0 else -1
        for at in range(self.cursor + step, end, step):
            if self.rows[at].kind == kind:
                self.go_to(at)
                self.top = max(at - 3, 0) if kind == "comment" else at
                if kind == "hunk" and self.rows[at - 1].kind == "file":
                    self.top -= 1
                return
        self.notice = Span(f"There is no {'later' if step > 0 else 'earlier'} {kind}.")

    def move_in_row(self, step: int) -> None:
        """Show the next or previous part of a row that is too long to draw whole."""
        offset = max(self.offset + step * self.part_length, 0)
        if self.row and offset < len(self.row.shown):
            self.offset = offset

    def search_for(self, text: str) -> None:
        """Search for text as it is written. Case counts only if it has a capital."""
        if not text:
            self.search = None
            return
        self.search = re.compile(re.escape(text), re.IGNORECASE if text == text.lower() else 0)
        self.find(1)

    def find(self, step: int) -> None:
        """Go to the next or previous match, continuing past either end."""
        if not self.search:
            self.notice = Span("Press / to search.")
            return
        for distance in range(1, len(self.rows) + 1):
            at = (self.cursor + step * distance) % len(self.rows)
            found = self.search.search(self.rows[at].shown)
            if not found:
                continue
            if not self.top <= at < self.top + self.page_rows:
                self.top = max(at - self.page_rows // 3, 0)
            self.go_to(at)
            if found.end() > self.part_length:
                self.offset = max(found.start() - 20, 0)
            return
        self.notice = Span("Nothing matches.", "yellow")
