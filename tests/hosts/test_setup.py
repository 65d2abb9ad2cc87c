"""Adding hosts, what they are sent, and where a plan is put."""

import os
import shutil

import pytest

from paw.checkpoints import saved
from paw.link import records
from tests.hosts.kit import Box
from tests.world import World, wait_for


@pytest.fixture
def spare(world):
    """A machine that the config does not have yet."""
    made = Box(world, "spare")
    yield made
    world.close()
    made.close()


@pytest.mark.slow
def test_a_host_is_added_only_if_it_answers_and_leaves_nothing_when_removed(world, spare):
    before = world.config_file.read_text()
    assert "cannot name a host" in world.paw("host", "add", "me@spare", code=2).stderr
    assert "no-such-program" in world.paw("host", "add", "spare", "--command", "no-such-program", code=1).stderr
    assert world.config_file.read_text() == before

    spare.program("claude", "true")
    said = world.paw("host", "add", "spare", "--command", spare.prefix).stdout
    assert "claude has no login on spare" in said
    spare.write({".claude/.credentials.json": "{}"})
    [host] = world.json("host", "list")["hosts"]
    assert host["state"] == "ready"
    assert {"name": "claude", "logged_in": True} in host["survey"]["clis"]

    spare.add("far")
    assert world.json("host", "list")["hosts"][0]["agents"] == 1
    world.paw("remove", "far")
    world.paw("host", "remove", "spare")
    assert world.json("host", "list")["hosts"] == []
    assert not (spare.home / ".local").exists()
    assert not os.listdir(spare.sockets)
    assert not list(world.home.glob(".local/share/git-paw/repos/*/hosts/spare"))


@pytest.mark.slow
def test_a_clone_goes_if_the_hub_has_all_its_work_and_the_users_tmux_stays(world, box):
    box.tmux("new-session", "-d", "-s", "own", "cat")
    landed = box.add("landed")
    box.commit({"landed.txt": "landed\n"}, landed)
    world.paw("land", "landed")
    box.commit({f"many/{number}": "" for number in range(saved.SMALL_FILES + 1)}, box.add("kept"))
    world.git("commit", "--amend", "-qm", "Reworded")
    assert "stays" not in world.paw("host", "remove", "box", "--force").stderr
    assert not (box.home / ".local").exists()
    box.tmux("has-session", "-t", "own")


@pytest.mark.slow
def test_what_an_agent_leaves_beside_its_branch_is_not_overwritten_or_deleted(world, box):
    far = box.add("far")
    [clone] = box.home.glob(".local/share/git-paw-hosted/*/shop")
    for branch in ("experiment", "reused", "main"):
        box.git("switch", "-C", branch, "far", cwd=far)
        box.commit({f"{branch}.txt": f"only on {branch}\n"}, far)
    world.paw("diff", "far")
    box.git("switch", "far", cwd=far)
    box.write({"README.md": "only in the main checkout\n", "new.txt": "only untracked\n"}, clone)
    world.commit({"new.txt": "new\n"})
    box.add("reused")
    said = world.paw("host", "remove", "box", "--force").stderr
    assert f"{clone} stays" in said and "experiment" in said
    kept = box.git("log", "--all", "-m", "-p", cwd=clone)
    for place in ("on experiment", "on reused", "on main", "in the main checkout", "untracked"):
        assert f"only {place}" in kept


@pytest.mark.slow
def test_a_host_is_removed_after_its_repository_has_gone(world, box):
    box.commit({"work.txt": "work\n"}, box.add("far"))
    [clone] = box.home.glob(".local/share/git-paw-hosted/*/shop")
    world.repo.rename(world.base / "elsewhere")
    assert f"{clone} stays" in world.paw("host", "remove", "box", "--force", cwd=world.home).stderr
    assert box.git("show", "far:work.txt", cwd=clone) == "work"
    assert not box.processes("__broker")


@pytest.mark.slow
def test_a_host_that_was_taken_out_of_the_config_holds_up_no_stop_and_can_be_given_up(world, box):
    world.start("near")
    box.add("far")
    world.configure("")
    assert "box" in world.paw("stop").stderr
    assert world.agents()["near"]["state"] == "stopped"
    assert "not in your config" in world.paw("host", "remove", "box", "--force").stderr
    assert list(world.agents()) == ["near"]


@pytest.mark.slow
def test_variables_and_files_go_only_where_the_settings_say(world, box):
    world.commit({".gitignore": ".env\n"})
    world.write({".env": "TOKEN=1\n"})
    callers = {"WANTED": "yes", "PRIVATE": "no"}
    copying = '[worktree.env]\ncopy = [".env"]\n'
    world.configure(box.table() + copying)
    bare = box.add("bare", env=callers)
    assert not callers.keys() & box.launches(bare)[0]["env"].keys()
    assert not list(box.home.rglob(".env"))

    world.configure(box.table('env = ["WANTED"]\ncopy_files = true\ngate_slots = 0') + copying)
    given = box.add("given", env=callers)
    assert callers.keys() & box.launches(given)[0]["env"].keys() == {"WANTED"}
    assert (given / ".env").read_text() == "TOKEN=1\n"


@pytest.mark.slow
def test_a_host_queues_beyond_its_limit_and_auto_takes_the_most_room(world, box):
    world.configure(box.table("max_agents = 1"))
    first = box.add("first")
    [second] = world.json("add", "second", "--host", "box")["agents"]
    assert second["queued"]
    box.helper(first, "done")
    wait_for(lambda: world.agents()["second"]["state"] == "idle")

    world.configure(box.table())
    world.paw("remove", "first", "second")
    world.write({"TODO.md": "- one\n- two\n- three\n- four\n"})
    placed = world.json("add", "--from", "TODO.md", "--host", "auto")["agents"]
    assert [agent["host"] for agent in placed] == [None, "box", None, "box"]


def test_a_launch_that_cannot_work_leaves_nothing(world, box):
    assert "git paw host add other" in world.paw("add", "a", "--host", "other", code=1).stderr
    assert "on box" in world.paw("add", "a", "--host", "box", "--cli", "codex", code=1).stderr
    world.configure(box.table() + '[worktree.hooks]\non_create = "exit 3"\n')
    assert "on box: [worktree.hooks] on_create failed" in world.paw("add", "a", "--host", "box", code=1).stderr
    assert not world.agents()
    assert world.git("branch", "--list", "a") == ""


def test_what_ssh_says_of_a_host_is_passed_on(world):
    world.program(
        "ssh", 'case $1 in -G) exit ;; esac; echo Welcome >&2; shift $(($# - 3)); echo "refused: $*" >&2; exit 255'
    )
    world.configure('[hosts.box]\nssh = "me@elsewhere"\n')
    [host] = world.json("host", "list")["hosts"]
    assert host["state"] == "unreachable"
    assert "refused" in host["trouble"] and "-- me@elsewhere sh" in host["trouble"]


@pytest.mark.slow
def test_two_hubs_share_a_host_and_its_names(world, box):
    other = World(world.base / "other")
    try:
        other.configure(box.table())
        for hub, word in ((world, "first"), (other, "second")):
            hub.paw("add", "far", "--host", "box")
            hub.paw("tell", "far", f"For the {word} hub")
        wait_for(lambda: "first hub" in world.paw("logs", "far").stdout)
        wait_for(lambda: "second hub" in other.paw("logs", "far").stdout)
        assert "second hub" not in world.paw("logs", "far").stdout

        world.paw("host", "remove", "box", "--force")
        other.paw("tell", "far", "Still there?")
        wait_for(lambda: "Still there?" in other.paw("logs", "far").stdout)
    finally:
        other.close()


@pytest.mark.slow
def test_a_call_to_a_host_lists_none_of_the_hubs_branches(world, box, project):
    """With 10,000 refs, that would take longer than the call."""
    calls = world.base / "git-calls"
    world.program("git", f'echo "$PPID $*" >>{calls}; exec {shutil.which("git")} "$@"')
    box.add("far")
    calls.write_text("")
    world.paw("logs", "far")
    link = records.links(project).get("box").pid
    by_link = " ".join(line for line in calls.read_text().splitlines() if line.startswith(f"{link} "))
    assert "cat-file" in by_link
    assert "refs/remotes" not in by_link
