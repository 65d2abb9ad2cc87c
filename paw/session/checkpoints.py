"""Saves an agent's work under refs/paw/ before anything removes or rewrites it.

A checkpoint is a commit whose message describes it, so it outlives the session and the database.
Ignored files, and whatever a commit cannot hold, are kept beside the database.
"""

import json
import os
import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from paw.errors import PawError
from paw.session import equipment, snapshot, worktree
from paw.session.snapshot import Snapshot
from paw.state.model import Agent
from paw.state.project import Project
from paw.system.git import NO_HOOKS, Git, git_dir

PREFIX = "refs/paw/checkpoints/"
KEEP_SECONDS = 14 * 24 * 3600
TURN = "turn"  # the reason of a routine checkpoint, which destroys nothing
MAX_TURNS = 100  # of those, for each agent
_DEPTHS = (".git", "*/.git", "*/*/.git")  # where a repository is looked for in an ignored folder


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
    tip: str | None  # of the branch, where HEAD was elsewhere
    staged: str | None
    files: int  # how many differed from HEAD
    cli: str = ""
    name: str | None = None
    autostashes: Sequence[str] = ()

    @property
    def ref(self) -> str:
        return f"{PREFIX}{self.agent_id}/{self.id}"


def save(project: Project, agent: Agent, reason: str, seen: Snapshot | None = None) -> Checkpoint | None:
    """None if there is neither a worktree nor a branch. `seen` spares a second look at the worktree."""
    git = project.git
    if not seen and worktree.admin_folder(project, agent.worktree):
        seen = snapshot.of(project, agent)
    tip = seen.head if seen and seen.branch == agent.branch else git.tip(agent.branch)
    if not seen:
        if not tip:
            return None
        seen = Snapshot(tip, agent.branch, f"{tip}^{{tree}}", None, (), (), (), ())
    staged = seen.staged and snapshot.commit(git, seen.staged, [seen.head], "Staged changes")
    made = Checkpoint(
        *(os.urandom(4).hex(), seen.tree, time.time(), reason, agent.id, agent.branch, agent.path, agent.base),
        *(seen.head, tip, staged, len(seen.changed), agent.cli, agent.name, autostashes(agent)),
    )
    if reason != TURN:
        for name in local_files(agent, seen):
            if snapshot.size(agent.worktree / name) <= snapshot.MAX_FILE_BYTES:
                target = folder(project, made) / "ignored" / name
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(agent.worktree / name, target, follow_symlinks=False)
    message = f"git-paw checkpoint of {agent.branch} ({reason})\n\n{json.dumps(made._asdict())}\n"
    commit = snapshot.commit(
        git, seen.tree, [ref for ref in (seen.head, tip, staged, *made.autostashes) if ref], message
    )
    git(*NO_HOOKS, "update-ref", made.ref, commit)
    return made


def autostashes(agent: Agent) -> list[str]:
    """Edits that an unfinished rebase or merge has put away, and that no ref holds."""
    if not (agent.worktree / ".git").exists():
        return []
    names = ("rebase-merge/autostash", "rebase-apply/autostash", "MERGE_AUTOSTASH")
    return [path.read_text().strip() for name in names if (path := git_dir(agent.worktree) / name).is_file()]


def local_files(agent: Agent, seen: Snapshot) -> list[str]:
    """Ignored files such as .env, less git-paw's own."""
    ours = {f".git-paw/{name}" for name in equipment.RUNTIME}
    kept = ((name, agent.worktree / name) for name in seen.ignored if name not in ours)
    return [name for name, path in kept if path.is_symlink() or path.is_file()]


def unholdable(project: Project, agent: Agent, seen: Snapshot) -> list[str]:
    """What would be lost with the worktree, checkpoint or not."""
    huge = [name for name in seen.ignored if snapshot.size(agent.worktree / name) > snapshot.MAX_FILE_BYTES]
    links = (link for name in seen.ignored_folders for depth in _DEPTHS for link in (agent.worktree / name).glob(depth))
    buried = [str(link.parent.relative_to(agent.worktree)) for link in links if link.parent.resolve() == link.parent]
    buried = [name for name in buried if not any(name.startswith(f"{other}/") for other in buried)]
    busy = [
        name
        for name in (*seen.submodules, *buried)
        if project.config.sandbox.enabled or _has_work(agent.worktree / name)
    ]
    return [*seen.unheld, *huge, *busy]


def move_aside(
    project: Project, agent: Agent, checkpoint: Checkpoint, names: Sequence[str], leaving: bool = False
) -> Path:
    """These are never expired: `undo` moves them back, or the person deletes them."""
    aside = folder(project, checkpoint) / "aside"
    for name in names:
        (aside / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(agent.worktree / name, aside / name)
    admin = worktree.admin_folder(project, agent.worktree)
    if leaving and admin and (admin / "modules").is_dir():  # where submodules keep their commits
        shutil.move(admin / "modules", aside.with_name("modules"))
    if names:
        aside.with_name("aside.json").write_text(json.dumps(list(names)))
    return aside


def folder(project: Project, checkpoint: Checkpoint) -> Path:
    return project.folder / "saved" / checkpoint.id


def listed(project: Project, agent_id: str | None = None) -> list[Checkpoint]:
    """Newest first."""
    where = PREFIX + (f"{agent_id}/" if agent_id else "")
    found = []
    for line in project.git("for-each-ref", "--format=%(tree) %(contents:body)", where).split("\n"):
        tree, _, body = line.partition(" ")
        with suppress(ValueError, TypeError, AttributeError):  # a ref that someone else put there
            facts = {key: value for key, value in json.loads(body).items() if key in Checkpoint._fields}
            found.append(Checkpoint(**facts)._replace(tree=tree))
    return sorted(found, key=lambda checkpoint: checkpoint.at, reverse=True)


def expire(project: Project, now: float | None = None) -> None:
    turns: dict[str, int] = {}
    expired = []
    for checkpoint in listed(project):
        routine = checkpoint.reason == TURN
        turns[checkpoint.agent_id] = count = turns.get(checkpoint.agent_id, 0) + routine
        if (now or time.time()) - checkpoint.at > KEEP_SECONDS or (routine and count > MAX_TURNS):
            expired.append(checkpoint)
    if expired:
        project.git(*NO_HOOKS, "update-ref", "--stdin", input="".join(f"delete {old.ref}\n" for old in expired))
    for checkpoint in expired:
        shutil.rmtree(folder(project, checkpoint) / "ignored", ignore_errors=True)
        with suppress(OSError):
            folder(project, checkpoint).rmdir()


def _has_work(submodule: Path) -> bool:
    """Edits, local files, or commits that no remote has, here or further down. A failed check counts."""
    if not (submodule / ".git").exists():
        return True
    git = Git(submodule)
    edits = ("status", "--porcelain", "--ignored=matching")
    commits = ("rev-list", "-1", "HEAD", "--branches", "--glob=refs/stash*", "--not", "--remotes")
    try:
        below = (git("submodule", "foreach", "--quiet", "--recursive", "git", *check) for check in (edits, commits))
        return bool(git(*edits) or git(*commits) or any(below))
    except PawError:
        return True
