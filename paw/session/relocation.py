"""Takes a session along with its renamed repository. Its processes all hold the old paths, so they are ended."""

import os
from pathlib import Path

from paw.checkpoints import git_state
from paw.link import calls, records
from paw.panes import live
from paw.session import machine, stopping
from paw.state.location import Place
from paw.state.project import Project, Relocated
from paw.worktree import worktrees


def follow(moved: Relocated, take_over: bool = False) -> Project:
    """Point the session and git at the new paths. It may be repeated after a crash.

    A container that mounts the repository elsewhere sees a move too. Only `take_over` ends another machine's session.
    """
    project = moved.project
    with project.lock():
        if not take_over:
            machine.require_ours(project)
        agents = project.agents.all()
        for agent in agents:
            if not agent.host:
                path = _new_path(project, moved.old, agent.worktree)
                project.agents.update(agent.id, path=str(path))
        # No link can start until the move is recorded. Nothing on a host holds the old paths, so it is left alone.
        here = live.look(project)
        stopping.end_session(project, here._replace(views=[view for view in here.views if not view.agent.host]))
        for host in records.links(project).items():
            calls.end_link(project, host)
        _repair_worktrees(project, moved.old)
        project.register()
    return Project.find()


def _repair_worktrees(project: Project, old: Place) -> None:
    """Link the worktrees, and the submodules in them, to the repository again."""
    checkouts = [_new_path(project, old, old.root)]
    checkouts += [agent.worktree for agent in project.agents.all()]
    checkouts += project.folder.glob("scratch/*")
    linked = [path for path in checkouts if (path / ".git").is_file()]
    project.git.run("worktree", "repair", *linked)
    for path in linked:
        admin = worktrees.admin_folder(project, path)
        if admin:
            git_state.relink_submodules(admin, path)


def _new_path(project: Project, old: Place, path: Path) -> Path:
    """Find a worktree. It stayed where it was, or came along with the checkout or with the git directory."""
    with_git = (project.common / os.path.relpath(path, old.common)).resolve()
    if path.is_relative_to(old.root):  # even one that has yet to be made
        if old.common == project.common:
            return project.root / path.relative_to(old.root)
        return with_git
    if (with_git / ".git").exists() and not (path / ".git").exists():
        return with_git
    return path
