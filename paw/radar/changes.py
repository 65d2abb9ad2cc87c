"""Everything that an agent has changed since its base, committed or not."""

import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from paw.branches.starting_point import starting_point
from paw.errors import PawError
from paw.hosts import host
from paw.hosts.snapshots import Contents
from paw.radar.trial_merge import Store
from paw.review import baseline, verdicts
from paw.state.model import Agent
from paw.state.project import Project
from paw.system.git import INERT
from paw.system.text import plain

_PLAIN = ("--no-color", "--no-ext-diff", "--no-textconv", "--find-renames", "--submodule=short")
_COLOURS = {"+": "32", "-": "31", "@": "36"}


class File(NamedTuple):
    path: str
    added: int | None  # lines; None for a binary file
    removed: int | None
    renamed_from: str | None = None


class Changes(NamedTuple):
    branch: str
    base: str
    files: list[File]
    diff: str | None  # the exact patch


class Scope(NamedTuple):
    """Which of the changes are wanted."""

    since_review: bool = False
    paths: Sequence[str] = ()  # git's pathspecs, from the top of the repository


EVERYTHING = Scope()


def diff(project: Project, agent: Agent, stat: bool = False, colour: bool = False, scope: Scope = EVERYTHING) -> str:
    """Return the changes for a screen, or "" if there are none. No escape sequence in a file or its name survives."""
    with _differ(project, agent, scope) as ask:
        text = ask("--stat" if stat else "--patch")
    text = text.encode(errors="surrogateescape").decode(errors="replace")
    # An escape is shown, not dropped: a reviewer should see that it is there.
    text = plain(text.replace("\x1b", "␛"))
    if not colour:
        return text
    return _colour_stat(text) if stat else _colour_patch(text)


def summary(project: Project, agent: Agent, patch: bool = True, scope: Scope = EVERYTHING) -> Changes:
    with _differ(project, agent, scope) as ask:
        files = _parse_numstat(ask("--numstat", "-z"))
        return Changes(agent.branch, agent.base, files, ask("--patch") if patch else None)


def between(project: Project, old: str, new: str) -> list[File]:
    """List the files that differ between two commits."""
    command = (*INERT, "diff-tree", "-r", *_PLAIN, "--numstat", "-z", old, new, "--")
    return _parse_numstat(project.git.run(*command, check=True).out)


def _parse_numstat(output: str) -> list[File]:
    words = iter(output.split("\0")[:-1])
    files = []
    for word in words:
        added, removed, path = word.split("\t", 2)
        renamed_from = None
        if not path:  # a rename, whose two paths follow
            renamed_from = next(words)
            path = next(words)
        files.append(File(path, _line_count(added), _line_count(removed), renamed_from))
    return files


def _line_count(word: str) -> int | None:
    return None if word == "-" else int(word)


@contextmanager
def _differ(project: Project, agent: Agent, scope: Scope) -> Iterator[Callable[..., str]]:
    """Yield a function that runs `git diff-tree`, with more flags, from the agent's fork point to its work."""
    with tempfile.TemporaryDirectory(prefix="paw-diff-") as folder:
        store = Store(project, Path(folder))
        work = host.of(project).contents(agent, store.git) or _committed(project, agent)
        fork = starting_point(project, agent, work.parents, store.git)
        if scope.since_review:
            fork = baseline.since(store.git, verdicts.last(project, agent), fork, work.parents)
        command = (*INERT, "-c", "core.quotePath=false", "diff-tree", "-r", *_PLAIN)

        def ask(*flags: str) -> str:
            return store.git.run(*command, *flags, fork, work.tree, "--", *scope.paths, check=True).out

        yield ask


def _committed(project: Project, agent: Agent) -> Contents:
    tip = project.git.tip(agent.branch)
    if not tip:
        raise PawError(f"{agent.branch} has no worktree and no commits yet")
    return Contents(tip, [tip])


def _colour_patch(text: str) -> str:
    lines = []
    in_heading = False
    for line in text.split("\n"):
        if line.startswith("diff --git "):
            in_heading = True
        elif line.startswith("@@"):
            in_heading = False
        code = "1" if in_heading else _COLOURS.get(line[:1])
        lines.append(f"\x1b[{code}m{line}\x1b[m" if code and line else line)
    return "\n".join(lines)


def _colour_stat(text: str) -> str:
    return re.sub(r"(?m)(\| +\d+ )(\+*)(-*)$", "\\1\x1b[32m\\2\x1b[31m\\3\x1b[m", text)
