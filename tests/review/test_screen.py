import random

import pytest

from paw.dashboard import cells
from paw.dashboard.review import colours, frame, keys
from paw.dashboard.review.actions import Actions
from paw.errors import PawError
from paw.ops import review
from paw.review import comments, syntax
from paw.state.caller import Caller
from paw.state.model import SUPERVISOR
from tests.world import wait_for

PERSON = Caller(SUPERVISOR, "owner")


class Reader:
    """The review's screen without a terminal."""

    def __init__(self, project, agent):
        self.actions = Actions(project, PERSON, agent, lambda: None)
        self.view = self.actions.view
        self.colours = colours.Colours(self.actions.content_of)

    def lines(self, width=100, height=30):
        return frame.render(self.view, self.colours, width, height)

    def press(self, *pressed):
        for key in pressed:
            self.lines()
            keys.press(key, self.actions)
        return "\n".join("".join(span.text for span in line) for line in self.lines())


def test_a_comment_outside_the_hunks_is_not_set_under_a_line_that_reads_alike(world, project, crew):
    world.commit({"f.c": "old\n" + "}\n" * 30})
    agent = crew.add("a", {"f.c": "new\n" + "}\n" * 30})
    review.comment(project, PERSON, agent, [(comments.Place("f.c", 25, 25), "Far below")])
    assert "f.c:25: Far below" in Reader(project, agent).press()


@pytest.mark.slow
def test_any_keys_at_any_size_draw_only_text_that_fits(world, project, crew):
    world.commit({"old.py": "a = 1\nb = 2\n"})
    odd = 'x = "\x1b]0;title\x07\u202e"\r\n\t日本語' + "語e\u0301" * 900 + "\n" + "y" * 9000
    agent = crew.add("a", {"old.py": "a = 3\n", "\x1b[31m名\n.py": odd, "binary": "\0", "empty": ""})
    reader = Reader(project, agent)
    chance = random.Random(1)
    choices = [*"jjjjk bgGlh][}{)(nN/f?y語", "KEY_ENTER", "KEY_ESCAPE", "c"]
    for _ in range(400):
        keys.press(chance.choice(choices), reader.actions)
        width, height = chance.choice([(100, 30), (160, 45), (40, 8), (5, 2)])
        lines = ["".join(span.text for span in line) for line in reader.lines(width, height)]
        assert len(lines) == height
        assert all(cells.width(line) <= width and line.isprintable() for line in lines)
    assert '"␛]0;title␇<U+202E>"␍' in Reader(project, agent).press()


def test_a_comment_stays_with_its_code_through_a_restart_and_a_new_commit(world, project, crew):
    world.commit({"f.py": "keep\nold\n"})
    agent = crew.add("a", {"f.py": "keep\nnew\n"})
    read = crew.tip("a")
    reader = Reader(project, agent)
    reader.press("]", "c", *"why", "KEY_ENTER", *"/new", "KEY_ENTER", "c", *"rename", "KEY_ENTER")
    found = [(one.commit, one.line, one.removed, one.code) for one in reader.view.standing.comments]
    assert found == [(read, 2, True, ["old"]), (read, 2, False, ["new"])]

    world.commit({"f.py": "first\nkeep\nnew\n"}, cwd=agent.path)
    again = Reader(project, agent)
    assert [row.text for row in again.view.rows[-4:]] == ["old", "why", "new", "rename"]
    again.press("G", "c", *" it", "KEY_ENTER", "(", "x", "y")
    assert [one.text for one in again.view.standing.comments] == ["rename it"]
    with pytest.raises(PawError, match="not reviewed"):
        again.press("r")

    assert "It has committed again" in reader.press("a")
    assert reader.view.standing.reviewed_tip == read
    assert "since your last review: 1 file +1 -0" in reader.press("u")


@pytest.mark.slow
def test_a_withdrawn_commit_is_not_offered_for_landing(world, project, crew):
    agent = crew.add("a", {"f.py": "keep\nold\n"})
    reader = Reader(project, agent)
    world.write({"f.py": "keep\nnew\n"}, agent.path)
    world.git("commit", "--amend", "-am", "Amended", cwd=agent.path)

    with pytest.raises(PawError, match=r"no longer on its branch.*u shows"):
        reader.press("L")
    assert "L lands it" not in reader.press("a")
    assert "since your last review: 1 file +1 -1" in reader.press("u")
    reader.press("L", "y")
    assert reader.actions.to_land == crew.tip("a")


def test_only_what_is_shown_is_coloured(project, crew, monkeypatch):
    agent = crew.add("a", {"big.py": "".join(f"def f{number}(): pass\n" for number in range(20_000))})
    lexed = []
    real = syntax._lexed

    def counting(lexer, lines):
        for line in real(lexer, lines):
            lexed.append(line)
            yield line

    monkeypatch.setattr(syntax, "_lexed", counting)
    reader = Reader(project, agent)
    assert cells.Span("def", "magenta") in reader.lines()[5] and len(lexed) < 30
    assert "f19999" in reader.press("G") and len(lexed) < 30 + syntax.BLOCK_LINES


@pytest.mark.slow
def test_a_review_in_a_terminal_from_comment_to_landing(world):
    world.configure('[supervisor]\ntest_command = "true"')
    [tree] = world.start("a")
    world.commit({"cart.py": "total = 1\n"}, cwd=tree)
    screen = world.terminal("sh -c 'git paw review a; git paw review a; cat'", 100, 30)

    def press(*pressed, until):
        if pressed:
            world.tmux("-L", "terminal", "send-keys", *pressed)
        wait_for(lambda: until in screen(), explain=screen)

    press(until="total = 1")
    press("]", "c", "round it", "Enter", until="1 unsent")
    press("s", until="1 comment in one message")
    [text] = world.inputs(tree)
    assert "cart.py:1\n> total = 1\nround it" in text.replace("\r", "\n")

    world.commit({"cart.py": "total = 2\n"}, cwd=tree)
    press("q", until="since your last review")
    world.commit({"unread": "x\n"}, cwd=tree)
    press("L", until="newer commits are left out")
    press("y", until="Landed a")
    assert (world.repo / "cart.py").read_text() == "total = 2\n" and not (world.repo / "unread").exists()


@pytest.mark.slow
def test_a_comment_that_is_being_typed_outlasts_its_terminal(world, project, crew):
    agent = crew.add("a")
    screen = world.terminal("git paw review a")
    wait_for(lambda: "a.txt" in screen(), explain=screen)
    world.tmux("-L", "terminal", "send-keys", "c", "half typed")
    wait_for(lambda: "half typed" in screen(), explain=screen)
    world.tmux("-L", "terminal", "kill-server")
    [kept] = wait_for(lambda: comments.unsent(project, agent))
    assert kept.text == "half typed"
