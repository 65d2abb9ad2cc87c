"""Takes a session along with its renamed repository. Its processes all hold the old paths, so they are ended."""

import os
from pathlib import Path

from paw.checkpoints import git_state
from paw.panes import live
from paw.session import stopping
from paw.state.location import Place
from paw.state.project import Project, Relocated
from paw.worktree import worktrees


def follow(moved: Relocated) -> Project:
    """It may be repeated after a crash."""
    project, old = moved.project, moved.old
    with project.lock():
        for agent in project.agents.all():
            project.agents.update(agent.id, path=str(_whereto(project, old, agent.worktree)))
        stopping.end_session(project, live.look(project))
        trees = [_whereto(project, old, old.root), *(agent.worktree for agent in project.agents.all())]
        trees = [tree for tree in (*trees, *project.folder.glob("scratch/*")) if (tree / ".git").is_file()]
        project.git.run("worktree", "repair", *trees)
        for admin in filter(None, (worktrees.admin_folder(project, tree) for tree in trees)):
            git_state.relink_submodules(admin)
        project.register()
    return Project.find()


def _whereto(project: Project, old: Place, path: Path) -> Path:
    """A worktree stayed where it was, or came along with the checkout or with the git directory."""
    with_git = (project.common / os.path.relpath(path, old.common)).resolve()
    if path.is_relative_to(old.root):  # even one that has yet to be made
        return project.root / path.relative_to(old.root) if old.common == project.common else with_git
    return with_git if (with_git / ".git").exists() and not (path / ".git").exists() else path
