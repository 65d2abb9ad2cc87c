"""Everything that an agent has changed since its base, committed or not."""

import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from paw.branches.starting_point import starting_point
from paw.errors import PawError
from paw.radar.trial_merge import Store
from paw.state.model import Agent
from paw.state.project import Project
from paw.system.git import INERT
from paw.system.text import plain
from paw.worktree import snapshot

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


def diff(project: Project, agent: Agent, stat: bool = False, colour: bool = False) -> str:
    """For a screen: no escape sequence in a file or its name survives. Empty if nothing has changed."""
    with _differ(project, agent) as ask:
        text = ask("--stat" if stat else "--patch")
    # An escape is shown, not dropped: a reviewer should see that it is there.
    text = plain(text.encode(errors="surrogateescape").decode(errors="replace").replace("\x1b", "␛"))
    return (_paint_stat if stat else _paint_patch)(text) if colour else text


def summary(project: Project, agent: Agent, patch: bool = True) -> Changes:
    with _differ(project, agent) as ask:
        words, files = iter(ask("--numstat", "-z").split("\0")[:-1]), []
        for word in words:
            *counts, path = word.split("\t", 2)
            added, removed = (None if count == "-" else int(count) for count in counts)
            old, new = (None, path) if path else (next(words), next(words))
            files.append(File(new, added, removed, old))
        return Changes(agent.branch, agent.base, files, ask("--patch") if patch else None)


@contextmanager
def _differ(project: Project, agent: Agent) -> Iterator[Callable[..., str]]:
    with tempfile.TemporaryDirectory(prefix="paw-diff-") as folder:
        store = Store(project.git, project.common, Path(folder))
        if agent.worktree.exists() and agent.phase != "creating":
            seen = snapshot.of(project, agent, store.env)
            heads, tree = [seen.head, *snapshot.merging(agent.worktree)], seen.tree
        elif tip := project.git.tip(agent.branch):
            heads, tree = [tip], tip
        else:
            raise PawError(f"{agent.branch} has no worktree and no commits yet")
        fork = starting_point(project, agent, heads, store.git)
        command = (*INERT, "-c", "core.quotePath=false", "diff-tree", "-r", *_PLAIN)
        yield lambda *flags: store.git.run(*command, *flags, fork, tree, check=True).out


def _paint_patch(text: str) -> str:
    lines, heading = [], False
    for line in text.split("\n"):
        heading = line.startswith("diff --git ") or (heading and not line.startswith("@@"))
        code = "1" if heading else _COLOURS.get(line[:1])
        lines.append(f"\x1b[{code}m{line}\x1b[m" if code and line else line)
    return "\n".join(lines)


def _paint_stat(text: str) -> str:
    return re.sub(r"(?m)(\| +\d+ )(\+*)(-*)$", "\\1\x1b[32m\\2\x1b[31m\\3\x1b[m", text)
