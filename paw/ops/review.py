"""Operations with which the person reviews an agent's commits.

Each takes the commit that was read, since the agent may have committed again. None stands for its present tip.
An orchestrator may comment on lines too, but that is no review: it hides nothing from the person's next one.
"""

import time
from collections.abc import Sequence
from typing import NamedTuple

from paw.branches import history
from paw.delivery import tell
from paw.errors import PawError, UsageError
from paw.hosts import host, observed
from paw.ops.operation import operation
from paw.review import comments, patch, reading, verdicts, viewed
from paw.review.comments import Comment, Place
from paw.state.caller import Caller
from paw.state.model import SUPERVISOR, Agent
from paw.state.project import Project
from paw.system import trees


class Standing(NamedTuple):
    branch: str
    tip: str
    review: verdicts.State | None
    reviewed_tip: str | None
    comments: Sequence[Comment]


class Sent(NamedTuple):
    comments: int
    delivery: tell.Told


@operation("person", "reads", "read a review")
def standing(project: Project, caller: Caller, agent: Agent) -> Standing:
    """Show how the person's review of an agent stands: the verdict, the commit that was read, and the comments."""
    tip = reading.tip_of(project, agent)
    verdict = verdicts.last(project, agent)
    reviewed_tip = verdict.tip if verdict else None
    state = verdicts.state(project, agent, tip)
    return Standing(agent.branch, tip, state, reviewed_tip, comments.table(project, agent).all())


@operation("anyone", "reads")
def is_withdrawn(project: Project, caller: Caller, agent: Agent, tip: str) -> bool:
    """Say whether the agent's branch no longer holds a commit that was read, so that `land` would refuse it."""
    return history.is_withdrawn(project, tip, reading.tip_of(project, agent))


@operation("anyone", "reads")
def read(
    project: Project, caller: Caller, agent: Agent, tip: str | None = None, since_review: bool = False
) -> reading.Reading:
    """Show the files and lines that an agent's commits change: all, or those that are new since the last review."""
    return reading.read(project, agent, reading.tip_of(project, agent, tip), since_review)


@operation("anyone", "reads")
def outline(
    project: Project, caller: Caller, agent: Agent, tip: str | None = None, since_review: bool = False
) -> reading.Outline:
    """List the files of the same reading, without their lines."""
    return reading.outline(project, agent, reading.tip_of(project, agent, tip), since_review)


@operation("anyone", "reads")
def read_files(project: Project, caller: Caller, before: str, tip: str, paths: Sequence[str]) -> list[patch.File]:
    """Read the files of an outline that have, or had, these paths."""
    git = trees.as_stored(project.git)
    both_names: list[str] = []
    for old, new in trees.changes(git, before, tip, "-M"):
        if old.path in paths or new.path in paths:
            both_names += [old.path, new.path]
    if not both_names:
        return []
    return patch.between(git, before, tip, both_names)


@operation("anyone", "reads")
def read_file(
    project: Project, caller: Caller, before: str, tip: str, old_path: str, path: str, whole: bool = False
) -> patch.File:
    """Read one file of an outline: its changed lines or, with `whole`, all of them."""
    for file in patch.between(trees.as_stored(project.git), before, tip, [old_path, path], whole):
        if (file.old.path, file.path) == (old_path, path):
            return file
    raise PawError(f"commit {tip[:7]} does not change '{path}'; open the review again")


@operation("anyone", "reads")
def size(project: Project, caller: Caller, entry: trees.Entry) -> int:
    """Count the bytes of one side of a changed file."""
    if entry.mode in (trees.ABSENT, trees.SUBMODULE):
        return 0
    return int(trees.as_stored(project.git)("cat-file", "-s", entry.object_id))


@operation("anyone", "reads")
def content(project: Project, caller: Caller, entry: trees.Entry) -> str:
    """Return the whole of one side of a changed file."""
    return trees.text(trees.as_stored(project.git), entry)


@operation("anyone", "reads")
def uncommitted(project: Project, caller: Caller, agent: Agent) -> Sequence[str]:
    """List the changed files that a review leaves out, because the agent has not committed them."""
    host.of(project).refresh_worktrees([agent])
    found = observed.uncommitted(project).get(agent.id)
    return found.changed if found else []


@operation("person", "reads", "read a review")
def viewed_files(project: Project, caller: Caller, agent: Agent) -> list[trees.Entry]:
    """List the files that the person has marked as viewed, each as it was then."""
    return viewed.listed(project, agent)


@operation("human", "writes", "review")
def mark_viewed(project: Project, caller: Caller, agent: Agent, entry: trees.Entry, is_viewed: bool) -> None:
    """Mark this version of a file as viewed, or take the mark off."""
    viewed.mark(project, agent, entry, is_viewed)


@operation("human", "writes", "review")
def comment(
    project: Project, caller: Caller, agent: Agent, remarks: Sequence[tuple[Place, str]], tip: str | None = None
) -> list[Comment]:
    """Store comments, all or none, to be sent later."""
    written = _written(project, agent, reading.tip_of(project, agent, tip), remarks)
    with project.db.transaction():
        return [comments.keep(project, agent, one) for one in written]


@operation("human", "writes", "review")
def reword(project: Project, caller: Caller, agent: Agent, comment_id: str, text: str) -> None:
    """Change a comment that has not been sent. Empty text deletes it."""
    table = comments.table(project, agent)
    with project.db.transaction():
        found = table.get(comment_id)
        if not found or found.sent_at:
            raise PawError("that comment has been sent or deleted; write a new one")
        if text.strip():
            table.update(comment_id, text=text.strip())
        else:
            table.delete(comment_id)


@operation("human", "writes", "review")
def send(project: Project, caller: Caller, agent: Agent, tip: str | None = None) -> Sent:
    """Send all unsent comments as one message, and record the commit as reviewed."""
    verdict = _verdict(project, agent, "commented", tip)
    waiting = comments.unsent(project, agent)
    if not waiting:
        raise PawError(f"there is no unsent comment for {agent.label}; write one first")

    def record() -> None:
        comments.mark_sent(project, agent, waiting)
        verdicts.record(project, agent, verdict)

    text = comments.message(verdict.tip, waiting)
    try:
        [told] = tell.tell_each(project, [(agent, text)], SUPERVISOR, along_with=record)
    except PawError as error:
        if not comments.unsent(project, agent):
            raise
        raise PawError(
            f"{error}. The comments are kept: `git paw review {agent.argument} --send` sends them"
        ) from error
    return Sent(len(waiting), told)


@operation("human", "writes", "approve work")
def approve(project: Project, caller: Caller, agent: Agent, tip: str | None = None) -> str:
    """Approve a commit, record it as reviewed, and return its id."""
    verdict = _verdict(project, agent, "approved", tip)
    verdicts.record(project, agent, verdict)
    return verdict.tip


@operation("owner", "writes", "review")
def comment_on_lines(project: Project, caller: Caller, agent: Agent, remarks: dict[str, str]) -> Sent:
    """Send an agent one message that quotes its committed code. `remarks` maps each FILE:LINE to what you say of it.

    This does not count as the person's review.
    """
    if not remarks:
        raise UsageError("there is nothing to send: give at least one FILE:LINE and its comment")
    tip = reading.tip_of(project, agent)
    placed = [(comments.parse_place(where), text) for where, text in remarks.items()]
    [told] = tell.tell(project, [agent], comments.message(tip, _written(project, agent, tip, placed)))
    return Sent(len(remarks), told)


def _written(project: Project, agent: Agent, tip: str, remarks: Sequence[tuple[Place, str]]) -> list[Comment]:
    start = reading.start_of(project, agent, tip)
    return [comments.write(project, tip, start, place, text) for place, text in remarks]


def _verdict(project: Project, agent: Agent, outcome: verdicts.Outcome, revision: str | None) -> verdicts.Verdict:
    tip = reading.tip_of(project, agent, revision)
    return verdicts.Verdict(outcome, tip, reading.start_of(project, agent, tip), time.time())
