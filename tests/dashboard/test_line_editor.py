"""The line editor, with the bytes that a terminal sends."""

import pytest
from blessed.keyboard import Keystroke
from hypothesis import given, settings
from hypothesis import strategies as st

from paw.dashboard import cells
from paw.dashboard.line_editor import LineEditor


def control(letter):
    return Keystroke(chr(ord(letter) - 96)).name


def alt(character):
    return Keystroke("\x1b" + character).name


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ([control("a"), "X"], "Xfix src/café.py now"),
        (["KEY_LEFT", "KEY_LEFT", "KEY_DELETE", "KEY_END", "!"], "fix src/café.py nw!"),
        ([control("w"), control("w")], "fix "),
        ([alt("b"), alt("\x7f")], "fix src/café.now"),
        (["KEY_HOME", alt("f"), control("k")], "fix"),
        (["KEY_HOME", alt("d"), control("e"), " ", control("y")], " src/café.py now fix"),
        ([alt("b"), control("u")], "now"),
        ([alt("\r"), "x", "KEY_F5"], "fix src/café.py now\nx"),
        (["KEY_UP", "KEY_UP", "KEY_UP"], "first"),
        (["KEY_UP", "KEY_DOWN", "KEY_DOWN"], "fix src/café.py now"),
    ],
)
def test_the_keys_of_a_shell(keys, expected):
    editor = LineEditor("fix src/café.py now", ["first", "second"])
    for key in keys:
        editor.press(key)
    assert editor.text == expected


def test_a_paste_keeps_its_lines_and_an_accent_goes_with_its_letter():
    editor = LineEditor()
    editor.insert("a\r\n\tb\x1b[2Je\u0301")
    editor.press("KEY_BACKSPACE")
    assert editor.text == "a\n\tb"


@settings(max_examples=40)
@given(st.text(), st.integers(0, 50), st.integers(2, 40))
def test_the_cursor_is_always_in_view(text, lefts, width):
    editor = LineEditor()
    editor.insert(text)
    for _ in range(lefts):
        editor.press("KEY_LEFT")
    line = editor.shown(width)
    assert sum(cells.width(span.text) for span in line) <= width
    assert [span for span in line if span.style == "reverse" and span.text]
