"""What the reflogs tell of where a branch has stood, and of which commits were made on it."""

from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import NamedTuple

from paw.branches import unsigned
from paw.state.model import Agent
from paw.state.project import Project
from paw.system import trees
from paw.system.git import Git

# How git's reflog starts the entry for a commit that was made on the branch itself.
MADE_HERE = ("commit", "cherry-pick", "revert", "am:")
ORIGIN = "%ae %at %s"  # what a rebase keeps of a commit, as a format for `git log`
PUSHED_FROM_HERE = "update by push"  # in the reflog of a remote branch


class Move(NamedTuple):
    """An entry of a reflog."""

    commit: str
    at: int
    reason: str


def read(git: Git, ref: str) -> list[Move]:
    """Read a ref's reflog, newest first."""
    options = ("--walk-reflogs", "--no-show-signature", "--date=unix", "--format=%H %gd %gs")
    listing = git.ask("log", *options, "--end-of-options", ref, "--") or ""
    moves = []
    for line in filter(None, listing.split("\n")):
        commit, selector, reason = line.split(" ", 2)
        seconds = selector.rpartition("{")[2].removesuffix("}")
        moves.append(Move(commit, int(seconds), reason))
    return moves


def read_whole(git: Git, ref: str) -> list[Move]:
    """Read a reflog, and add where the ref stood before its first entry, as a remote branch did after `git clone`."""
    moves = read(git, ref)
    first = git.commit_of(f"{ref}@{{{len(moves)}}}") if moves else None
    if first:
        moves.append(Move(first, 0, ""))
    return moves


def made_on(project: Project, branch: str) -> set[str]:
    """Return the commits that were made or rebased on this branch itself, as far as its reflog tells."""
    git = trees.as_stored(project.git)
    made = set()
    before = None
    for move in reversed(read(git, f"refs/heads/{branch}")):
        if move.reason.startswith(MADE_HERE):
            made.add(move.commit)
        elif before and move.reason.startswith("rebase"):
            origins = set(origins_of(git, made, "--no-walk").values())
            copies = origins_of(git, [move.commit], f"^{before}")
            made.update(commit for commit, origin in copies.items() if origin in origins)
        before = move.commit
    return made


def made_by(project: Project, agent: Agent) -> set[str]:
    """Return the tips that the agent's branch reached by its own doing, and not by following another branch."""
    made = set()
    for move in read(project.git, f"refs/heads/{agent.branch}"):
        merged = move.reason.startswith("merge") and not move.reason.endswith("Fast-forward")
        rebased = move.reason.startswith("rebase") and not move.reason.endswith(move.commit)
        if merged or rebased or move.reason.startswith(MADE_HERE):
            made.add(move.commit)
    return made | unsigned.copies_of(project, made)


def last_made(project: Project, agent: Agent) -> str | None:
    """Return the newest commit that was made on the agent's branch in its lifetime."""
    for move in read(project.git, f"refs/heads/{agent.branch}"):
        if move.reason.startswith(MADE_HERE) and move.at >= int(agent.created_at):
            return move.commit
    return None


def has_had(project: Project, branch: str, commit: str) -> bool:
    """Say whether a branch holds a commit, or stood at it before being rewritten."""
    ref = f"refs/heads/{branch}"
    if project.git.is_ancestor(commit, ref):
        return True
    return any(move.commit == commit for move in read(project.git, ref))


def added_to_branch(project: Project, agent: Agent, moves: Sequence[Move]) -> set[str]:
    """Return the merges that were made on a branch, and the commits that others have pushed to it."""
    git = trees.as_stored(project.git)
    added = {move.commit for move in moves if _is_merge(move)}
    for remote in git("remote").split():
        remote_moves = read_whole(git, f"refs/remotes/{remote}/{agent.branch}")
        for move, before in pairwise(remote_moves):
            if move.reason != PUSHED_FROM_HERE:
                added.update(origins_of(git, [move.commit], "--first-parent", f"^{before.commit}"))
    return added


def _is_merge(move: Move) -> bool:
    return move.reason.startswith(("merge", "pull")) and "Merge made by" in move.reason


def is_rebase(move: Move) -> bool:
    action, _, _ = move.reason.partition(":")
    return "rebase" in action


def origins_of(git: Git, starts: Collection[str], *options: str) -> dict[str, str]:
    """Return what a rebase would keep of each commit that `git rev-list` lists from these starts."""
    if not starts:
        return {}
    layout = ("--no-commit-header", f"--format=%H {ORIGIN}")
    listing = git("rev-list", "--ignore-missing", *layout, "--stdin", *options, "--", input="\n".join(starts))
    origins = {}
    for line in filter(None, listing.split("\n")):
        commit, _, origin = line.partition(" ")
        origins[commit] = origin
    return origins
