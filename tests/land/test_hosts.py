"""What the host stores of each agent, which landing and automation read in place of tmux and the worktree."""

import shutil

from paw.hosts import host, observed
from paw.state import tables
from paw.state.model import Session
from tests.land.radar_kit import enlist


def session_without_tmux(project):
    project.table(tables.SESSION, Session).put("", Session("shop", "stopped", 0, "secret"))


def test_an_observation_stands_until_the_host_looks_again(world, project):
    session_without_tmux(project)
    [tree] = enlist(world, project, "feat/a")
    assert observed.agents(project) == {}
    assert host.observe(project)["feat-a"].seen.state == "stopped"

    shutil.rmtree(tree)
    assert observed.agents(project)["feat-a"].seen.state == "stopped"
    assert host.observe(project)["feat-a"].seen.state == "missing"

    project.db.forget_agent("feat-a")
    assert observed.states(project).items() == {}


def test_an_unchanged_look_wakes_nobody(world, project):
    session_without_tmux(project)
    enlist(world, project, "feat/a")
    host.observe(project)
    with project.db.listen() as bell:
        host.observe(project)
        assert not bell.wait(0)


def test_uncommitted_work_and_an_unreadable_worktree_are_stored(world, project):
    dirty, broken = enlist(world, project, "feat/a", "feat/b")
    world.write({"new.txt": "x"}, dirty)
    (broken / ".git").unlink()
    host.of(project).refresh_worktrees(project.agents.all())
    stored = observed.uncommitted(project).items()
    assert stored["feat-a"] == (["new.txt"], "")
    assert "is not a worktree" in stored["feat-b"].unreadable
