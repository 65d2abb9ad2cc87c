"""Checkpoints: the record of an agent's work, made before anything removes or rewrites it.

A checkpoint is a commit under refs/paw/ whose message describes it, so it outlives the session and the database.
Its parents keep every object that going back needs. What a commit cannot hold lies beside it; see `saved`.
"""

import json
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from paw.checkpoints import git_state
from paw.checkpoints.proof import Manifest
from paw.errors import PawError
from paw.state.model import Agent
from paw.state.project import Project
from paw.system import trees
from paw.system.git import NO_HOOKS
from paw.worktree import worktrees
from paw.worktree.snapshot import Snapshot

PREFIX = "refs/paw/checkpoints/"
TURN = "turn"  # the reason of a routine checkpoint, which destroys nothing
CHECKOUT = "checkout"  # stands for an agent's id where the files were the person's own; no agent can have it
MAX_NAMES = 20  # of kept files, in a checkpoint's message


class Checkpoint(NamedTuple):
    id: str
    tree: str
    at: float
    reason: str
    agent_id: str
    branch: str
    path: str
    base: str
    head: str
    tip: str | None  # of the branch, which HEAD need not have been on
    staged: str | None
    files: int  # how many differed from HEAD
    cli: str = ""
    name: str | None = None
    autostashes: Sequence[str] = ()
    order: float = 0.0  # like `at`, but never less than that of an earlier checkpoint
    worktree_id: str | None = None  # tells one worktree at this path from a later one; empty if none was seen
    on: str | None = None  # the branch that was checked out; empty for a detached HEAD
    unborn: bool = False  # that branch had no commit, so `head` only stands in
    git_state: Sequence[str] = ()  # in words, the work that only git's folder for the worktree had
    ordinary: bool = True  # a new worktree would have the same git state
    spare: Sequence[str] = ()  # submodules with no work of their own
    manifest: str | None = None  # a blob
    kept: Sequence[str] = ()  # the first of the files of which the only copy lies beside it
    merged: bool = False  # its branch was deleted because its work is elsewhere
    restored: bool = False
    host: str | None = None  # the machine that had the worktree, and has what a commit cannot hold

    @property
    def ref(self) -> str:
        return f"{PREFIX}{self.agent_id}/{self.id}"


def draft(project: Project, agent: Agent, reason: str, seen: Snapshot | None) -> Checkpoint | None:
    """Describe the worktree as `seen`, or else the branch. Return None if there is no commit to describe."""
    git = project.git
    tip = seen.head if seen and seen.branch == agent.branch else git.tip(agent.branch)
    head = seen.head if seen else tip or git.commit_of(agent.start)
    if not head:
        return None
    now = time.time()
    latest = max((earlier.order for earlier in listed(project, agent.id)), default=0)
    made = Checkpoint(
        id=os.urandom(4).hex(),
        tree=f"{head}^{{tree}}",
        at=now,
        reason=reason,
        agent_id=agent.id,
        branch=agent.branch,
        path=agent.path,
        base=agent.base,
        head=head,
        tip=tip,
        staged=None,
        files=0,
        cli=agent.cli,
        name=agent.name,
        order=max(now, latest + 0.001),
        worktree_id="",
    )
    if not seen:
        return made
    staged = seen.staged and trees.commit(git, seen.staged, [head], "Staged changes")
    return made._replace(
        tree=seen.tree,
        staged=staged,
        files=len(seen.changed),
        worktree_id=worktrees.identity(project, agent.worktree),
        on=seen.branch or "",
    )


def with_git_state(
    project: Project, made: Checkpoint, admin: Path, leaving: bool = False
) -> tuple[Checkpoint, list[str]]:
    """Add what git's folder for the worktree holds. Also return the commits that keep its objects."""
    state = git_state.examine(project, admin, made.head, with_modules=leaving)
    made = made._replace(git_state=state.unique, ordinary=state.ordinary, autostashes=git_state.autostashes(admin))
    if made.on and made.on != made.branch and not project.git.tip(made.on):
        made = made._replace(unborn=True, ordinary=False)
    if made.on == "":  # where a detached HEAD came from is only in its reflog
        made = made._replace(ordinary=False)
    if made.on is None:  # the worktree could not be read, so only the saved folder knows its state
        git = git_state.reader(admin)
        made = made._replace(ordinary=False)
        if (admin / "index").exists() and git.run("diff-index", "--cached", "--quiet", made.head, "--").code:
            made = made._replace(git_state=[*made.git_state, "its index"])
        if (actual := git.commit_of("HEAD")) and actual != made.head:
            made = made._replace(git_state=[*made.git_state, f"the commit {actual[:7]}"])
    commits = [object_id for kind, object_id in state.objects if kind == "commit"]
    others = [(kind, object_id) for kind, object_id in state.objects if kind != "commit"]
    return made, [*commits, *_holders(project, others)]


def write(project: Project, made: Checkpoint, keep: Sequence[str] = (), manifest: Manifest | None = None) -> Checkpoint:
    """Store the checkpoint, with these further commits as its parents."""
    parents = [commit for commit in (made.head, made.tip, made.staged) if commit]
    parents += keep
    if manifest:
        blob = project.git("hash-object", "-w", "--stdin", input=json.dumps(manifest._asdict()))
        parents += _holders(project, [("blob", blob)])
        made = made._replace(manifest=blob, kept=[name for name in manifest.unique if name not in made.spare])
        made = made._replace(kept=made.kept[:MAX_NAMES])
    message = f"git-paw checkpoint of {made.branch} ({made.reason})\n\n{json.dumps(made._asdict())}\n"
    commit = trees.commit(project.git, made.tree, parents, message)
    project.git(*NO_HOOKS, "update-ref", made.ref, commit)
    return made


def amend(project: Project, old: Checkpoint, manifest: Manifest | None = None, **changes: Any) -> Checkpoint:
    """Change a stored checkpoint, keeping all that it kept."""
    with project.lock(f"checkpoints/{old.agent_id}"):
        return write(project, fresh(project, old)._replace(**changes), [old.ref], manifest)


def fresh(project: Project, checkpoint: Checkpoint) -> Checkpoint:
    """Return the checkpoint as it is stored now."""
    if found := _read(project, checkpoint.ref):
        return found[0]
    raise PawError(f"the checkpoint {checkpoint.id} has been deleted")


def manifest_of(project: Project, checkpoint: Checkpoint) -> Manifest:
    if not checkpoint.manifest:
        return Manifest()
    return Manifest(**json.loads(project.git("cat-file", "blob", checkpoint.manifest)))


def listed(project: Project, agent_id: str | None = None) -> list[Checkpoint]:
    """List the checkpoints of one agent or of all, newest first."""
    found = _read(project, f"{PREFIX}{agent_id}/" if agent_id else PREFIX)
    return sorted(found, key=lambda checkpoint: checkpoint.order, reverse=True)


def delete(project: Project, doomed: Sequence[Checkpoint]) -> None:
    """Delete the refs. What lies beside them is for the caller to delete."""
    if doomed:
        project.git(*NO_HOOKS, "update-ref", "--stdin", input="".join(f"delete {one.ref}\n" for one in doomed))


def _read(project: Project, pattern: str) -> list[Checkpoint]:
    found = []
    for line in project.git("for-each-ref", "--format=%(tree) %(contents:body)", pattern).split("\n"):
        tree, _, body = line.partition(" ")
        with suppress(ValueError, TypeError, AttributeError):  # a ref that someone else put there
            facts = {key: value for key, value in json.loads(body).items() if key in Checkpoint._fields}
            checkpoint = Checkpoint(**facts)
            found.append(checkpoint._replace(tree=tree, order=checkpoint.order or checkpoint.at))
    return found


def _holders(project: Project, objects: Sequence[tuple[str, str]]) -> list[str]:
    """Return a commit that keeps these trees and blobs, or none if there are none."""
    if not objects:
        return []
    modes = {"tree": "040000", "blob": "100644"}
    entries = "".join(f"{modes[kind]} {kind} {object_id}\t{object_id}\n" for kind, object_id in objects)
    return [trees.commit(project.git, project.git("mktree", input=entries), [], "Objects of a checkpoint")]
