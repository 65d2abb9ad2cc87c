"""Operations that compare the agents' work with their bases and with each other."""

from collections.abc import Sequence
from typing import NamedTuple

from paw.mail import board
from paw.ops.operation import operation, own_agent
from paw.radar import changes, compare, conflicts, members, sides
from paw.state.caller import Caller
from paw.state.model import Agent
from paw.state.project import Project


class Coverage(NamedTuple):
    members: int
    slow: dict[str, str]  # why, for each


class Warned(NamedTuple):
    shape: str
    branches: Sequence[str]
    files: Sequence[str]
    detected_at: int


@operation("anyone", "reads")
def summary(
    project: Project,
    caller: Caller,
    agent: Agent | None = None,
    patch: bool = True,
    since_review: bool = False,
    paths: list[str] | None = None,
) -> changes.Changes:
    """Show all that an agent, by default this one, has changed since its base, uncommitted work included.

    With `since_review`, show only what it has changed since the person last reviewed it.
    """
    scope = changes.Scope(since_review, paths or ())
    return changes.summary(project, agent or own_agent(project, caller), patch, scope)


@operation("anyone", "reads")
def diff(
    project: Project,
    caller: Caller,
    agent: Agent,
    stat: bool,
    colour: bool,
    since_review: bool = False,
    paths: Sequence[str] = (),
) -> str:
    """Show the same as a patch, or as a table of files."""
    return changes.diff(project, agent, stat, colour, changes.Scope(since_review, paths))


@operation("anyone", "reads")
def radar(project: Project, caller: Caller) -> compare.Report:
    """Trial-merge each agent's present work, committed or not, with each other agent's and with its base."""
    return compare.scan(project)


@operation("anyone", "reads")
def coverage(project: Project, caller: Caller) -> Coverage:
    """Say how many worktrees the radar compares, and which of them it can only sweep now and then."""
    slow = board.slow(project).items()
    return Coverage(len(members.listed(project)), {name: one.reason for name, one in slow.items()})


@operation("anyone", "reads")
def both_sides(project: Project, caller: Caller, one: str, other: str) -> sides.Conflict:
    """Show each of two branches' versions of the files in which their present work conflicts."""
    return sides.read(project, one, other)


@operation("anyone", "reads")
def warnings(project: Project, caller: Caller) -> list[Warned]:
    """List what the broker has warned agents of: intents that meet, work that does not merge, edits of owned files."""
    found = []
    for key, notice in conflicts.notices(project).items().items():
        shape = key.split()[0].replace("-", "_")
        found.append(Warned(shape, notice.parties, notice.files, int(notice.since)))
    return found
