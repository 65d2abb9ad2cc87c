import os
import shutil
import subprocess

import pytest

from paw.branches import finish
from paw.checkpoints import checkpoints, turns
from paw.mail import board, deliveries
from paw.radar import conflicts, watcher
from paw.system import watch
from paw.worktree import snapshot
from tests.land.radar_kit import Rig, enlist, said, text
from tests.world import wait_for

WARNING = "[conflict-detector] in-flight conflict"


@pytest.fixture
def rig(world, project, monkeypatch):
    monkeypatch.setattr(watcher, "NEWS_SECONDS", 0)
    monkeypatch.setattr(watcher, "REST", 0)
    world.commit({"app.py": text()})
    made = Rig(project)
    made.a, made.b = enlist(world, project, "feat/a", "feat/b")
    made.settle()
    yield made
    made.watcher.close()


def collide(world, rig, name="app.py"):
    for path in (rig.a, rig.b):
        world.write({name: text(l7=path.name)}, path)


def committed(project):
    return [one["modified_files"] for one in said(project, "artifact", "committed")]


def test_both_are_warned_once_and_the_warning_is_taken_back(world, project, rig):
    assert not said(project, "status")
    collide(world, rig)
    first, second = rig.until(lambda: said(project, "feedback", WARNING))
    assert (first["agent_id"], second["agent_id"]) == ("feat-a", "feat-b")
    assert "with feat-b" in first["errors"][0] and "app.py (line 7)" in first["errors"][0]
    assert [one.wakes for one in deliveries.table(project).all()] == [False, False]
    assert [one["modified_files"] for one in said(project, "status", "working")] == [["app.py"]] * 2

    world.write({"app.py": text(l7="more", l8="more")}, rig.a)
    rig.settle()
    rig.restart()
    assert (len(said(project, "feedback")), len(said(project, "status"))) == (2, 2)

    collide(world, rig, "new/file.py")
    rig.until(lambda: len(said(project, "feedback", WARNING)) == 4)
    assert "new/file.py (added by both)" in deliveries.waiting(project, "feat-a")[0].text
    shutil.rmtree(rig.b / "new")
    rig.until(lambda: "new/file.py" not in deliveries.waiting(project, "feat-a")[0].text)
    world.write({"app.py": text(l30="elsewhere")}, rig.b)
    rig.until(lambda: not deliveries.table(project).all())
    assert not board.rivals(project) and len(said(project, "feedback")) == 4


def test_a_base_that_moves_is_noticed(world, project, rig):
    world.write({"app.py": text(l7="a")}, rig.a)
    rig.settle()
    world.commit({"app.py": text(l7="main")})
    (told,) = rig.until(lambda: said(project, "feedback"))
    assert told["agent_id"] == "feat-a" and ".git-paw/scripts/broker.sh sync" in told["errors"][0]


def test_a_registered_worktree_is_watched_too(world, project, rig):
    world.git("worktree", "add", "-q", "-b", "guest", guest := world.base / "guest")
    foreign = world.make_repo("foreign")
    for path in (guest, foreign):
        board.watched(project).put(str(path), board.Watched(f"my-{path.name}", "vim", 0))
    rig.settle()
    for path in (guest, foreign, rig.a):
        world.write({"app.py": text(l7=path.name)}, path)
    rig.until(lambda: len(said(project, "status")) == 3 and said(project, "feedback"))
    assert {one["agent_id"] for one in said(project, "feedback", WARNING)} == {"feat-a", "my-guest"}


def test_own_commits_are_reported_once_however_they_came(world, project, rig):
    project.agents.update_work("feat-a", landed=True, done_tip=project.git.tip("feat/a"))
    world.commit({"one": "1", "two": "2"}, rig.a)
    assert rig.until(lambda: committed(project)) == [["one", "two"]]
    agent = project.agent("feat/a")
    assert (agent.work.landed, agent.work.done_tip) == (False, None)
    assert board.roster(project).get("feat-a").status == "committed"

    world.commit({"base": "1"})
    world.git("rebase", "main", cwd=rig.a)
    rig.settle()
    world.commit({"base": "2"})
    world.git("merge", "--no-edit", "main", cwd=rig.a)
    world.git("merge", "main", cwd=rig.b)
    rig.settle()
    world.commit({"three": "3"}, rig.a)
    world.commit({"four": "4"}, rig.a)
    rig.restart()
    assert committed(project) == [["one", "two"], ["three"], ["four"]]


def test_a_late_report_leaves_done_alone(world, project, rig):
    tip = world.commit({"one": "1"}, rig.a)
    finish.declare(project, project.agent("feat/a"))
    rig.until(lambda: committed(project))
    assert (project.agent("feat/a").work.done_tip, board.roster(project).get("feat-a").status) == (tip, "done")


def test_squashed_work_stays_landed_and_collides_with_nothing(world, project, rig):
    world.commit({"app.py": text(l7="a")}, rig.a)
    world.commit({"app.py": text(l7="a")}, message="Squashed")
    project.agents.update_work("feat-a", landed=True)
    rig.settle()
    world.commit({"app.py": text(l7="later")})
    rig.settle()
    assert project.agent("feat/a").work.landed and not board.rivals(project)


def test_a_commit_on_the_wrong_branch_is_pointed_out_and_a_visit_is_not(world, project, rig):
    world.commit({"x": "1"})
    world.git("switch", "-qc", "visit", "main", cwd=rig.a)
    rig.settle()
    assert not said(project, "feedback")
    stray = world.commit({"one": "1"}, rig.a)
    world.git("switch", "-q", "feat/a", cwd=rig.a)
    rig.until(lambda: said(project, "feedback"))
    rig.restart()
    (told,), (learnt,) = said(project, "feedback"), said(project, "learning")
    assert told["from"] == "branch-guard" and f"{stray[:7]} on visit" in told["errors"][0]
    assert learnt["category"] == "permission_pattern"


@pytest.mark.parametrize(("mode", "told"), [("warn", ["feat-a"]), ("block", ["feat-a", "supervisor"]), ("off", [])])
def test_archiving_a_spec_is_the_supervisors_job(world, project, rig, mode, told):
    world.configure(f'[opsx]\nrole_gating = "{mode}"')
    project.reload()
    world.commit({"openspec/changes/x/tasks.md": "fine"}, rig.a)
    world.commit({"openspec/specs/auth/spec.md": "not fine"}, rig.a)
    rig.until(lambda: len(committed(project)) == 2)
    assert [one["agent_id"] for one in said(project, "feedback") if one["from"] == "opsx-role-gating"] == told
    assert len(said(project, "learning")) == bool(told)


def test_checkpoints_follow_turns_and_quiet_spells_but_only_changes(world, project, rig, monkeypatch):
    monkeypatch.setattr(turns, "QUIET_SECONDS", 0.05)
    project.agents.update_activity("feat-a", hooked=True)
    rig.settle()
    collide(world, rig)
    rig.until(lambda: checkpoints.listed(project, "feat-b"))
    assert not checkpoints.listed(project, "feat-a")
    for turn in (1, 2):
        project.agents.update_activity("feat-a", turns=turn)
        rig.settle()
    (saved,) = checkpoints.listed(project, "feat-a")
    assert world.git("show", f"{saved.ref}:app.py") == text(l7="feat-a").strip()


def test_many_edits_bloat_neither_the_repository_nor_the_radars_store(world, project, rig, monkeypatch):
    monkeypatch.setattr(watcher, "MAX_STORE_BYTES", 200_000)
    monkeypatch.setattr(watcher, "RETRY_SECONDS", 0)
    monkeypatch.setattr(turns, "FREE_BYTES", 0)
    monkeypatch.setattr(turns, "BYTES_PER_SECOND", 100)
    rig.restart()
    for turn in range(1, 13):
        (rig.a / "data.bin").write_bytes(os.urandom(100_000))
        project.agents.update_activity("feat-a", turns=turn)
        rig.settle()
    assert len(checkpoints.listed(project)) == 1
    assert sum(path.stat().st_size for path in project.common.glob("objects/*/*")) < 150_000
    assert sum(path.stat().st_size for path in snapshot.broker_folder(project).glob("objects/*/*")) < 700_000


def test_without_watches_it_sweeps_and_says_so(world, project, rig, monkeypatch, caplog):
    def refuse(*_):
        raise OSError("OS file watch limit reached.")

    monkeypatch.setattr("watchfiles._rust_notify.RustNotify", refuse)
    monkeypatch.setattr(watch, "SWEEP_SECONDS", 0.1)
    rig.restart()
    collide(world, rig)
    rig.until(lambda: said(project, "feedback", WARNING))
    assert "slow sweep" in caplog.text and "watch limit reached" in world.paw("radar", code=1).stderr


def test_it_waits_for_a_launch_and_forgets_nothing_meanwhile(world, project, rig):
    collide(world, rig)
    rig.until(lambda: conflicts.notices(project).all())
    with project.lock():
        rig.restart()
        assert not (snapshot.broker_folder(project) / "indexes").exists() and len(deliveries.table(project).all()) == 2
    rig.until(lambda: (snapshot.broker_folder(project) / "indexes").exists())


@pytest.mark.slow
def test_in_a_real_session_commits_never_fail_and_conflicts_reach_status(world, project):
    files, commits = (5000, 200) if os.environ.get("GIT_PAW_THOROUGH") else (50, 40)
    world.commit({f"src/{number}": f"{number}\n" for number in range(files)})
    a, b = world.start("feat/a", "feat/b")
    world.write({"README.md": "b\n"}, b)
    wait_for(lambda: board.reported(project).all())
    script = f"for n in $(seq {commits}); do echo $n >README.md; git commit -qam $n; done"
    with subprocess.Popen(["sh", "-ec", script], cwd=a, env=world.env) as committing:
        while committing.poll() is None:
            world.paw("list")
    assert committing.returncode == 0
    wait_for(lambda: board.reported(project).get("feat-a").tip == project.git.tip("feat/a"))
    wait_for(lambda: world.agents()["feat/b"]["conflicts"] == ["feat/a"])
    assert world.json("radar", code=1)["conflicts"][0]["files"] == ["README.md"]
    world.paw("remove", "feat/a", "--force")
    wait_for(lambda: not board.rivals(project) and not deliveries.waiting(project, "feat-b"))
