"""An agent on another machine is an ordinary agent."""

import pytest

from tests.world import wait_for


@pytest.mark.slow
def test_a_remote_agent_collides_is_warned_and_lands(world, box):
    [local] = world.start("near")
    far = box.add("far", "-p", "Edit the readme")
    assert far.is_relative_to(box.home)
    assert "Edit the readme" in box.launches(far)[0]["args"][-1]
    assert world.agents()["far"]["host"] == "box"

    world.write({"README.md": "one\nnear\nthree\n"}, local)
    box.write({"README.md": "one\nfar\nthree\n"}, far)
    wait_for(lambda: world.agents()["far"]["conflicts"] == ["near"])
    assert "+far" in world.paw("diff", "far").stdout
    wait_for(lambda: "README.md" in box.helper(far, "poll").stdout)

    assert "uncommitted" in box.helper(far, "done", code=1).stderr
    box.helper(far, "commit", "Say far")
    box.helper(far, "done")
    assert world.json("land")["landed"] == ["far"]
    assert (world.repo / "README.md").read_text() == "one\nfar\nthree\n"
    assert world.git("log", "-1", "--format=%ae", "far") == "test@example.invalid"

    world.paw("purge", "--force")
    assert not far.exists()
    wait_for(lambda: not box.processes("__host") and not box.processes("__broker"))


@pytest.mark.slow
def test_all_that_happens_while_the_link_is_down_arrives_once_and_in_order(world, box):
    far = box.add("far")
    world.wait_state("far", "idle")
    box.cut()
    assert "no route to box" in wait_for(lambda: "no route" in (text := world.paw("list").stdout) and text)
    for text in ("first", "second"):
        assert "box is out of reach" in world.paw("tell", "far", text).stdout
    for line in ("a", "b"):
        box.helper(far, "store", "append", "notes", line)
    box.helper(far, "msg", "send", "supervisor", "hello")
    assert "out of reach" in box.helper(far, "store", "get", "notes", code=1).stderr
    box.write({"new.txt": "new\n"}, far)
    box.helper(far, "commit", "Add a file")
    box.helper(far, "done")
    assert "gone for good" in world.paw("remove", "far", "--force", code=1).stderr
    assert "gone for good" in world.paw("purge", "--force", code=1).stderr

    box.mend()
    wait_for(lambda: world.agents()["far"]["done"] and not world.agents()["far"]["queued_messages"])
    box.cut()
    box.mend()
    world.paw("tell", "far", "third", "--wait")
    heard = " ".join(box.inputs(far, 2)).replace("[git-paw]", "").split()
    assert heard == ["first", "second", "third"]
    assert box.helper(far, "store", "get", "notes").stdout == "a\nb\n"
    assert [one["body"] for one in world.json("msg", "inbox")["messages"]] == ["hello"]
    assert world.json("land")["landed"] == ["far"]


@pytest.mark.slow
def test_the_daily_commands_reach_it(world, box):
    far = box.add("far")
    world.wait_state("far", "idle")
    assert "dummy is ready" in world.paw("logs", "far").stdout
    assert world.paw("path", "far").stdout == f"{far}\n"
    assert world.paw("exec", "far", "--", "sh", "-c", "pwd; exit 7", code=7).stdout == f"{far}\n"
    assert world.json("tokens")["agents"][0]["branch"] == "far"
    world.paw("rename", "far", "distant")
    wait_for(lambda: "distant" in box.tmux("list-panes", "-a", "-F", "#{@paw_role}"))

    box.helper(far, "question", "Which one?")
    assert world.agents()["far"]["questions"] == ["Which one?"]
    screen = world.terminal("git paw attach far", 120, 40)
    wait_for(lambda: "dummy is ready" in screen(), explain=screen)

    box.write({"draft.txt": "draft\n"}, far)
    [fork] = world.json("fork", "far", "farther")["agents"]
    assert fork["host"] == "box"
    assert "draft.txt" in world.paw("diff", "farther", "--stat").stdout

    world.paw("stop", "far")
    assert world.agents()["far"]["state"] == "stopped"
    world.paw("restart", "far")
    box.launches(far, 2)
    world.paw("stop")
    assert {one["state"] for one in world.agents().values()} == {"stopped"}
    assert not box.processes("__broker")
    world.paw("start")
    box.launches(far, 3)

    box.reboot()
    world.wait_state("far", "stopped")
    world.paw("start")
    box.launches(far, 4)


@pytest.mark.slow
def test_removal_keeps_everything_and_undo_brings_it_back(world, box):
    world.commit({".gitignore": "secret\n"})
    far = box.add("far")
    box.commit({"done.txt": "done\n"}, far)
    box.write({"draft.txt": "draft\n", "secret": "only here\n"}, far)
    assert "draft.txt" in world.paw("remove", "far", code=1).stderr
    said = world.paw("remove", "far", "--force").stdout
    assert "on box" in said and "secret" in said
    assert not far.exists()
    assert world.git("show", "far:done.txt") == "done"

    assert "box:" in world.paw("undo", "far").stdout
    assert (far / "secret").read_text() == "only here\n"
    [agent] = world.json("add", "far")["agents"]
    assert (agent["host"], agent["worktree_path"]) == ("box", str(far))
    assert "draft.txt" in world.paw("diff", "far", "--stat").stdout


@pytest.mark.slow
def test_a_host_that_is_gone_for_good_leaves_its_last_snapshot(world, box):
    far = box.add("far")
    box.commit({"done.txt": "done\n"}, far)
    box.write({"draft.txt": "draft\n"}, far)
    wait_for(lambda: world.json("list")["agents"][0]["dirty"])
    box.cut()
    assert "--force" in world.paw("host", "remove", "box", code=1).stderr
    world.paw("host", "remove", "box", "--force")
    assert not world.agents()
    path = world.json("undo", "far")["restored"]["path"]
    assert world.run("cat", "done.txt", "draft.txt", cwd=path).stdout == "done\ndraft\n"
