"""What there is to review: one commit of an agent's, and what it is compared with."""

from typing import NamedTuple

from paw.branches import reflogs
from paw.branches.starting_point import starting_point
from paw.errors import PawError, UsageError
from paw.review import baseline, patch, verdicts
from paw.state.model import Agent
from paw.state.project import Project
from paw.system import trees


class Reading(NamedTuple):
    tip: str
    before: str  # the commit or tree that holds the removed lines
    since_review: bool
    files: list[patch.File]


class Outline(NamedTuple):
    """A reading without its lines, for a door that fetches them a file at a time."""

    tip: str
    before: str
    since_review: bool
    files: list[patch.Counted]


def tip_of(project: Project, agent: Agent, revision: str | None = None) -> str:
    """Return the agent's present commit, or the one named, provided that its branch has or once had that."""
    tip = project.git.tip(agent.branch)
    if not tip:
        raise PawError(f"{agent.branch} has no commits yet; `git paw list` shows whether it has started")
    if revision is None:
        return tip
    commit = project.git.commit_of(revision)
    if not commit or not reflogs.has_had(project, agent.branch, commit):
        raise UsageError(f"'{revision}' is not a commit of {agent.branch}; `git log {agent.argument}` lists them")
    return commit


def start_of(project: Project, agent: Agent, tip: str) -> str:
    """Return what holds all that a commit of the agent's took from others."""
    return starting_point(project, agent, [tip], project.git)


def carry_over(project: Project, agent: Agent, before: str | None) -> None:
    """Keep a verdict on `before` in force, after git-paw itself has brought that commit up to date with its base."""
    verdict = verdicts.last(project, agent)
    if not verdict or verdict.tip != before:
        return
    tip = tip_of(project, agent)
    if not read(project, agent, tip, since_review=True).files:
        verdicts.record(project, agent, verdict._replace(tip=tip, start=start_of(project, agent, tip)))


def read(project: Project, agent: Agent, tip: str, since_review: bool) -> Reading:
    """Compare a commit with the agent's base, or with what was last reviewed."""
    before, is_since_review = _compared_with(project, agent, tip, since_review)
    return Reading(tip, before, is_since_review, patch.between(trees.as_stored(project.git), before, tip))


def outline(project: Project, agent: Agent, tip: str, since_review: bool) -> Outline:
    """Make the same comparison, and only count the lines."""
    before, is_since_review = _compared_with(project, agent, tip, since_review)
    return Outline(tip, before, is_since_review, patch.counted(trees.as_stored(project.git), before, tip))


def _compared_with(project: Project, agent: Agent, tip: str, since_review: bool) -> tuple[str, bool]:
    """Return what to compare a commit with, and whether that stands for a review."""
    verdict = verdicts.last(project, agent) if since_review else None
    before = baseline.since(trees.as_stored(project.git), verdict, start_of(project, agent, tip), [tip])
    return before, verdict is not None
