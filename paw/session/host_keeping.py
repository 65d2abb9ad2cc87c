"""On a host: keeps the work that agents leave in the clone outside their own branches and worktrees.

The hub is sent none of that. So it gets a ref before the hub's version takes its place, and it keeps `host remove`
from deleting the clone.
"""

from collections.abc import Collection
from pathlib import Path

from paw.branches import reflogs
from paw.checkpoints import retention
from paw.state.project import Project
from paw.system import trees
from paw.system.git import INERT, NO_HOOKS
from paw.system.text import counted
from paw.worktree import snapshot, worktrees

DISPLACED = "refs/paw/displaced"
FOLLOWS_HUB = "git-paw: as on the hub"  # in the reflog of a base
_RULES = ".caws"  # the hub writes these over the main checkout's


def before_moving(project: Project, ref: str) -> None:
    """Keep the commit at which a ref stands, unless it was the hub that put it there."""
    commit = project.git.commit_of(ref)
    if commit and not _is_the_hubs(project, ref):
        _keep(project, commit)


def before_checkout(project: Project) -> None:
    """Keep what has been committed or edited in the main checkout."""
    if not project.git.commit_of("HEAD"):
        return
    before_moving(project, "HEAD")
    if _edited(project):
        seen = snapshot.take(project.root)
        _keep(project, trees.commit(project.git, seen.tree, [seen.head], "Edits in the main checkout"))


def tips(project: Project) -> dict[str, str]:
    """Return the commits at which agents' work ends, by the name of their ref."""
    refs = project.git.refs("refs/heads", "refs/tags", "refs/stash", DISPLACED)
    found = {ref: project.git.commit_of(ref) for ref in [*refs, "HEAD"] if not _is_the_hubs(project, ref)}
    return {ref: commit for ref, commit in found.items() if commit}


def only_here(project: Project, on_hub: Collection[str]) -> list[str]:
    """Name what a clone without agents has the only copy of. `on_hub` are those of its tips that the hub has."""
    found = [ref.removeprefix("refs/heads/") for ref, commit in tips(project).items() if commit not in on_hub]
    found += [f"{one.what} of {one.checkpoint.branch}" for one in retention.only_copies(project)]
    found += [f"the worktree {tree.path}" for tree in project.git.worktrees() if tree.path != project.root]
    found += [f"the folder {folder}" for folder in orphans(project)]
    edited = _edited(project)
    if edited:
        found.append(counted(len(edited), "uncommitted change"))
    return list(dict.fromkeys(found))


def orphans(project: Project) -> list[Path]:
    """List the checkouts beside the clone that are not its worktrees, such as those of a clone that was deleted."""
    folders = [mark.parent for mark in project.root.parent.glob("*/.git")]
    return [folder for folder in folders if folder != project.root and not worktrees.admin_folder(project, folder)]


def _is_the_hubs(project: Project, ref: str) -> bool:
    """Say whether a ref was last moved for the hub: as a base, or by a checkout."""
    moves = reflogs.read(project.git, ref)
    return bool(moves) and moves[0].reason.startswith((FOLLOWS_HUB, "checkout:"))


def _edited(project: Project) -> list[str]:
    """List what differs in the main checkout, but for what the hub has written there."""
    written = [f":(exclude,literal){name}" for name in (_RULES, *(project.config.worktree.env.copy or ()))]
    return project.git.names(*INERT, "status", "--porcelain", "-z", "--no-renames", "--", ".", *written)


def _keep(project: Project, commit: str) -> None:
    project.git(*NO_HOOKS, "update-ref", f"{DISPLACED}/{commit[:12]}", commit)
