"""The difference between two trees as files and numbered lines, for a screen or a page to lay out."""

import re
from typing import Literal, NamedTuple

from paw.system import trees
from paw.system.git import INERT, Git

Kind = Literal["hunk", "context", "added", "removed", "note"]

_OPTIONS = ("--no-color", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none", "--submodule=short", "-M")
_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")
# What a terminal would obey, hide or reorder, and the bytes that are not UTF-8.
_UNSEEN = re.compile(
    "[\x00-\x08\x0a-\x1f\x7f-\x9f\xad\u061c\u200b-\u200f\u2028-\u202e\u2060-\u2069\ufeff"
    "\udc80-\udcff\U000e0000-\U000e007f]"
)


class Line(NamedTuple):
    kind: Kind
    text: str  # exactly as it is in the file, without its line feed
    number: int = 0  # in the old file for a removed line, and otherwise in the new one


class File(NamedTuple):
    old: trees.Entry
    new: trees.Entry
    lines: list[Line]
    binary: bool

    @property
    def path(self) -> str:
        return self.new.path

    @property
    def is_deleted(self) -> bool:
        return self.new.mode == trees.ABSENT

    def total(self, kind: Kind) -> int:
        return sum(line.kind == kind for line in self.lines)


def between(git: Git, before: str, after: str) -> list[File]:
    """List the files that differ, each with its hunks."""
    changes = trees.changes(git, before, after, "-M")
    text = git.run(*INERT, "diff-tree", "-r", "--patch", *_OPTIONS, before, after, check=True).out
    files = []
    for change, section in zip(changes, _sections(text), strict=True):
        binary = any(line.startswith("Binary files ") for line in section)
        files.append(File(change.old, change.new, _numbered(section), binary))
    return files


def visible(text: str) -> str:
    """Write each character that would act or hide as a sign for it: a reviewer should see that it is there."""
    return _UNSEEN.sub(_sign_for, text)


def _sign_for(found: re.Match[str]) -> str:
    code = ord(found[0])
    if code < 0x20:
        return chr(0x2400 + code)  # Unicode's pictures of the control characters, such as ␛
    if 0xDC80 <= code <= 0xDCFF:
        return f"<{code - 0xDC00:02X}>"
    return f"<U+{code:04X}>"


def _sections(patch: str) -> list[list[str]]:
    """Split a patch by file. A file that became a link, or the reverse, has the same heading twice."""
    sections: list[list[str]] = []
    for line in patch.split("\n")[:-1]:
        if line.startswith("diff --git ") and (not sections or sections[-1][0] != line):
            sections.append([])
        sections[-1].append(line)
    return sections


def _numbered(section: list[str]) -> list[Line]:
    lines = []
    in_heading = True
    old = 0
    new = 0
    for text in section:
        hunk = _HUNK.match(text)
        if hunk:
            in_heading = False
            old = int(hunk[1])
            new = int(hunk[2])
            lines.append(Line("hunk", text))
        elif in_heading or text.startswith("diff --git "):
            in_heading = True
        elif text.startswith("+"):
            lines.append(Line("added", text[1:], new))
            new += 1
        elif text.startswith("-"):
            lines.append(Line("removed", text[1:], old))
            old += 1
        elif text.startswith("\\"):
            lines.append(Line("note", "No newline at the end of the file"))
        else:
            lines.append(Line("context", text[1:], new))
            old += 1
            new += 1
    return lines
