"""The difference between two trees as files and numbered lines, for a screen or a page to lay out."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from paw.system import trees
from paw.system.git import INERT, Git

Kind = Literal["hunk", "context", "added", "removed", "note"]
CODE = ("context", "added", "removed")

_OPTIONS = ("--no-color", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none", "--submodule=short", "-M")
_WHOLE_FILE = "--unified=10000000"
_MODES = {trees.EXECUTABLE: "executable", trees.LINK: "link", trees.SUBMODULE: "submodule"}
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
    old_number: int = 0  # of a line of context, in the old file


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

    def is_all_crlf(self) -> bool:
        """Say whether each line ends in CRLF. Otherwise the CRs are worth showing, since they may be the change."""
        has_one = False
        for at, line in enumerate(self.lines):
            lacks_ending = at + 1 < len(self.lines) and self.lines[at + 1].kind == "note"
            if line.kind in CODE and not lacks_ending:
                if not line.text.endswith("\r"):
                    return False
                has_one = True
        return has_one


class Counted(NamedTuple):
    """A changed file without its lines."""

    old: trees.Entry
    new: trees.Entry
    added: int
    removed: int
    binary: bool


def facts(file: File | Counted) -> list[str]:
    """Say what has happened to a file, apart from its lines."""
    found = []
    if file.old.mode == trees.ABSENT:
        found.append("new")
    if file.old.path != file.new.path:
        found.append(f"renamed from {file.old.path}")
    if file.new.mode == trees.ABSENT:
        found.append("deleted")
    elif file.old.mode not in (trees.ABSENT, file.new.mode):
        found.append(f"now {_MODES.get(file.new.mode, 'a plain file')}")
    elif file.new.mode in _MODES:
        found.append(_MODES[file.new.mode])
    if file.binary:
        found.append("binary")
    return found


def counted(git: Git, before: str, after: str) -> list[Counted]:
    """List the files that differ, each with how many lines do."""
    changes = trees.changes(git, before, after, "-M")
    rows = git.run(*INERT, "diff-tree", "-r", "--numstat", *_OPTIONS, before, after, check=True).out
    files = []
    for change, row in zip(changes, rows.split("\n")[:-1], strict=True):
        added, removed, _ = row.split("\t", 2)
        if added == "-":
            files.append(Counted(change.old, change.new, 0, 0, binary=True))
        else:
            files.append(Counted(change.old, change.new, int(added), int(removed), binary=False))
    return files


def between(git: Git, before: str, after: str, paths: Sequence[str] = (), whole: bool = False) -> list[File]:
    """List the files that differ, or those at `paths`, each with its hunks. With `whole`, one hunk holds all lines."""
    limits = ["--", *(f":(top,literal){path}" for path in paths)]
    context = [_WHOLE_FILE] if whole else []
    changes = trees.changes(git, before, after, "-M", *limits)
    text = git.run(*INERT, "diff-tree", "-r", "--patch", *_OPTIONS, *context, before, after, *limits, check=True).out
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
            lines.append(Line("context", text[1:], new, old))
            old += 1
            new += 1
    return lines
