"""What links, hosts and agents get into does not wedge a host, and loses nothing."""

import shutil

import pytest

from tests.hosts.flaky_box import power_cut, records
from tests.world import wait_for

pytestmark = pytest.mark.slow


def test_one_agents_broken_branch_holds_up_no_other(world, box):
    broken = box.add("broken")
    sound = box.add("sound")
    box.cut()
    box.commit({"lost.txt": "lost\n"}, broken)
    blob = box.git("rev-parse", "HEAD:lost.txt", cwd=broken)
    (broken / box.git("rev-parse", "--git-path", f"objects/{blob[:2]}/{blob[2:]}", cwd=broken)).unlink()
    tip = box.commit({"sound.txt": "sound\n"}, sound)
    box.mend()
    wait_for(lambda: world.git("rev-parse", "sound") == tip)
    wait_for(lambda: any("could not be sent" in one["unreadable"] for one in records(world, "hosted.shots")))
    world.paw("tell", "broken", "Mend it")
    assert "Mend it" in box.inputs(broken)[0]

    box.git("hash-object", "-w", "lost.txt", cwd=broken)
    assert "lost.txt" in world.paw("diff", "broken", "--stat").stdout
    assert world.git("show", "broken:lost.txt") == "lost"
    assert not any(one["unreadable"] for one in records(world, "hosted.shots"))


def test_a_host_that_was_given_up_removes_its_agents_when_it_is_back(world, box):
    far = box.add("far")
    box.cut()
    world.paw("host", "remove", "box", "--force")
    box.write({"later.txt": "later\n"}, far)
    box.mend()
    world.paw("host", "add", "box", "--command", box.prefix)
    wait_for(lambda: not records(box, "session"))
    assert not far.exists()
    world.paw("undo", "far")
    assert (far / "later.txt").read_text() == "later\n"


def test_after_a_reboot_of_the_hub_stopping_one_agent_leaves_the_others(world, box):
    box.add("one")
    other = box.add("other")
    power_cut(world)
    world.paw("stop", "one")
    assert records(world, "session")[0]["status"] == "active"
    world.paw("tell", "other", "Still there?")
    assert "Still there?" in box.inputs(other)[0]

    box.cut()
    world.paw("stop", code=None)
    box.mend()
    wait_for(lambda: not box.processes("__broker"))


def test_a_wiped_host_leaves_the_draft_in_the_checkpoint_that_undo_names(world, box):
    world.start("near")
    far = box.add("far")
    box.write({"draft.txt": "draft\n"}, far)
    assert "draft.txt" in world.paw("diff", "far", "--stat").stdout
    box.cut()
    power_cut(box)
    shutil.rmtree(box.home / ".local")
    box.mend()
    world.wait_state("far", "missing")
    world.paw("remove", "far")
    advice = world.paw("undo", "far", code=1).stderr.split("git paw ")[-1].split()
    path = world.json(*advice)["restored"]["path"]
    assert world.run("cat", "draft.txt", cwd=path).stdout == "draft\n"


def add_with_draft(world, box):
    """Add an agent with a commit and an uncommitted file, of which the hub has a snapshot."""
    far = box.add("far")
    box.commit({"work.txt": "work\n"}, far)
    box.write({"draft.txt": "draft\n"}, far)
    assert "draft.txt" in world.paw("diff", "far", "--stat").stdout
    return far


@pytest.mark.parametrize("how", ["at once", "file by file", "with its branch"])
def test_a_worktree_that_is_deleted_on_its_host_comes_back_from_the_hubs_snapshot(world, box, how):
    far = add_with_draft(world, box)
    if how == "file by file":
        for name in ("draft.txt", "work.txt"):
            (far / name).unlink()
            assert name not in world.paw("diff", "far", "--stat").stdout
    shutil.rmtree(far)
    if how == "with its branch":
        box.git("update-ref", "-d", "refs/heads/far", cwd=far.with_name("shop"))
    advice = world.paw("restart", "far").stderr.split("`")[1]
    assert advice in world.paw("msg", "inbox").stdout
    assert (far / "work.txt").exists()
    assert not (far / "draft.txt").exists()
    world.paw(*advice.split()[2:])
    assert box.git("status", "--porcelain", cwd=far) == "?? draft.txt"
    assert "undo" not in world.paw("restart", "far").stderr


def test_a_file_that_was_renamed_before_its_worktree_was_deleted_comes_back(world, box):
    far = add_with_draft(world, box)
    (far / "draft.txt").unlink()
    box.write({"final.txt": "final\n"}, far)
    assert "final.txt" in world.paw("diff", "far", "--stat").stdout
    (far / "final.txt").unlink()
    assert "final.txt" not in world.paw("diff", "far", "--stat").stdout
    shutil.rmtree(far)
    world.paw("restart", "far")
    world.paw("undo", "far")
    assert box.git("status", "--porcelain", cwd=far) == "?? final.txt"


def test_undo_after_the_removal_of_a_deleted_worktree_brings_the_draft_back(world, box):
    far = add_with_draft(world, box)
    shutil.rmtree(far)
    world.paw("remove", "far")
    world.paw("undo", "far")
    assert (far / "draft.txt").read_text() == "draft\n"


def test_a_clone_that_is_deleted_under_its_link_is_made_again_and_its_worktrees_stay(world, box):
    far = add_with_draft(world, box)
    shutil.rmtree(far.with_name("shop"))
    world.paw("diff", "far", code=None)
    world.wait_state("far", "missing")
    shutil.move(far, far.with_name("aside"))
    world.paw("restart", "far")
    world.paw("undo", "far")
    assert (far / "draft.txt").read_text() == "draft\n"
    assert len(box.tmux("list-sessions").splitlines()) == 1

    world.paw("remove", "far", "--force")
    world.paw("forget", "far", "--force")
    assert "aside" in str(world.paw("host", "remove", "box"))
    assert far.with_name("aside").exists()


def test_a_host_that_is_put_back_from_a_backup_takes_no_later_work_with_it(world, box):
    far = box.add("far")
    box.cut()
    power_cut(box)
    box.run("cp", "-a", ".local", box.base / "backup")
    box.mend()
    world.paw("restart", "far")
    tip = box.commit({"work.txt": "work\n"}, far)
    box.write({"draft.txt": "draft\n"}, far)
    assert "draft.txt" in world.paw("diff", "far", "--stat").stdout
    box.cut()
    power_cut(box)
    shutil.rmtree(box.home / ".local")
    shutil.move(box.base / "backup", box.home / ".local")
    box.mend()
    assert "lost the worktree" in world.paw("msg", "inbox").stdout
    world.paw("undo", "far")
    assert world.git("rev-parse", "far") == tip
    assert (far / "draft.txt").exists()


def test_a_reconnection_or_the_agents_own_reset_is_no_loss(world, box):
    far = add_with_draft(world, box)
    box.cut()
    box.git("reset", "--hard", "HEAD~", cwd=far)
    (far / "draft.txt").unlink()
    box.mend()
    assert "draft.txt" not in world.paw("diff", "far", "--stat").stdout
    assert not world.git("for-each-ref", "refs/paw/checkpoints")


def test_a_message_that_a_wiped_host_never_confirmed_is_not_sent_twice(world, box):
    far = box.add("far")
    world.wait_state("far", "idle")
    world.paw("tell", "far", "--raw", "--no-newline", "a draft that holds messages back")
    assert world.json("tell", "far", "Handed over")["deliveries"][0]["state"] == "queued"
    wait_for(lambda: records(box, "deliveries"))
    box.cut()
    world.paw("tell", "far", "Still on the hub")
    power_cut(box)
    shutil.rmtree(box.home / ".local")
    box.mend()
    world.wait_state("far", "missing")
    assert "it is not sent twice: Handed over" in world.paw("msg", "inbox").stdout
    world.paw("restart", "far")
    wait_for(lambda: "Still on the hub" in str(box.inputs(far)))
    assert "Handed over" not in str(box.inputs(far))


def test_undo_takes_none_of_the_persons_commits_off_a_branch(world, box):
    far = box.add("far")
    box.commit({"theirs.txt": "theirs\n"}, far)
    world.paw("remove", "far")
    own = world.git("commit-tree", "-m", "Own", "-p", "far", "far^{tree}")
    world.git("branch", "-f", "far", own)
    assert "changed here" in world.paw("undo", "far", code=1).stderr
    world.git("branch", "-m", "far", "mine")
    world.paw("undo", "far")
    assert (far / "theirs.txt").exists()


def test_a_launch_whose_answer_is_lost_keeps_what_the_agent_wrote(world, box):
    """The worker is held up in its call of tmux until the CLI has written a file, and is then killed."""
    tmux = shutil.which("tmux", path=box.env["PATH"])
    held = box.base / "held"
    box.program("dummy", f"echo early >early.txt; touch {held}; exec cat")
    box.program(
        "tmux",
        f'{tmux} "$@" || exit\n'
        f"ps -o args= -ww -p $PPID | grep -q __host && {tmux} has-session 2>/dev/null || exit 0\n"
        f"[ -e {held}.done ] && exit\n"
        f"for _ in $(seq 50); do [ -e {held} ] && touch {held}.done && kill -9 $PPID && break; sleep 0.1; done; exit 0",
    )
    assert "out of reach" in world.paw("add", "far", "--host", "box", code=1).stderr
    assert not world.agents()
    [clone] = box.home.glob(".local/share/git-paw-hosted/*/shop")
    assert "early.txt" in box.git("log", "--all", "-m", "--format=", "--name-only", cwd=clone)


def test_a_locked_base_or_a_closed_broker_on_the_host_holds_up_no_mail(world, box):
    far = box.add("far")
    [clone] = box.home.glob(".local/share/git-paw-hosted/*/shop")
    lock = clone / ".git/refs/heads/main.lock"
    lock.touch()
    tip = world.commit({"new.txt": "new\n"})
    [broker] = wait_for(lambda: [one for one in box.processes("__broker") if "TMUX_PANE" in one.environ()][:1])
    box.tmux("kill-pane", "-t", broker.environ()["TMUX_PANE"])
    wait_for(lambda: not box.processes("__broker"))
    world.paw("tell", "far", "Still there?")
    assert "Still there?" in box.inputs(far)[0]
    lock.unlink()
    wait_for(lambda: box.git("rev-parse", "main", cwd=clone) == tip)


def test_a_branch_that_is_deleted_or_set_back_here_follows_its_agent_again(world, box):
    far = box.add("far")
    tip = box.commit({"work.txt": "work\n"}, far)
    wait_for(lambda: world.git("rev-parse", "far") == tip)
    world.git("branch", "-D", "far")
    assert world.json("land", "far")["landed"] == ["far"]
    tip = box.commit({"more.txt": "more\n"}, far)
    wait_for(lambda: world.git("rev-parse", "far") == tip)
    world.git("branch", "-f", "far", "far~2")
    world.paw("diff", "far")
    assert world.git("rev-parse", "far") == tip

    world.git("branch", "-f", "far", world.commit({"own.txt": "own\n"}))
    assert f"Saved commit {tip[:7]}" in world.paw("remove", "far").stdout
    assert not world.git("for-each-ref", "refs/paw/hosts")


def test_diff_shows_commits_that_are_not_on_the_branch(world, box):
    far = box.add("far")
    box.git("switch", "--detach", cwd=far)
    box.commit({"detached.txt": "detached\n"}, far)
    assert "detached.txt" in world.paw("diff", "far", "--stat").stdout


def test_a_snapshot_that_is_older_than_the_branch_is_not_shown_and_does_not_set_it_back(world, box):
    far = box.add("far")
    world.paw("diff", "far")
    box.cut()
    tip = box.commit({"work.txt": "work\n"}, far)
    box.git("switch", "--orphan", "pages", cwd=far)  # of which no snapshot can be taken
    box.mend()
    wait_for(lambda: world.git("rev-parse", "far") == tip)
    assert "has no commit" in world.paw("diff", "far", code=1).stderr
    box.cut()
    world.paw("host", "remove", "box", "--force")
    world.paw("undo", "far")
    assert world.git("rev-parse", "far") == tip
