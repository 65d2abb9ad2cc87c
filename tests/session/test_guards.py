import pytest


def test_the_guards_hold_in_an_agents_worktree_and_nowhere_else(world):
    world.git("init", "-q", "--bare", remote := world.base / "remote")
    world.git("remote", "add", "origin", remote)
    spy = world.repo / ".git/hooks/pre-push"
    spy.write_text("#!/usr/bin/env perl\nopen my $log, '>>', qq($ENV{HOME}/pushed); print $log <STDIN>;\n")
    spy.chmod(0o755)
    config = (world.repo / ".git/config").read_text()
    [tree] = world.start("feat/a")
    pane = {"cwd": tree, "env": world.launches(tree)[0]["env"]}

    def refusal(*args):
        return world.run("git", *args, code=1, **pane).stderr

    world.git("commit", "--allow-empty", "-qm", "Mine", **pane)
    world.git("push", "-q", "origin", "feat/a", **pane)
    assert "refs/heads/feat/a" in (world.home / "pushed").read_text()
    assert "only your own branch" in refusal("push", "origin", "HEAD:main")
    assert "may not delete" in refusal("push", "origin", ":feat/a")
    world.git("commit", "--amend", "--allow-empty", "-qm", "Rewritten", **pane)
    assert "force-push" in refusal("push", "-f", "origin", "feat/a")
    world.git("switch", "-qc", "stray", **pane)
    assert "belongs to feat/a" in refusal("commit", "--allow-empty", "-m", "Astray")
    world.git("commit", "--allow-empty", "-qm", "In the main checkout", env=pane["env"])
    world.git("push", "-q", "origin", "main", env=pane["env"])
    assert (world.repo / ".git/config").read_text() == config

    world.paw("purge", "--force")
    [tree] = world.start("feat/b", args=["--supervisor"])
    pane = {"cwd": tree, "env": world.launches(tree)[0]["env"]}
    assert "supervised" in refusal("push", "origin", "feat/b")


@pytest.mark.parametrize("tracked", [True, False])
def test_the_users_hooks_path_still_applies(world, tracked):
    (world.repo / "hooks").mkdir()
    world.program("pre-commit", "echo no from $(git config core.hooksPath); exit 1").rename(
        world.repo / "hooks/pre-commit"
    )
    world.write({} if tracked else {"hooks/.gitignore": "*"})
    world.git("add", "-A")
    world.git("commit", "--allow-empty", "-qm", "Add hooks")
    world.git("config", "core.hooksPath", "hooks")
    [tree] = world.start("a")
    for place in ({}, {"cwd": tree}, {"cwd": tree, "env": world.launches(tree)[0]["env"]}):
        assert "no from hooks" in world.run("git", "commit", "--allow-empty", "-m", "x", code=1, **place).stderr
