"""Worktrees that git-paw registers itself are the same to git as those that git registered."""

import pytest

from paw.system.git import Git
from paw.worktree import worktrees
from paw.worktree.registrar import Registrar

SETTINGS = {
    "plain": [],
    "sparse": [["sparse-checkout", "set", "kept"]],
    "shared": [["config", "core.sharedRepository", "0660"]],
    "relative": [["config", "worktree.useRelativePaths", "true"]],
}


def described(world, path):
    admin = worktrees.git_dir(path)
    files = {file.name: file.stat().st_mode for file in admin.iterdir() if file.name not in ("logs", "refs")}
    checked_out = sorted(file.name for file in path.iterdir())
    is_absolute = (path / ".git").read_text().startswith("gitdir: /")
    return files, checked_out, is_absolute, world.git("status", "--porcelain", cwd=path)


@pytest.mark.parametrize("name", SETTINGS)
def test_each_is_as_git_would_have_made_it(world, project, monkeypatch, name):
    world.commit({"kept/a": "a\n", "other/b": "b\n"})
    for command in SETTINGS[name]:
        world.git(*command)
    branches = ["first", "second", "third"]
    for branch in branches:
        world.git("branch", branch)
    added_by_git = []
    run = Git.run

    def noting(self, *args, **options):
        if args[:2] == ("worktree", "add"):
            added_by_git.append(args[-1])
        return run(self, *args, **options)

    monkeypatch.setattr(Git, "run", noting)
    registrar = Registrar(project, ["first", "second"])
    paths = [world.base / f"tree-{branch}" for branch in branches]
    for path, branch in zip(paths, branches, strict=True):
        worktrees.create(project, path, branch, registrar=registrar)

    assert described(world, paths[1]) == described(world, paths[2])
    assert {tree.branch: tree.path for tree in project.git.worktrees()}["second"] == paths[1]
    if name == "plain" and not (project.common / "reftable").exists():
        assert added_by_git == ["first", "third"]
    commit = world.commit({"kept/new": "new\n"}, paths[1])
    assert world.git("log", "-g", "-1", "--format=%H", "HEAD", cwd=paths[1]) == commit
    world.git("worktree", "remove", paths[1])
    world.git("fsck")
