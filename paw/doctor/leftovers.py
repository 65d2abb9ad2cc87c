"""Checks for what sessions have left behind, and for the room that it takes."""

import shlex
import time
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from paw.checkpoints import checkpoints, retention, saved
from paw.config.load import REPO_CONFIG
from paw.doctor.check import Check
from paw.panes import live
from paw.session import initialise, plan
from paw.state.project import Project
from paw.system.run import run
from paw.system.text import byte_size
from paw.worktree import naming, worktrees

TRASH_SECONDS = 60  # younger trash is probably being deleted right now


def ignoring(project: Project) -> Iterator[Check]:
    paths = initialise.IGNORED if (project.root / REPO_CONFIG).exists() else ()
    asked = "".join(f"{path}\0" for path in paths)
    ignored = project.git.run("check-ignore", "--no-index", "-z", "--stdin", input=asked).out.split("\0")
    if exposed := [path for path in paths if path not in ignored]:
        yield Check(".gitignore", "warn", f"git does not ignore {', '.join(exposed)}", "Run `git paw init`.")
    else:
        yield Check(".gitignore", "ok", "no run-time file can be committed by mistake")


def session(project: Project) -> Iterator[Check]:
    if not project.session:
        yield Check("session state", "ok", "no session")
        return
    here = live.look(project)
    if here.status == "stale":
        remedy = "`git paw start` recovers it with all its work; `git paw purge --stale` ends it."
        yield Check("session state", "warn", f"'{here.session.name}' has lost its tmux session", remedy)
    else:
        yield Check("session state", "ok", f"'{here.session.name}' is {here.status}")
    for agent, state, *_ in here.views:
        if agent.phase == "removing":
            yield Check(
                agent.branch, "warn", "its removal has not finished", "`git paw start` or `git paw purge` finishes it."
            )
        elif state == "missing":
            remedy = (
                f"`git paw restart {agent.argument}` makes it again; `git paw remove {agent.argument}` drops the agent."
            )
            yield Check(agent.branch, "warn", f"its worktree {agent.path} is gone", remedy)


def registrations(project: Project) -> Iterator[Check]:
    if gone := [tree.path for tree in project.git.worktrees() if not tree.path.exists() and not tree.locked]:
        detail = f"registered, but gone: {', '.join(map(str, gone))}"
        yield Check("worktree registrations", "warn", detail, "Run `git worktree prune`.")
    else:
        yield Check("worktree registrations", "ok", "each has its folder")


def leftovers(project: Project) -> Iterator[Check]:
    for path in _orphans(project):
        remedy = "`git paw add BRANCH` puts an agent back in it; `git worktree remove` deletes it if it is clean."
        yield Check("orphaned worktree", "warn", f"{path} belongs to no agent", remedy)
    if trash := [path for path in worktrees.trash(project) if path.lstat().st_ctime < time.time() - TRASH_SECONDS]:
        remedy = f"Nothing in them is needed. Delete them with: rm -rf {shlex.join(map(str, trash))}"
        yield Check("trash", "warn", "removed worktrees were never deleted", remedy)


def disk(project: Project) -> Iterator[Check]:
    places: dict[str, Iterable[Path]] = {
        "agents' worktrees": (agent.worktree for agent in project.agents.all()),
        "orphaned worktrees": _orphans(project),
        "scratch worktrees": [(project.folder / "scratch").resolve()],
        "files kept beside checkpoints": [saved.home(project), project.folder / "saved"],
        "trash": worktrees.trash(project),
        "logs": [project.folder / "logs", project.root / ".git-paw/logs"],
        "database": project.folder.glob("state.db*"),
    }
    for name, paths in places.items():
        present = [path for path in paths if path.exists()]
        lines = run(["du", "-sk", "--", *present], check=False, timeout=600).out.split("\n") if present else []
        size = sum(int(count) for line in lines if (count := line.partition("\t")[0]).isdecimal()) / 1024
        yield Check(name, "ok", f"{size:.1f} MiB" if size < 1024 else f"{size / 1024:.1f} GiB")
    yield from map(partial(_only_copy, project), retention.only_copies(project))


def _only_copy(project: Project, kept: retention.OnlyCopy) -> Check:
    checkpoint = kept.checkpoint
    lines = [kept.what]
    if kept.bytes:
        lines.append(f"{byte_size(kept.bytes)} in {saved.folder(project, checkpoint)}")
    if checkpoint.agent_id != checkpoints.CHECKOUT:
        lines.append(f"bring it back: git paw undo {shlex.quote(checkpoint.branch)} --to {checkpoint.id}")
    lines.append(f"delete it: git paw forget {checkpoint.id}")
    return Check(f"kept from {checkpoint.branch}", "ok", "\n".join(lines))


def _orphans(project: Project) -> list[Path]:
    """Worktrees that are where git-paw once made one for their branch."""
    staffed, made = {agent.worktree for agent in project.agents.all()}, plan.bases(project)
    return [
        tree.path
        for tree in project.git.worktrees()
        if tree.branch and tree.path not in staffed and tree.path.exists()
        if (tree.branch in made and tree.path in naming.worktree_paths(project, tree.branch))
        or tree.path.parent == project.root / ".git-paw/worktrees"
    ]
