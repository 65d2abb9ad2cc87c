"""Finds the phases of a task list from the shape of its headings, so that any language will do.

The phases are the sections of the outermost level that divides the tasks. The word for "phase" matters only
for reading their numbers.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

Number = tuple[int, ...]
_HEADING = re.compile(r" {0,3}(?P<marks>#{1,6})[ \t]+(?P<text>.*)")
# "Phase 3.1: Tests", "Fase 2B", "阶段1", "4. Polish"
_NUMBERED = re.compile(
    r"[\W_]*+(?P<word>[^\W\d]*+)[ \t]*+(?P<number>\d{1,6}(?:\.\d{1,6})?)(?!\d)(?P<letter>[a-z]\b)?(?P<name>.*)", re.I
)
_LAST = re.compile(r"\W*+(?:Phase[ \t]+N|Final Phase)\b", re.I)  # both are in Spec Kit's own template
_PUNCTUATION = " \t:：.*-–—"


class Phase(NamedTuple):
    number: Number  # phases are carried out in the order of these
    name: str


NO_PHASE = Phase((0,), "")


class _Heading(NamedTuple):
    line_number: int
    level: int
    text: str
    word: str | None  # what stands before its number; None if it has no number
    number: Number
    name: str  # what follows its number

    @property
    def says_phase(self) -> bool:
        return self.word == "phase" or bool(_LAST.match(self.text))


def by_line(lines: Sequence[str], task_lines: Collection[int]) -> list[Phase | None]:
    """Return the phase of each line, or None where it is in none, as notes and the introduction are."""
    headings = _headings(lines)
    dividers = _dividers(headings, task_lines)
    sections = _sections_with_tasks(dividers, task_lines, len(lines))
    phases = _numbered([heading for heading, _ in sections])
    found: list[Phase | None] = [None] * len(lines)
    for (_, span), phase in zip(sections, phases, strict=True):
        for line_number in span:
            found[line_number] = phase
    return found


def _headings(lines: Sequence[str]) -> list[_Heading]:
    headings = []
    for line_number, line in enumerate(lines):
        found = _HEADING.match(line)
        if found:
            headings.append(_heading(line_number, len(found["marks"]), found["text"]))
    return headings


def _heading(line_number: int, level: int, text: str) -> _Heading:
    found = _NUMBERED.match(text)
    if not found:
        return _Heading(line_number, level, text, None, (), text)
    number = tuple(int(part) for part in found["number"].split("."))
    if found["letter"]:
        number += (ord(found["letter"].lower()[0]) - ord("a") + 1,)
    return _Heading(line_number, level, text, found["word"].casefold(), number, found["name"])


def _dividers(headings: Sequence[_Heading], task_lines: Collection[int]) -> list[_Heading]:
    """Pick the headings at which one phase ends and another may start."""
    level = _phase_level(_above_tasks(headings, task_lines))
    words = {heading.word for heading in headings if heading.level == level and heading.word}
    dividers = []
    for heading in headings:
        is_sub_phase = heading.level == level + 1 and heading.word in words and len(heading.number) > 1
        if heading.level <= level or is_sub_phase or (heading.says_phase and heading.level <= 3):
            dividers.append(heading)
    if dividers and dividers[0].level == 1 and level != 1:
        return dividers[1:]  # the file's title
    return dividers


def _above_tasks(headings: Sequence[_Heading], task_lines: Collection[int]) -> set[_Heading]:
    """Find the headings with a task somewhere below them, at any depth."""
    heading_at = {heading.line_number: heading for heading in headings}
    enclosing: list[_Heading] = []
    found = set()
    for line_number in sorted([*heading_at, *task_lines]):
        heading = heading_at.get(line_number)
        if heading:
            enclosing = [outer for outer in enclosing if outer.level < heading.level]
            enclosing.append(heading)
        else:
            found.update(enclosing)
    return found


def _phase_level(above_tasks: Collection[_Heading]) -> int:
    """Return the outermost level that has several sections of tasks, or a numbered one; 0 if none has."""
    for level in range(1, 7):
        peers = [heading for heading in above_tasks if heading.level == level]
        is_numbered = any(heading.number or heading.says_phase for heading in peers)
        if len(peers) > 1 or (is_numbered and level > 1):
            return level
    return 0


def _sections_with_tasks(
    dividers: Sequence[_Heading], task_lines: Collection[int], line_count: int
) -> list[tuple[_Heading, range]]:
    """Pair each divider with its lines, leaving out those that neither hold a task nor call themselves a phase."""
    ends = [heading.line_number for heading in dividers[1:]] + [line_count]
    sections = []
    for heading, end in zip(dividers, ends, strict=False):
        span = range(heading.line_number, end)
        if heading.says_phase or any(line_number in task_lines for line_number in span):
            sections.append((heading, span))
    return sections


def _numbered(headings: Sequence[_Heading]) -> list[Phase]:
    """Give each heading its own number, or else one that puts it after the heading before it."""
    word = _phase_word(headings)
    written = {heading.number[0] for heading in headings if heading.number and heading.word == word}
    phases = []
    previous = NO_PHASE.number
    for heading in headings:
        if heading.number and heading.word == word:
            number = heading.number
            name = heading.name
        else:
            number = _following(previous, written)
            name = _LAST.sub("", heading.text, count=1) if heading.says_phase else heading.text
        phases.append(Phase(number, name.strip(_PUNCTUATION)))
        previous = number
    return phases


def _phase_word(headings: Sequence[_Heading]) -> str | None:
    """Return the word that this file numbers its phases with, if it has one."""
    words = Counter(heading.word for heading in headings if heading.number)
    if "phase" in words:
        return "phase"
    if not words:
        return None
    word = words.most_common(1)[0][0]
    numbers = [heading.number for heading in headings if heading.word == word]
    counts_up = numbers == sorted(set(numbers))
    return word if counts_up else None


def _following(previous: Number, written: Collection[int]) -> Number:
    """Return the next whole number, or a part of the present one if a heading has that already."""
    if previous[0] + 1 not in written:
        return (previous[0] + 1,)
    if len(previous) == 1:
        return (*previous, 1)
    return (*previous[:-1], previous[-1] + 1)
