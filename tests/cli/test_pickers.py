import sys

import pytest

from paw.cli import filtered_list, pickers
from paw.errors import UsageError
from tests.world import wait_for

PROGRAM = """
from paw.cli.pickers import pick_many, pick_one
from paw.errors import UsageError
while call := input("call> "):
    try:
        print("gave", eval(call))
    except UsageError as error:
        print("refused", error)
"""


@pytest.fixture
def ask(world):
    """Calls a picker in an 80x24 pane; returns `press(*keys, until=text)`, which gives the screen."""
    world.tmux("new-session", "-d", "-x", "80", "-y", "24", sys.executable, "-c", PROGRAM)

    def screen():
        return world.tmux("capture-pane", "-p")

    def press(*keys, until):
        if keys:
            world.tmux("send-keys", *keys)
        return wait_for(lambda: until in (shown := screen()) and shown, explain=screen)

    def ask(call):
        wait_for(lambda: screen().endswith("call>"), explain=screen)
        press(f"print(end='\\033[H\\033[2J') or {call}", "Enter", until="enter · esc")
        return press

    return ask


def test_one_of_two_thousand(ask):
    call = "pick_one('Branch', {f'feat/{n}': n for n in range(2000)}, 1500)"
    press = ask(call)
    assert "> feat/1500" in press(until="1501/2000")
    assert "> feat/1999" in press("End", until="2000/2000")
    press("Down", "PageDown", "Up", until="> feat/11\n")
    assert press("Enter", until="gave 11").startswith("Branch: feat/11\ngave")
    press = ask(call)
    press("f", "x", until="no match")
    press("BSpace", "777", until="1/2 ")
    press("Down", "Enter", until="gave 1777")


def test_many_with_new_entries(ask):
    call = "pick_many('Branches', {'main': 1, 'feat/auth': 2, 'feat/api': 3}, new=str.upper)"
    press = ask(call)
    press("api", "Space", "feat/ah", until="> [ ] feat/ah (new)\n   [ ] feat/auth")
    press("Space", "main", "Space", until="3 ticked")
    press("Space", "Enter", until="gave [3, 'FEAT/AH']")
    ask(call)("Down", "Enter", until="gave [2]")
    ask("pick_many('Branches', {}, new=str)")("größe", "Enter", until="gave ['größe']")


def test_cancelling(ask):
    for keys, message in (("Escape",), "cancelled"), (("C-c",), "cancelled"), (("zz", "Enter"), "nothing"):
        assert "[ ]" not in ask("pick_many('Specs', {'a': 1})")(*keys, until=f"refused {message}")


def test_labels_stay_text_on_one_line(ask):
    press = ask(r"pick_one('Spec {x}', {'{a}\x1b[2J\nb': 1, '猫' * 99: 2, 'c': 3})")
    lines = press(until="1/3").split("\n")
    assert lines[:4] == ["[?] Spec {x}:", " > {a} b", "   " + "猫" * 38, "   c"]


def test_a_small_pane_keeps_the_question_and_the_cursor_in_view(world, ask):
    world.tmux("resize-window", "-x", "50", "-y", "7")
    press = ask("pick_one('Branch', {f'feat/{n}': n for n in range(40)}, 20)")
    lines = press("Down", until="22/40").split("\n")
    assert (lines[0], lines[4], len(lines)) == ("[?] Branch:", " > feat/21", 6)
    assert press("x" * 80 + "end", until="end\n   no match").count("\n") == 1


def test_closest_matches_come_first():
    assert filtered_list.matching("api", ["a-p-i", "web", "x/API", "api"]) == ["api", "x/API", "a-p-i"]


def test_without_a_terminal():
    with pytest.raises(UsageError, match="no terminal"):
        pickers.pick_one("CLI", {"a": 1})
