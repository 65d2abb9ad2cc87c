import pytest

from paw.worktree import copies


def test_a_copy_stays_out_of_git_on_a_base_that_does_not_ignore_it(world):
    world.configure("", broker=False)
    world.commit({".gitignore": "!wanted.key\n"})
    world.git("branch", "release")
    world.commit({".gitignore": ".env\n*.key\n", ".worktreeinclude": "\ufeff.env\r\n*.key\r\n"})
    world.write({".env": "SECRET", "odd [1] *.key": "SECRET", "wanted.key": "SECRET"})
    exclude = (world.repo / ".git/info/exclude").read_text()
    assert "wanted.key was not copied" in world.paw("start", "--branches", "a", "--base", "release").stderr
    tree = world.base / "shop-a"
    assert (tree / ".env").exists() and (tree / "odd [1] *.key").exists()
    assert world.git("status", "--porcelain", cwd=tree) == ""

    world.write({"work": "1"}, tree)
    world.paw("purge", "--force")
    assert "SECRET" not in world.git("log", "--all", "-p")
    assert (world.repo / ".git/info/exclude").read_text() == exclude
    world.paw("undo", "a")
    world.git("add", "-A", cwd=tree)
    assert (tree / ".env").exists() and "SECRET" not in world.git("diff", "--cached", cwd=tree)


@pytest.mark.parametrize(
    ("patterns", "expected"),
    [
        (".env", [".env", "deploy/.env"]),
        ("node_modules/pkg/.env", ["node_modules/pkg/.env"]),
        ("tools/", ["tools/settings.json", "tools/trees/notes"]),
    ],
)
def test_what_worktreeinclude_brings(world, project, patterns, expected):
    world.commit({".gitignore": ".env\ndeploy/\nnode_modules/\ntools/\n", ".worktreeinclude": patterns})
    names = ".env deploy/.env deploy/x node_modules/pkg/.env node_modules/pkg/x tools/settings.json tools/trees/notes"
    world.write(dict.fromkeys(names.split(), "x"))
    world.git("worktree", "add", "-q", "tools/trees/mine")
    assert copies.sources(project, [], project.common / "hooks", []) == expected


def test_only_the_persons_own_link_may_lead_a_copy_out_of_the_repository(world, project):
    world.write({"keys/id": "SECRET"}, world.home)
    for name, target in {"cloned": "keys/id", "folder": "keys", "mine": "keys/id"}.items():
        (world.repo / name).symlink_to(world.home / target)
    world.git("add", "cloned", "folder")
    notes = []
    asked = ["cloned", "folder/id", "mine", ".git/config", "."]
    assert copies.sources(project, asked, project.common / "hooks", notes) == ["mine"]
    assert len(notes) == 4
