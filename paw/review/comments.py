"""Comments on lines. Each is stored as soon as it is written, with its commit and the code that it is about."""

import os
import re
import time
from collections.abc import Sequence
from typing import NamedTuple

from paw.errors import PawError, UsageError
from paw.review import patch, verdicts
from paw.state import tables
from paw.state.database import Table
from paw.state.model import Agent
from paw.state.project import Project
from paw.system import trees
from paw.system.text import counted

MAX_QUOTED_LINES = 20
MAX_QUOTED_CHARACTERS = 400  # of each line

_PLACE = re.compile(r"(.+):([0-9]{1,9})(?:-([0-9]{1,9}))?", re.DOTALL)


class Place(NamedTuple):
    path: str
    line: int  # 0 stands for the file as a whole
    last_line: int
    removed_from: str | None = None  # for lines that the agent removed, the commit or tree that has them


class Comment(NamedTuple):
    id: str
    commit: str  # the agent's commit that was being read
    path: str
    line: int
    last_line: int
    removed: bool  # the numbers are those of the file before the change
    code: Sequence[str]
    text: str
    sent_at: float | None = None

    def is_on_lines_of(self, commit: str) -> bool:
        """Say whether its numbers count the lines of this very commit, so that they need no looking for."""
        return self.commit == commit and self.line > 0 and not self.removed

    @property
    def where(self) -> str:
        path = patch.visible(self.path)
        if not self.line:
            return path
        if self.last_line == self.line:
            return f"{path}:{self.line}"
        return f"{path}:{self.line}-{self.last_line}"


def parse_place(text: str) -> Place:
    """Read FILE:LINE, FILE:FIRST-LAST or FILE."""
    found = _PLACE.fullmatch(text)
    if not found:
        return Place(text, 0, 0)
    first = int(found[2])
    last = int(found[3] or first)
    if not 1 <= first <= last:
        raise UsageError(f"'{text}' names no lines; write FILE:LINE or FILE:FIRST-LAST, counting from 1")
    return Place(found[1], first, last)


def write(project: Project, commit: str, start: str, place: Place, text: str) -> Comment:
    """Make a comment, quoting its lines. A file that `commit` has deleted is looked for in `start`."""
    if not text.strip():
        raise UsageError(f"the comment on {place.path} is empty; say what should change")
    source = place.removed_from or commit
    entry = _entry(project, source, place.path)
    if not entry:
        source = start
        entry = _entry(project, source, place.path)
    if not entry:
        raise PawError(
            f"commit {commit[:7]} has no file '{place.path}'; write FILE:LINE with a path that `git paw diff` shows. "
            "Only committed work can be reviewed"
        )
    code = _quoted(project, entry, place) if place.line else []
    removed = source != commit
    return Comment(os.urandom(6).hex(), commit, place.path, place.line, place.last_line, removed, code, text.strip())


def table(project: Project, agent: Agent) -> Table[Comment]:
    """Return an agent's comments, by id."""
    return project.table(tables.REVIEW_COMMENTS.of(verdicts.key_of(agent)), Comment)


def unsent(project: Project, agent: Agent) -> list[Comment]:
    return [comment for comment in table(project, agent).all() if comment.sent_at is None]


def keep(project: Project, agent: Agent, comment: Comment) -> Comment:
    """Store a comment, unless the same one is waiting to be sent, as it is when a failed command is repeated."""
    with project.db.transaction():
        for other in unsent(project, agent):
            if _substance(other) == _substance(comment):
                return other
        table(project, agent).put(comment.id, comment)
    return comment


def mark_sent(project: Project, agent: Agent, comments: Sequence[Comment]) -> None:
    """Record that these are sent. Raise if another review has sent or changed one meanwhile."""
    stored = table(project, agent)
    for comment in comments:
        if stored.get(comment.id) != comment:
            raise PawError("another review has just sent or changed these comments; look at them again")
        stored.update(comment.id, sent_at=time.time())


def message(tip: str, comments: Sequence[Comment]) -> str:
    """Put comments into one message, in the order of their files and lines."""
    parts = [f"I reviewed your commit {tip[:7]} and have {counted(len(comments), 'comment')}."]
    for comment in sorted(comments, key=lambda one: (one.path, one.line)):
        heading = comment.where
        if comment.removed:
            heading += " (removed by you; numbered as before your change)" if comment.line else " (removed by you)"
        if comment.commit != tip:
            heading += f" (as of commit {comment.commit[:7]})"
        quote = [f"> {line}" for line in comment.code]
        parts.append("\n".join([heading, *quote, comment.text]))
    parts.append("Please address each comment, and commit what you change.")
    return "\n\n".join(parts)


def line_for(comment: Comment, file: patch.File, tip: str) -> int | None:
    """Find a comment's first line among those of a diff that ends at `tip`, if the diff shows it."""
    if not comment.code:
        return None
    if not comment.is_on_lines_of(tip):
        return _nearest_alike(comment, file)
    for at, line in enumerate(file.lines):
        if line.kind in ("context", "added") and line.number == comment.line:
            return at
    return None


def _nearest_alike(comment: Comment, file: patch.File) -> int | None:
    """Find the nearest line that still reads as the comment quotes it, since later commits move lines."""
    distances = {}
    for at, line in enumerate(file.lines):
        if line.kind in patch.CODE and as_quoted(line.text) == comment.code[0]:
            on_other_side = (line.kind == "removed") != comment.removed
            distances[at] = (abs(line.number - comment.line), on_other_side)
    return min(distances, key=lambda at: distances[at], default=None)


def as_quoted(line: str) -> str:
    """Return a line of a file in the form in which a comment holds it."""
    line = line.removesuffix("\r")
    if len(line) > MAX_QUOTED_CHARACTERS:
        line = line[:MAX_QUOTED_CHARACTERS] + "…"
    return patch.visible(line)


def _substance(comment: Comment) -> tuple[str, str, bool, str]:
    return comment.commit, comment.where, comment.removed, comment.text


def _entry(project: Project, tree: str, path: str) -> trees.Entry | None:
    git = trees.as_stored(project.git)
    listing = git.ask("--literal-pathspecs", "ls-tree", "-z", "--full-tree", "--end-of-options", tree, path) or ""
    facts, _, found = listing.removesuffix("\0").partition("\t")
    if not listing or found != path:
        return None
    mode, kind, object_id = facts.split()
    return None if kind == "tree" else trees.Entry(path, mode, object_id)


def _quoted(project: Project, entry: trees.Entry, place: Place) -> list[str]:
    content = trees.text(trees.as_stored(project.git), entry)
    if entry.mode == trees.SUBMODULE:
        content = f"Subproject commit {entry.object_id}"
    lines = content.removesuffix("\n").split("\n") if content else []
    if place.last_line > len(lines):
        raise PawError(
            f"{place.path} has {counted(len(lines), 'line')} as committed, so there is no line {place.last_line}; "
            "name one of those, or the file alone"
        )
    chosen = lines[place.line - 1 : place.last_line]
    quoted = [as_quoted(line) for line in chosen[:MAX_QUOTED_LINES]]
    if len(chosen) > MAX_QUOTED_LINES:
        quoted.append("…")
    return quoted
