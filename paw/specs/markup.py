"""The parts of Markdown that the formats share, read as people really write them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from paw.specs.model import Step

BULLET = r"[ \t]*(?:[-*+]|\d{1,9}[.)])"
# As in OpenSpec, any one mark makes a box, and only x ticks it. `[a](link)` is no box.
BOX = re.compile(BULLET + r"[ \t]*\[[ \t]*+(?P<mark>[^\]\s]?)[ \t]*\](?!\()[ \t]*(?P<text>.*)")
_FENCE = re.compile(rf"(?P<indent>(?:{BULLET}[ \t])?[ \t]*+)(?P<marker>`{{3,}}+(?!.*`)|~{{3,}}+)(?P<language>.*)")
_OWNED = re.compile(r"(files owned|owned files)\**:", re.I)
_LIST_ITEM = re.compile(BULLET + r"[ \t]+(?:`(?P<quoted>[^`]+)`|(?P<bare>.+))")
_CODE_INDENT = 4


class _Fence(NamedTuple):
    line_number: int
    indent: int
    marker: str
    language: str

    def is_content_of(self, outer: "_Fence") -> bool:
        """Say whether this is too short, too far indented or of the wrong character to end `outer`."""
        return not self.marker.startswith(outer.marker) or self.indent >= outer.indent + _CODE_INDENT


def prose(text: str) -> list[str]:
    """Return the lines, with those of code fences and comments blanked. One left open hides nothing."""
    lines = text.replace("\xa0", " ").split("\n")
    if "```" not in text and "~~~" not in text and "<!--" not in text:
        return lines
    blanked_from = len(lines)
    for first, last in reversed(list(_examples(lines))):
        if first < blanked_from:  # otherwise it lies within the one before
            lines[first : last + 1] = [""] * (last + 1 - first)
            blanked_from = first
    return lines


def _examples(lines: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Yield the first and last line of each code fence and each comment of several lines, as it closes.

    Plans quote whole Markdown files without lengthening the outer fence. So, unlike in CommonMark, a fence
    that names a language opens a block even inside another. Otherwise every later fence would be read inside out.
    """
    open_fences: list[_Fence] = []
    comment_start = None
    for number, line in enumerate(lines):
        if comment_start is not None:
            if "-->" in line:
                yield comment_start, number
                comment_start = None
        elif found := _FENCE.match(line):
            fence = _Fence(number, len(found["indent"].expandtabs(4)), found["marker"], found["language"].strip())
            if open_fences and fence.is_content_of(open_fences[-1]):
                continue
            if open_fences and not fence.language:
                yield open_fences.pop().line_number, number
            else:
                open_fences.append(fence)
        elif not open_fences and line.lstrip().startswith("<!--") and "-->" not in line:
            comment_start = number


def title(text: str, otherwise: str) -> str:
    """Return the first top-level heading."""
    for line in prose(text):
        if line.startswith("# "):
            return line.removeprefix("# ").strip()
    return otherwise


def ticked(box: re.Match[str]) -> bool:
    return box["mark"] in ("x", "X")


def steps(body: str, heading: str = "## ") -> list[Step]:
    """List every checkbox, numbered from 1. Its phase counts the lines above it that match `heading`."""
    found: list[Step] = []
    phase = 0
    phase_heading = re.compile(heading)
    for line in prose(body):
        if phase_heading.match(line):
            phase += 1
        box = BOX.match(line)
        if box:
            found.append(Step(str(len(found) + 1), phase, False, box["text"].strip(), ticked(box)))
    return found


def owned_files(body: str) -> Iterator[str]:
    """Yield the bullets under a line that says `Files owned:` or `Owned files:`."""
    if "owned" not in body.lower():
        return
    in_list = False
    for line in prose(body):
        item = _LIST_ITEM.match(line)
        if _OWNED.search(line):
            in_list = True
        elif in_list and item and not BOX.match(line):
            yield (item["quoted"] or item["bare"]).strip()
        elif line.strip():
            in_list = False


def sections(parts: Iterable[tuple[str, str]]) -> str:
    """Join texts under their headings, leaving out the empty ones."""
    return "\n\n---\n\n".join(f"## {heading}\n\n{text.strip()}" for heading, text in parts if text.strip())
