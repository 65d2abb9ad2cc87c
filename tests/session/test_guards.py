import pytest

from paw.automation.pull_requests.news import signature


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


def test_a_hook_installer_in_one_pane_breaks_nobodys_hooks(world):
    world.git("init", "-q", "--bare", remote := world.base / "remote")
    world.program("commit-msg", '! grep -q rude "$1"').rename(world.repo / ".git/hooks/commit-msg")
    config = (world.repo / ".git/config").read_text()
    a, b = ({"cwd": tree, "env": world.launches(tree)[0]["env"]} for tree in world.start("a", "b"))
    installer = """
        hooks=$(git rev-parse --git-path hooks)
        for name in pre-commit commit-msg pre-push; do printf '#!/bin/sh\\necho from $0 >&2\\n' >"$hooks/$name"; done
        mkdir .husky; printf '#!/bin/sh\\necho from husky >&2\\n' >.husky/post-commit; chmod +x .husky/*
        git config core.hooksPath .husky
    """
    world.run("sh", "-ec", installer, **a)

    assert "only your own" in world.run("git", "push", remote, "a:main", code=1, **a).stderr
    said = world.run("git", "commit", "--allow-empty", "-m", "Fine", **a).stderr
    assert "installed/pre-commit" in said and "from husky" in said
    assert (world.repo / ".git/config").read_text() == config
    assert not world.run("git", "commit", "--allow-empty", "-m", "Fine", **b).stderr
    for place in (a, b, {}):
        world.git("commit", "--allow-empty", "-m", "rude", code=1, **place)
    for place in (a, b):
        world.git("switch", "-qC", f"stray-{place['cwd'].name}", **place)
        assert "belongs to" in world.run("git", "commit", "--allow-empty", "-m", "x", code=1, **place).stderr


def test_an_installer_in_on_create_leaves_the_shared_hooks_working(world):
    hooks = world.repo / ".git/hooks"
    world.program("pre-commit", "echo mine >&2").rename(hooks / "pre-commit")
    world.program(
        "install",
        f"""cp -p {hooks}/pre-commit {hooks}/pre-commit.old
        for name in pre-commit post-commit; do printf '#!/bin/sh\\nexec %s/tool\\n' "$PWD" >{hooks}/$name; done
        chmod +x {hooks}/post-commit; printf '#!/bin/sh\\necho tool >&2\\n' >tool; chmod +x tool
        mkdir .husky; git config core.hooksPath .husky""",
    )
    world.configure('[worktree.hooks]\non_create = "install"')
    before = sorted(hooks.iterdir()), (world.repo / ".git/config").read_text()
    [tree] = world.start("a")
    assert (sorted(hooks.iterdir()), (world.repo / ".git/config").read_text()) == before
    assert world.run("git", "commit", "--allow-empty", "-m", "x").stderr == "mine\n"
    pane = {"cwd": tree, "env": world.launches(tree)[0]["env"]}
    assert world.run("git", "commit", "--allow-empty", "-m", "x", **pane).stderr == "mine\ntool\n"


def test_a_plain_stash_that_goes_past_the_wrapper_is_refused(world):
    world.program("reference-transaction", 'cat >>"$HOME/refs"').rename(world.repo / ".git/hooks/reference-transaction")
    [tree] = world.start("a")
    env = world.launches(tree)[0]["env"]
    bare = {"cwd": tree, "env": env | {"PATH": world.env["PATH"]}}
    world.write({"README.md": "edited\n"}, tree)
    for words in ([], ["push"], ["save"], ["-u"], ["--", "README.md"]):
        refused = world.run("git", "stash", *words, code=None, **bare)
        assert refused.returncode and '"$GIT_PAW_GIT" stash' in refused.stderr
    assert (tree / "README.md").read_text() == "edited\n" and not world.git("stash", "list")

    world.git("stash", "store", "-m", "backup", made := world.git("stash", "create", **bare), **bare)
    assert f"{made} refs/stash" in (world.home / "refs").read_text()
    world.git("stash", "-m", "named", **bare)
    world.git("stash", "pop", **bare)
    world.git("stash", "drop", **bare)
    world.run(env["GIT_PAW_GIT"], "stash", **bare)
    assert (tree / "README.md").read_text() != "edited\n" and not world.git("stash", "list")


def test_nobody_elses_stash_is_popped_past_the_wrapper(world):
    world.program("post-index-change", 'touch "$HOME/indexed"').rename(world.repo / ".git/hooks/post-index-change")
    [tree] = world.start("a")
    bare = {"cwd": tree, "env": world.launches(tree)[0]["env"] | {"PATH": world.env["PATH"]}}
    world.write({"README.md": "the person's\n", "draft": "x\n"})
    world.git("stash", "-u")
    world.git("config", "alias.unstash", "stash pop")
    for command in ("stash pop", "-C . stash apply -q 0", "stash pop --index stash@{0}", "unstash", "stash clear"):
        refused = world.run("git", *command.split(), code=None, **bare)
        assert refused.returncode and '"$GIT_PAW_GIT" stash' in refused.stderr
        assert not world.git("status", "--porcelain", cwd=tree)
        assert len(world.git("stash", "list").splitlines()) == 1

    (world.home / "indexed").unlink()
    world.write({"README.md": "its own\n"}, tree)
    world.git("commit", "-am", "Mend git stash pop", **bare)
    assert (world.home / "indexed").exists()


@pytest.mark.parametrize("tracked", [True, False])
def test_only_the_person_switches_the_guards_off_with_the_broker(world, tracked):
    save = world.commit if tracked else world.write
    save({".git-paw/config.toml": "[broker]\nenabled = false"})
    world.git("init", "-q", "--bare", remote := world.base / "remote")
    [tree] = world.start("a")
    pane = {"cwd": tree, "env": world.launches(tree)[0]["env"]}
    world.git("push", remote, "a:main", code=int(tracked), **pane)
    world.git("switch", "-qc", "stray", **pane)
    world.git("commit", "--allow-empty", "-m", "Astray", code=int(tracked), **pane)


@pytest.mark.slow
def test_gh_marks_the_comments_of_an_agent_and_nothing_else(world):
    world.program("gh", 'printf "%s\\0" "$@"')
    [tree] = world.start("a")
    pane = {"cwd": tree, "env": world.launches(tree)[0]["env"], "input": "it's *\n"}
    world.write({"reply.md": "it's *\n"}, tree)
    marked = f"it's *\n\n{signature('agent-a')}"

    def passed_on(*words):
        return world.run("sh", "-c", 'gh "$@"', "sh", *words, **pane).stdout.split("\0")[:-1]

    for words in (["-b", "it's *"], ["-bit's *"]):
        assert passed_on("pr", "comment", "7", *words) == ["pr", "comment", "7", "-b", marked]
    for words in (["--body=it's *"], ["-F", "-"], ["--body-file", "reply.md"]):
        assert passed_on("pr", "comment", "7", *words) == ["pr", "comment", "7", "--body", marked]
    replies = ["api", "repos/o/r/pulls/7/comments/1/replies", "-F", "line=3"]
    assert passed_on(*replies, "-f", "body=it's *") == [*replies, "-f", f"body={marked}"]
    assert passed_on(*replies, "-F", "body=@reply.md") == [*replies, "--raw-field", f"body={marked}"]
    for words in (["pr", "create", "--body=x"], ["pr", "review", "--approve"], ["pr", "comment", "--body"]):
        assert passed_on(*words) == words
