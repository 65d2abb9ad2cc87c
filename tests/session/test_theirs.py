"""The person's worktrees, windows and branches stay theirs, and so does another machine's session."""

import stat

import pytest

from paw.session import machine, removal
from paw.state import tables
from paw.state.model import Agent, Session
from tests.world import alive, wait_for


@pytest.fixture(autouse=True)
def bare_panes(world):
    world.configure("", broker=False)


def test_a_worktree_that_the_person_made_is_neither_rebased_nor_removed(world):
    tree = world.base / "shop-mine"
    world.git("worktree", "add", "-qb", "mine", tree)
    tip = world.commit({"work": "1"}, tree)
    world.commit({"m": "1"})
    world.write({"wip": "1"}, tree)
    world.start("mine")
    assert "git-paw did not make it" in world.paw("purge", "--force").stdout
    assert world.git("rev-parse", "HEAD", cwd=tree) == tip
    assert world.git("status", "--porcelain", "--ignored", cwd=tree) == "?? wip"


def test_a_restored_worktree_is_git_paws_again(world):
    [tree] = world.start("a")
    world.paw("remove", "a")
    world.paw("undo", "a")
    world.paw("add", "a")
    world.paw("remove", "a")
    assert not tree.exists()


def test_a_worktree_inside_an_agents_keeps_both_in_place(world):
    [tree] = world.start("a")
    world.git("worktree", "add", "-qb", "inner", tree / "trees/inner")
    assert "is inside it" in world.paw("purge", "--force").stdout
    assert world.git("branch", "--show-current", cwd=tree / "trees/inner") == "inner"


@pytest.mark.parametrize("command", [["stop"], ["purge", "--force"], ["remove", "a"]])
def test_the_persons_panes_outlive_the_session_which_then_comes_back_beside_them(world, command):
    [tree] = world.start("a")
    cli = world.launches(tree)[0]["pid"]
    asked = ("-d", "-P", "-F", "#{pane_pid}", "-t", "=paw-shop:", "sleep 300")
    theirs = [int(world.tmux(verb, *asked)) for verb in ("new-window", "split-window")]
    world.paw(*command)
    wait_for(lambda: not alive(cli))
    world.paw("add", "b")
    assert all(map(alive, theirs))
    assert world.tmux("list-sessions", "-F", "#{session_name}") == "paw-shop"
    assert world.agents()["b"]["pane_id"]


@pytest.mark.parametrize("names", ["Main", "MAIN/x", "Team/b", "é,e\u0301", "x/a,X/b"])
def test_names_that_collide_ignoring_case_are_refused(world, names):
    world.git("branch", "team/a")
    assert "ignores letter case" in world.paw("start", "--branches", names, code=1).stderr
    assert world.git("branch", "--format=%(refname:short)").split() == ["main", "team/a"]


def test_a_roll_back_deletes_no_branch_that_it_did_not_make(world, project):
    start = world.git("rev-parse", "HEAD")
    agent = Agent("agent-a", "a", str(world.base / "shop-a"), "dummy", "main", start, "creating", created_branch=True)
    project.open_session(Session("paw-shop", "stopped", 0, "secret", broker=False))
    project.agents.put(agent.id, agent)
    world.git("branch", "a")  # between the plan and the launch
    removal.roll_back(project, [agent])
    assert world.git("rev-parse", "a") == start


def test_another_machines_session_is_left_alone_until_it_is_taken_over(world, project):
    [tree] = world.start("a")
    world.launches(tree)
    world.tmux("kill-server")
    project.table(tables.MACHINE, machine.Machine).put("", machine.Machine("desktop", "other"))
    for command in (["start"], ["add", "b"], ["restart", "a"], ["stop"], ["remove", "a"], ["purge", "--force"]):
        assert "started on desktop" in world.paw(*command, code=1).stderr
    assert "No stale" in world.paw("purge", "--stale").stdout
    assert len(world.events(tree, "launch")) == 1
    world.paw("stop", "--force")
    world.paw("start")
    world.launches(tree, 2)


def test_another_machine_that_sees_the_repository_elsewhere_does_not_move_the_session(world, project):
    [tree] = world.start("a")
    project.table(tables.MACHINE, machine.Machine).put("", machine.Machine("desktop", "other"))
    world.tmux("kill-server")
    link = (tree / ".git").read_text()
    world.repo = world.repo.rename(world.base / "mounted")
    assert "started on desktop" in world.paw("start", code=1).stderr
    assert (tree / ".git").read_text() == link
    world.paw("stop", "--force")
    assert world.git("branch", "--show-current", cwd=tree) == "a"


def test_purge_leaves_the_persons_files_among_git_paws_own(world):
    theirs = [".git-paw/scripts/mine.sh", ".git-paw/skills/mine/SKILL.md", ".git-paw/tmp/notes.md"]
    world.git("worktree", "add", "-q", "-b", "a", world.base / "shop-a")
    checkouts = [world.repo, *world.start("a")]
    for checkout in checkouts:
        world.write(dict.fromkeys(theirs, "mine"), checkout)
    world.paw("purge", "--force")
    for checkout in checkouts:
        left = [path for path in (checkout / ".git-paw").rglob("*") if path.is_file()]
        assert sorted(left) == [checkout / name for name in theirs]


def test_a_worktree_is_as_private_as_its_repository(world):
    world.repo.chmod(0o700)
    [tree] = world.start("a")
    assert stat.S_IMODE(tree.stat().st_mode) == 0o700
