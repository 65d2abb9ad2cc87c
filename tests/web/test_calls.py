"""The page's calls, on real repositories."""

import base64
import os

import pytest

from paw.web.diffs import MAX_LINE_CHARACTERS, PAGE_ROWS
from tests.dashboard.test_watching import MENU, show, with_asker
from tests.web.kit import Served
from tests.world import wait_for

LINES = "".join(f"value_{number} = {number}\n" for number in range(1, 41))


def opened(page, label):
    """Return a review's files by name, and the arguments that name its diff."""
    subject = page.subject(label)
    outline = page("outline", **subject)
    ends = subject | {"tip": outline["tip"], "before": outline["before"]}
    return {file["name"]: file for file in outline["files"]}, ends


def rows_of(page, ends, file, **more):
    return page("file", **ends, old_path=file["old"]["path"], path=file["new"]["path"], **more)


def text_of(side):
    return "".join(text for text, _, _ in side["pieces"])


def test_a_comment_stays_on_its_own_line_among_lines_that_read_alike(world, crew, served):
    world.commit({"f.c": "old\n" + "}\n" * 30})
    crew.add("a", {"f.c": "new\n" + "}\n" * 30})
    page = served.enter()
    _, ends = opened(page, "a")
    page("comment", **ends, path="f.c", line=25, last_line=26, text="Seen in the whole file")
    page("comment", **ends, path="f.c", line=1, last_line=1, text="Why?")
    page("comment", **ends, path="f.c", line=1, last_line=1, removed_from=ends["before"], text="Why?")
    anchors = [tuple(one["anchor"].values()) for one in page("standing", **ends)["comments"]]
    assert anchors == [("new", 25, 26), ("new", 1, 1), ("old", 1, 1)]


def test_a_review_is_read_a_page_at_a_time_and_shares_its_comments_with_the_terminal(world, crew, served):
    world.commit({"old.py": LINES})
    odd = os.fsdecode(b":*\n\xff.txt")
    agent = crew.add("a", {"long.py": "x = 1\n" * (PAGE_ROWS + 10)})
    world.git("mv", "old.py", "new.py", cwd=agent.path)
    world.write({"new.py": LINES.replace("= 20", "= 'twenty'"), odd: "a\u202eb", "min.js": "x" * 50_000}, agent.path)
    (agent.worktree / "logo.PNG").write_bytes(bytes(range(256)))
    world.git("add", "-A", cwd=agent.path)
    world.git("commit", "-qm", "More", cwd=agent.path)
    page = served.enter()
    files, ends = opened(page, "a")

    assert files["new.py"]["facts"] == ["renamed from old.py"]
    [change] = [row for row in rows_of(page, ends, files["new.py"])["rows"] if row["kind"] == "change"]
    assert ["'twenty'", "string", True] in change["new"]["pieces"] and ["20", "value", True] in change["old"]["pieces"]
    assert rows_of(page, ends, files["new.py"], whole=True)["total"] == 41
    first = rows_of(page, ends, files["long.py"])
    last = rows_of(page, ends, files["long.py"], start=first["next"])
    assert len(first["rows"]) == PAGE_ROWS and last["rows"][-1]["new"]["number"] == PAGE_ROWS + 10 and not last["next"]
    side = rows_of(page, ends, files[":*␊<FF>.txt"])["rows"][1]["new"]
    assert text_of(side) == "a<U+202E>b" and side["unended"]
    side = rows_of(page, ends, files["min.js"])["rows"][1]["new"]
    assert (len(text_of(side)), side["left_out"]) == (MAX_LINE_CHARACTERS, 50_000 - MAX_LINE_CHARACTERS)
    page("file", 400, **ends, old_path="\ud800", path="\ud800")

    images = page("images", **ends, old_path="logo.PNG", path="logo.PNG")
    assert images["new"]["address"] == "data:image/png;base64," + base64.b64encode(bytes(range(256))).decode()

    page("comment", **ends, path="new.py", line=19, last_line=21, text="Why?")
    page("comment", **ends, path="old.py", line=20, last_line=20, removed_from=ends["before"], text="Keep it")
    page("viewed", **ends, **files[":*␊<FF>.txt"]["new"], viewed=True)
    assert [one["text"] for one in world.json("review", "a")["comments"]] == ["Why?", "Keep it"]
    world.commit({"new.py": "# moved down\n" + LINES.replace("= 20", "= 'twenty'")}, cwd=agent.path)
    page("approve", **ends)
    standing = page("standing", **ends | {"tip": crew.tip("a")})
    assert (standing["review"], standing["reviewed_tip"]) == ("changed", ends["tip"])
    anchors = [tuple(one["anchor"].values()) for one in standing["comments"]]
    assert anchors == [("new", 20, 22), ("old", 20, 20)]
    assert [entry["path"] for entry in standing["viewed"]] == [odd]
    assert list(opened(page, "a")[0]) == ["new.py"]

    page("approve", 400, **ends | {"tip": "a"})
    assert "has been removed" in page("approve", 400, **ends | {"uid": "an earlier one"})["error"]


@pytest.mark.slow
def test_what_lands_is_the_commit_that_was_read_and_undo_takes_it_back(world, crew, served):
    agent = crew.add("a")
    page = served.enter()
    _, ends = opened(page, "a")
    start = crew.tip()
    world.commit({"unread.txt": "new\n"}, cwd=agent.path)
    page("run", 400, **page.subject("a"), command="land")
    page("run", 400, **ends, command="purge")
    assert "has moved on" in page.finished(page("run", **ends, command="pr"))["text"]
    assert page.finished(page("run", **ends, command="land"))["state"] == "succeeded"
    assert crew.files() == {"a.txt"}

    landing = page("undoable", **ends)["landing"]
    page("undo", 400, **ends, landing=start)
    assert page.finished(page("undo", **ends, landing=landing["commit"]))["state"] == "succeeded"
    assert crew.tip() == start

    assert page.finished(page("run", **ends, command="remove"))["state"] == "succeeded"
    checkpoint = page("undoable", **ends)["checkpoints"][0]
    assert page.finished(page("undo", **ends, checkpoint=checkpoint["id"], branch="a"))["state"] == "succeeded"
    assert (agent.worktree / "unread.txt").exists()


@pytest.mark.slow
def test_a_conflict_is_shown_from_both_sides_with_what_is_uncommitted(world, crew, served):
    world.commit({"f.py": LINES, "gone.txt": "one\n"})
    crew.add("a", {"f.py": LINES.replace("= 20", "= 'a'"), "gone.txt": "two\n"})
    other = crew.add("b", {})
    world.write({"f.py": "# first\n" + LINES.replace("= 20", "= 'b'")}, other.path)
    (other.worktree / "gone.txt").unlink()
    page = served.enter()
    subject = page.subject("a")
    page("scan", **subject)
    [link] = page.board_when(lambda board: board["repositories"][0]["links"])
    assert (link["kind"], link["about"]) == ("conflict", ["f.py", "gone.txt"])

    changed, gone = page("conflict", **subject, one="b", other="a")["files"]
    clashing = [
        (line["number"], text_of(line)) for side in changed["sides"] for line in side["lines"] if line["clashes"]
    ]
    assert clashing == [(21, "value_20 = 'b'"), (20, "value_20 = 'a'")]
    assert [side["exists"] for side in gone["sides"]] == [False, True]

    world.commit({"f.py": LINES.replace("= 20", "= 'main'")})
    [with_base] = page("conflict", **subject, one="a", other="main")["files"]
    assert "value_20 = 'main'" in map(text_of, with_base["sides"][1]["lines"])


@pytest.mark.slow
def test_a_session_that_starts_later_appears_and_only_the_dialog_shown_is_answered(world, project, served):
    page = served.enter()
    assert page.board_when(lambda board: [board])[0]["rows"] == []
    tree = with_asker(world, broker=False)
    subject = page.subject("feat/a")

    show(project, tree, MENU.format("ls"))
    key = page.row("feat/a", lambda row: row["at_dialog"])["key"]
    harmless = page("preview", row=key)["dialog"]
    show(project, tree, MENU.format("rm -r data"))
    assert "nothing was sent" in page("choose", 400, **subject, dialog=harmless["id"], key="1")["error"]
    assert not (tree / "keys").exists()
    assert page("choose", **subject, dialog=page("preview", row=key)["dialog"]["id"], key="3") == {"said": "No"}


@pytest.mark.slow
def test_a_repository_that_is_moved_leaves_the_board_until_it_is_back(world, served):
    world.start("a")
    page = served.enter()
    page.row("a", lambda row: row["state"] == "idle")
    moved = world.repo.rename(world.base / "moved")
    page.board_when(lambda board: "moved or deleted" in board["trouble"] and not board["rows"])
    moved.rename(world.repo)
    page.board_when(lambda board: board["rows"] and not board["trouble"])


@pytest.mark.slow
def test_a_broken_config_is_named_on_the_board_until_it_is_mended(world):
    world.start("a")
    world.write({".git-paw/config.toml": "[[["})
    with Served(world) as served:
        page = served.enter()
        page.board_when(lambda board: "not valid TOML" in board["trouble"])
        (world.repo / ".git-paw/config.toml").unlink()
        page.board_when(lambda board: board["rows"] and not board["trouble"])


@pytest.mark.slow
def test_enter_prints_another_address(world):
    screen = world.terminal("git paw web --port 0", 120)
    wait_for(lambda: "Enter prints another" in screen(), explain=screen)
    world.tmux("-L", "terminal", "send-keys", "Enter")
    wait_for(lambda: len({word for word in screen().split() if "#key=" in word}) == 2, explain=screen)


@pytest.mark.slow
def test_the_first_task_of_a_repository_starts_its_session(world):
    with Served(world, cwd=world.repo) as served:
        page = served.enter()
        [shop] = page("repositories")
        assert page("choices", repository=shop["key"])["default_cli"] == "dummy"
        refused = page.finished(page("add", repository=shop["key"], text="Work", branch="--help"))
        assert refused["state"] == "failed" and "--help" in refused["text"]
        job = page("add", repository=shop["key"], text="Say `hi` $HOME", branch="first")
        assert page.finished(job)["state"] == "succeeded"
    assert "Say `hi` $HOME" in world.launches(world.agents()["first"]["worktree_path"])[0]["args"][-1]
