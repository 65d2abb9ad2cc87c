"""Lays one file's diff out as rows with two sides, a page at a time, and hands over the images among the files."""

import base64
import os
import posixpath
from collections.abc import Sequence
from functools import partial
from itertools import groupby, zip_longest
from typing import Any, NamedTuple

from paw.ops import review
from paw.review import patch, syntax
from paw.review.patch import Line
from paw.system import trees
from paw.web import words
from paw.web.calls import Call
from paw.web.recent import Recent

PAGE_ROWS = 150
MAX_LINE_CHARACTERS = 20_000  # a minified file's one line would stall the browser
MAX_COLOURED_BYTES = 4 << 20
MAX_IMAGE_BYTES = 8 << 20
_IMAGE_TYPES = {
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".gif": "image/gif",
    ".webp": "image/webp",
    ".avif": "image/avif",
    ".bmp": "image/bmp",
    ".ico": "image/x-icon",
    ".svg": "image/svg+xml",
}


class Row(NamedTuple):
    kind: str  # hunk, context or change
    old: Line | None
    new: Line | None


class _Diff(NamedTuple):
    file: patch.File
    rows: list[Row]
    is_all_crlf: bool
    unended: set[Line]  # the last lines that have no line feed


_diffs: Recent[_Diff] = Recent(4)  # so that each further page of a huge file costs no more than a small file's


def page(call: Call) -> dict[str, Any]:
    """Return a file's rows from `start` on. Each side of a row is its number and its coloured pieces."""
    diff = _diff(call, whole=call.flag("whole"))
    rows = diff.rows
    start = call.number("start", 0)
    end = start + PAGE_ROWS
    painter = _Painter(call, diff)
    return {
        "rows": [painter.row(row) for row in rows[start:end]],
        "next": end if end < len(rows) else None,
        "total": len(rows),
        "crlf": diff.is_all_crlf,
    }


def images(call: Call) -> dict[str, Any]:
    """Return both sides of an image as `data:` addresses. Those have no origin, so an SVG cannot act as the page."""
    file = _diff(call, whole=False).file
    return {"old": _image(call, file.old), "new": _image(call, file.new)}


def image_type(path: str) -> str | None:
    _, extension = posixpath.splitext(path)
    return _IMAGE_TYPES.get(extension.lower())


def _diff(call: Call, whole: bool) -> _Diff:
    asked = (call.object_id("before"), call.object_id("tip"), call.text("old_path"), call.text("path"), whole)

    def read() -> _Diff:
        file = review.read_file(call.project, call.caller, *asked)
        unended = {file.lines[at - 1] for at, line in enumerate(file.lines) if line.kind == "note"}
        return _Diff(file, _rows(file.lines), file.is_all_crlf(), unended)

    return _diffs.get((call.project.key, asked), read)


def _image(call: Call, entry: trees.Entry) -> dict[str, Any] | None:
    kind = image_type(entry.path)
    if not kind or entry.mode not in trees.FILES:
        return None
    size = review.size(call.project, call.caller, entry)
    if size > MAX_IMAGE_BYTES:
        return {"bytes": size, "address": None}
    content = os.fsencode(review.content(call.project, call.caller, entry))
    return {"bytes": size, "address": f"data:{kind};base64,{base64.b64encode(content).decode()}"}


def _rows(lines: Sequence[Line]) -> list[Row]:
    """Set each run of removed lines beside the added ones that follow it."""
    rows = []
    numbered = [line for line in lines if line.kind != "note"]
    for is_change, run in groupby(numbered, key=lambda line: line.kind in ("added", "removed")):
        if not is_change:
            rows += [Row(line.kind, line, line) for line in run]
            continue
        changed = list(run)
        removed = [line for line in changed if line.kind == "removed"]
        added = [line for line in changed if line.kind == "added"]
        rows += [Row("change", old, new) for old, new in zip_longest(removed, added)]
    return rows


class _Painter:
    """Turns one file's rows into JSON."""

    def __init__(self, call: Call, diff: _Diff) -> None:
        file = diff.file
        self._diff = diff
        self._old = syntax.Source(file.old.path, partial(_content, call, file.old), patch.visible)
        self._new = syntax.Source(file.path, partial(_content, call, file.new), patch.visible)

    def row(self, row: Row) -> dict[str, Any]:
        if row.new and row.kind == "hunk":
            return {"kind": "hunk", "text": patch.visible(row.new.text)}
        if row.new and row.kind == "context":
            side = self._side(self._new, row.new, [])
            return {"kind": "context", "old": {"number": row.new.old_number}, "new": side}

        old_marks: list[words.Mark] = []
        new_marks: list[words.Mark] = []
        if row.old and row.new:
            old_marks, new_marks = words.changed(self._shown(row.old), self._shown(row.new))
        return {
            "kind": "change",
            "old": self._side(self._old, row.old, old_marks) if row.old else None,
            "new": self._side(self._new, row.new, new_marks) if row.new else None,
        }

    def _side(self, source: syntax.Source, line: Line, marks: Sequence[words.Mark]) -> dict[str, Any]:
        pieces = source.pieces(line.number, self._shown(line))
        return {
            "number": line.number,
            "pieces": words.marked(pieces, marks),
            "unended": line in self._diff.unended,
            "left_out": max(len(line.text) - MAX_LINE_CHARACTERS, 0),
        }

    def _shown(self, line: Line) -> str:
        text = line.text.removesuffix("\r") if self._diff.is_all_crlf else line.text
        return patch.visible(text[:MAX_LINE_CHARACTERS])


def _content(call: Call, entry: trees.Entry) -> str:
    if review.size(call.project, call.caller, entry) > MAX_COLOURED_BYTES:
        return ""
    return review.content(call.project, call.caller, entry)
