"""Lays files, lines and comments out as one list, through which the cursor moves."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from paw.dashboard import cells
from paw.review import comments, patch
from paw.review.comments import Comment
from paw.review.reading import Reading

CODE = patch.CODE


class Row(NamedTuple):
    kind: patch.Kind | Literal["file", "comment"]
    file: int  # its place among the files; -1 for a comment on a file that is not shown
    text: str
    number: int = 0
    comment: Comment | None = None

    @property
    def shown(self) -> str:
        return as_shown(self.text)


def as_shown(text: str) -> str:
    """Make a line of a file safe to draw, with nothing in it hidden."""
    return cells.clean(patch.visible(text))


def lay_out(reading: Reading, written: Sequence[Comment]) -> list[Row]:
    """List the rows. Each comment follows its line, and those on files that are not shown come last."""
    rows = []
    left_over = list(written)
    for index, file in enumerate(reading.files):
        own = [comment for comment in left_over if comment.path in (file.path, file.old.path)]
        left_over = [comment for comment in left_over if comment not in own]
        rows += _rows_of(file, index, own, reading.tip)
    for comment in left_over:
        rows.append(_comment_row(comment, -1, with_place=True))
    return rows


def _rows_of(file: patch.File, index: int, own: Sequence[Comment], tip: str) -> list[Row]:
    crlf = file.is_all_crlf()
    rows = [Row("file", index, _heading(file, crlf))]
    by_line: dict[int | None, list[Comment]] = {}
    for comment in own:
        by_line.setdefault(comments.line_for(comment, file, tip), []).append(comment)

    for comment in by_line.get(None, ()):
        rows.append(_comment_row(comment, index, with_place=True))
    for at, line in enumerate(file.lines):
        text = line.text.removesuffix("\r") if crlf else line.text
        rows.append(Row(line.kind, index, text, line.number))
        for comment in by_line.get(at, ()):
            rows.append(_comment_row(comment, index, with_place=comment.last_line != comment.line))
    return rows


def _comment_row(comment: Comment, index: int, with_place: bool) -> Row:
    text = comment.text.replace("\n", " ⏎ ")
    if with_place:
        text = f"{comment.where}: {text}"
    return Row("comment", index, text, comment=comment)


def _heading(file: patch.File, crlf: bool) -> str:
    facts = patch.facts(file)
    if crlf:
        facts.append("CRLF")
    return f"{file.path} ({', '.join(facts)})" if facts else file.path
