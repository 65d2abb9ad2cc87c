"""Reads a Markdown list as people keep one: under a title, with ticked boxes, numbers, details and examples."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_ITEM = re.compile(r"(?:[-*+•]|\d{1,9}[.)])(?:\s+(?P<text>.*))?")
_BOX = re.compile(r"\[(?P<mark>[ xX✓✔~-]?)\](?:\s+|$)")
_STRUCK_OUT = re.compile(r"~~[^~]+~~\W*")
_FENCE = re.compile(r"`{3,}(?=[^`]*$)|~{3,}")
_RULE = re.compile(r"([-*_=])(\s*\1){2,}")
_HEADING = re.compile(r"#{1,6}\s+(?P<title>.*?)[\s#]*")
_FRONT_MATTER = re.compile(r"\A---[ \t]*\n\w[\w-]*:.*?\n---[ \t]*\n", re.DOTALL)
_FINISHED_HEADINGS = ("done", "completed", "finished")
_NESTING = 2  # an item that is indented this much further than another is a detail of it


class Item(NamedTuple):
    text: str  # without its marker and box, and with its indented lines
    heading: str  # the one that it stands under
    is_open: bool

    @property
    def headline(self) -> str:
        return self.text.partition("\n")[0]


class _Line(NamedTuple):
    text: str
    indent: int
    fenced: bool  # it comes after the opening of a code fence, up to and including the closing


def items(text: str) -> list[Item]:
    """List the top-level items of every list in a text, open or not."""
    found = []
    heading = ""
    lines = list(_lines(_FRONT_MATTER.sub("", text)))
    position = 0
    while position < len(lines):
        line = lines[position]
        end = position + 1
        title = _HEADING.fullmatch(line.text.strip())
        if title and not line.fenced:
            heading = title["title"]
        elif _is_item(line):
            while end < len(lines) and _continues(line, lines[end - 1], lines[end]):
                end += 1
            found.append(_item(lines[position:end], heading))
        position = end
    return [item for item in found if item.text]


def _lines(text: str) -> Iterator[_Line]:
    """Split a text into lines, noting which are code and leaving out comments."""
    fence = ""
    in_comment = False
    for line in text.split("\n"):
        content = line.strip()
        margin = line[: len(line) - len(line.lstrip())]
        indent = len(margin.expandtabs(4))
        if not fence and (in_comment or content.startswith("<!--")):
            in_comment = "-->" not in content
            continue
        yield _Line(line.rstrip(), indent, fenced=bool(fence))
        if not fence:
            opening = _FENCE.match(content)
            fence = opening[0] if opening else ""
        elif content.startswith(fence) and not content.strip(fence[0]):
            fence = ""


def _is_item(line: _Line) -> bool:
    content = line.text.strip()
    return not line.fenced and bool(_ITEM.fullmatch(content)) and not _RULE.fullmatch(content)


def _continues(first: _Line, previous: _Line, line: _Line) -> bool:
    """Say whether a line belongs to the item that began at `first`."""
    content = line.text.strip()
    if line.fenced or not content or line.indent >= first.indent + _NESTING:
        return True
    if _is_item(line) or _HEADING.fullmatch(content) or _RULE.fullmatch(content):
        return False
    return bool(previous.text)  # a long item may be wrapped without indenting


def _item(lines: list[_Line], heading: str) -> Item:
    from textwrap import dedent

    marked = _ITEM.fullmatch(lines[0].text.strip())
    assert marked
    headline = marked["text"] or ""
    box = _BOX.match(headline)
    if box:
        headline = headline[box.end() :]
        is_open = not box["mark"].strip()
    else:
        is_open = heading.strip(":* ").lower() not in _FINISHED_HEADINGS
    if _STRUCK_OUT.fullmatch(headline):
        is_open = False
    details = dedent("\n".join(line.text for line in lines[1:]))
    return Item(f"{headline}\n{details}".strip(), heading, is_open)
