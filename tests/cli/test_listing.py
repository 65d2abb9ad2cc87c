"""`list`, `info` and `logs`."""

import json
import os
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from paw.cli import terminal
from paw.mail import post, protocol
from paw.panes import windows
from paw.status import output
from tests.world import PAW, wait_for


def listed(world, *flags, **options):
    return {entry["branch"]: entry for entry in world.json("list", *flags, **options)["agents"]}


def work(world):
    return {branch: (entry["ahead"], entry["dirty"]) for branch, entry in listed(world).items()}


def follower(world, path):
    with open(path, "w") as file:
        return subprocess.Popen([*PAW, "logs", "-f", "feat/a"], cwd=world.repo, env=world.env, stdout=file)


@pytest.mark.slow
def test_list_and_info_are_true_without_a_broker(world, project):
    assert world.json("list") == {"agents": []}
    world.configure("", broker=False)
    a, b, c = world.start("feat/a", "feat/b", "feat/c")
    first = world.commit({"one": "1"}, a)
    world.commit({"two": "2"}, a)
    world.write({"deep/draft": "3"}, b)
    assert work(world) == {"feat/a": (2, False), "feat/b": (0, True), "feat/c": (0, False)}
    world.git("merge", "-q", "--ff-only", first)
    (b / "deep/draft").unlink()
    c.rename(c.with_name("moved"))
    assert work(world) == {"feat/a": (1, False), "feat/b": (0, False), "feat/c": (0, None)}

    project.agents.update("feat-b", parent="feat-a", starred=True)
    project.agents.update("feat-c", parent="feat-b")
    post.publish(project, protocol.message("question", "feat-b", question="Which \x1b[31mport?"), "feat-b")
    rows = world.paw("list").stdout.splitlines()
    assert rows[1].startswith("feat/b ★") and rows[1].endswith("question: Which port?")
    world.wait_state("feat/b", "waiting")
    in_status = {one["branch"]: one for one in world.json("status")["worktrees"]}["feat/b"]
    assert in_status["needs_person"] and in_status["host"] is None
    for elsewhere in (listed(world)["feat/b"], world.json("info", "feat/b")):
        assert {name: elsewhere[name] for name in in_status} == in_status
    tree = world.paw("list", "--tree").stdout.splitlines()[1:]
    assert [row.split("feat/")[0] + row.split("feat/")[1][0] for row in tree] == ["a", "└─ b", "   └─ c"]
    assert world.paw("list", "-q", "--children", "feat/b").stdout == "feat/c\n"
    assert list(listed(world, "--starred", "--all-repos", cwd="/")) == ["feat/b"]
    assert listed(world, "--wide")["feat/a"]["tokens"] is None
    assert world.json("info", cwd=a)["children"] == ["feat-b"]
    assert "Question:    Which port?" in world.paw("info", "feat/b").stdout
    assert "name an agent" in world.paw("info", code=1).stderr


def test_list_follows_the_watcher_but_not_an_agents_own_word(world, project):
    [a] = world.start("feat/a")
    wait_for(
        lambda: (
            work(world) == {"feat/a": (0, False)} and project.db.query("SELECT 1 FROM records WHERE space = 'dirty'")
        )
    )
    world.write({"README.md": "changed\n"}, a)
    wait_for(lambda: work(world) == {"feat/a": (0, True)})
    post.publish(project, protocol.message("status", "feat-a", status="working", modified_files=[]), "feat-a")
    assert work(world) == {"feat/a": (0, True)}
    world.commit({"README.md": "changed\n"}, a)
    assert work(world) == {"feat/a": (1, False)}


@pytest.mark.slow
def test_logs_come_from_the_pane_and_then_from_the_conversation(world, project):
    world.configure("", broker=False)
    world.start("feat/a", env={"DUMMY_START": "seq 500"})
    wait_for(lambda: world.paw("logs", "feat/a", "-n", "3").stdout == "500\ndummy is ready\n>\n")
    assert len(world.json("logs", "feat/a")["lines"]) == 300
    with follower(world, path := world.base / "followed") as following:
        wait_for(lambda: "ready" in path.read_text())
        world.paw("tell", "--raw", "feat/a", "hello")
        wait_for(lambda: "ok" in path.read_text())
        world.paw("stop", "feat/a")
        assert following.wait(20) == 0
    assert [path.read_text().splitlines().count(line) for line in ("500", "> hello", "ok")] == [1, 1, 1]
    assert "[logging]" in world.paw("logs", "feat/a", code=1).stderr

    said = {"type": "user", "uuid": "u1", "parentUuid": None, "message": {"role": "user", "content": "Fix it"}}
    chat = "0a0a0a0a-0a0a-4a0a-8a0a-0a0a0a0a0a0a"
    world.write({f".claude/projects/p/{chat}.jsonl": json.dumps(said) + "\n"}, world.home)
    project.agents.update("feat-a", cli="claude")
    project.agents.update_launch("feat-a", conversation=chat)
    assert world.json("logs", "feat/a") == {"branch": "feat/a", "source": "transcript", "lines": ["> Fix it"]}


def test_logs_read_only_the_end_of_a_huge_log(world, project):
    world.configure("[logging]\nenabled = true", broker=False)
    world.start("feat/a")
    log = windows.log_file(project, "feat/a")
    wait_for(lambda: "ready" in log.read_text())
    with open(log, "ab") as file:
        file.truncate(1 << 36)  # sparse, and far too long to read
        file.write(b"\r\n\x1b[31mred\x1b[0m\r\nlast\r\n")
    assert world.paw("logs", "feat/a", "-n", "2").stdout == "red\nlast\n"
    log.write_text("new\n")
    log.with_name(f"{log.name}.1").write_text("older\nold\n")
    assert world.paw("logs", "feat/a", "-n", "2").stdout == "old\nnew\n"
    with follower(world, path := world.base / "followed") as following:
        wait_for(lambda: "new" in path.read_text())
        world.paw("tell", "--raw", "feat/a", "hello")
        wait_for(lambda: "ok" in path.read_text())
        world.paw("stop", "feat/a")
        assert following.wait(20) == 0
    assert path.read_text().startswith("older\nold\nnew\nhello\nok\n")


@given(st.integers(0, 60), st.integers(0, 60), st.integers(1, 10), st.integers(12, 50))
def test_following_a_pane_gives_each_new_line_once(before, more, height, kept):
    lines = [f"line {number}" for number in range(before + min(more, kept))]
    assert output.added(lines[:before][-kept:], lines[-kept:], height) == lines[before:]


def test_a_last_column_with_no_room_goes_on_its_own_line(monkeypatch, capsys):
    monkeypatch.setattr(os, "isatty", lambda descriptor: True)
    monkeypatch.setattr(os, "get_terminal_size", lambda descriptor: os.terminal_size((30, 24)))
    terminal.table(("AGENT", "NOTE"), [("a" * 22, "conflicts with b"), ("b", "done")])
    assert capsys.readouterr().out.splitlines()[1:] == ["a" * 22, "    conflicts with b", f"{'b':<24}done"]
