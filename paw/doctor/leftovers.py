"""Checks for what sessions have left behind, and for the room that it takes."""

import shlex
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from paw.checkpoints import checkpoints, retention, saved
from paw.config.load import REPO_CONFIG
from paw.doctor.check import Check
from paw.panes import live
from paw.session import initialise, origins
from paw.state.project import Project
from paw.system.run import run
from paw.system.text import byte_size
from paw.worktree import naming, worktrees

TRASH_SECONDS = 60  # younger trash is probably being deleted right now


def ignoring(project: Project) -> Iterator[Check]:
    """Check that git ignores git-paw's run-time files."""
    paths = initialise.IGNORED if (project.root / REPO_CONFIG).exists() else ()
    asked = "".join(f"{path}\0" for path in paths)
    result = project.git.run("check-ignore", "--no-index", "-z", "--stdin", input=asked)
    ignored = result.out.split("\0")
    exposed = [path for path in paths if path not in ignored]
    if exposed:
        yield Check(".gitignore", "warn", f"git does not ignore {', '.join(exposed)}", "Run `git paw init`.")
    else:
        yield Check(".gitignore", "ok", "no run-time file can be committed by mistake")


def session(project: Project) -> Iterator[Check]:
    """Check that the session still has its tmux session, and each agent its worktree."""
    if not project.session:
        yield Check("session state", "ok", "no session")
        return
    here = live.look(project)
    if here.status == "stale":
        remedy = "`git paw start` recovers it with all its work; `git paw purge --stale` ends it."
        yield Check("session state", "warn", f"'{here.session.name}' has lost its tmux session", remedy)
    else:
        yield Check("session state", "ok", f"'{here.session.name}' is {here.status}")
    for view in here.views:
        agent = view.agent
        if agent.phase == "removing":
            yield Check(
                agent.branch,
                "warn",
                "its removal has not finished",
                "`git paw start` or `git paw purge` finishes it.",
            )
        elif view.state == "missing":
            remedy = (
                f"`git paw restart {agent.argument}` makes it again; `git paw remove {agent.argument}` drops the agent."
            )
            yield Check(agent.branch, "warn", f"its worktree {agent.place} is gone", remedy)


def registrations(project: Project) -> Iterator[Check]:
    """Find the worktrees that git lists and whose folder is gone."""
    gone = []
    for tree in project.git.worktrees():
        if not tree.path.exists() and not tree.locked:
            gone.append(str(tree.path))
    if gone:
        detail = f"registered, but gone: {', '.join(gone)}"
        yield Check("worktree registrations", "warn", detail, "Run `git worktree prune`.")
    else:
        yield Check("worktree registrations", "ok", "each has its folder")


def leftovers(project: Project) -> Iterator[Check]:
    """Find worktrees without an agent, and trash that was never deleted."""
    for path in _orphans(project):
        remedy = "`git paw add BRANCH` puts an agent back in it; `git worktree remove` deletes it if it is clean."
        yield Check("orphaned worktree", "warn", f"{path} belongs to no agent", remedy)
    cutoff = time.time() - TRASH_SECONDS
    trash = [path for path in worktrees.trash(project) if path.lstat().st_ctime < cutoff]
    if trash:
        remedy = f"Nothing in them is needed. Delete them with: rm -rf {shlex.join(map(str, trash))}"
        yield Check("trash", "warn", "removed worktrees were never deleted", remedy)


def disk(project: Project) -> Iterator[Check]:
    """Show how much room each kind of file takes, and the work that exists nowhere else."""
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
        mebibytes = _kibibytes_used(paths) / 1024
        if mebibytes < 1024:
            yield Check(name, "ok", f"{mebibytes:.1f} MiB")
        else:
            yield Check(name, "ok", f"{mebibytes / 1024:.1f} GiB")
    for kept in retention.only_copies(project):
        yield _only_copy(project, kept)


def _kibibytes_used(paths: Iterable[Path]) -> int:
    present = [path for path in paths if path.exists()]
    if not present:
        return 0
    result = run(["du", "-sk", "--", *present], check=False, timeout=600)
    total = 0
    for line in result.out.split("\n"):
        size, _, _ = line.partition("\t")
        if size.isdecimal():
            total += int(size)
    return total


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
    """List the worktrees that have no agent, and are where git-paw once made one for their branch."""
    in_use = {agent.worktree for agent in project.agents.all()}
    known_branches = origins.bases(project)
    found = []
    for tree in project.git.worktrees():
        if not tree.branch or tree.path in in_use or not tree.path.exists():
            continue
        in_own_folder = tree.path.parent == project.root / ".git-paw/worktrees"
        in_usual_place = tree.branch in known_branches and tree.path in naming.worktree_paths(project, tree.branch)
        if in_own_folder or in_usual_place:
            found.append(tree.path)
    return found
