"""The layout and the keys, without a terminal."""

import time
from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st
from wcwidth import wcswidth

from paw.dashboard import cells, frame, keys
from paw.dashboard.line_editor import LineEditor
from paw.dashboard.messages import Message
from paw.dashboard.picture import Health, Picture, Repository, Row
from paw.dashboard.preview import Preview
from paw.dashboard.screen import Page, Prompt, Screen
from paw.mail.log import Entry

PIECES = ["a", " ", "日本", "\x1b[2J", "\x1b]0;x\x07", "\r", "\n", "\t", "\x9b", "é", "👩\u200d💻", "❤\ufe0f"]
TEXT = st.lists(st.sampled_from(PIECES)).map("".join) | st.text(max_size=40)


class Shop:
    name = "shop"


SHOP = Repository(Shop(), None)


def message(text):
    return Message(text, text, text, text, "", text, Entry(1, 0, text, text, None, {}))


def picture(rows, messages=()):
    wave = {"last_progress_unix_secs": 0, "stall_threshold_seconds": 0}
    return Picture(rows, messages, {SHOP: Health(SimpleNamespace(status="active"), "up", wave)})


def rows(count):
    return [Row(SHOP, f"a-{at}", f"agent{at}.", "idle", "", time.time()) for at in range(count)]


def shown(seen, screen, width=80, height=8):
    return ["".join(span.text for span in line) for line in frame.render(seen, screen, "", width, height)]


@given(TEXT, st.integers(0, 30), st.integers(1, 220), st.integers(1, 60), st.sampled_from("tlpda"))
def test_any_text_fills_the_screen_and_no_more(text, count, width, height, mode):
    row = Row(SHOP, "a-b", text, text, text * 9, 0, True, text)
    screen = Screen(text, True, 20)
    screen.everywhere = count % 2 == 1
    screen.preview = Preview("a-b", "screen", [cells.Span(text * 9)] * count)
    screen.in_log = mode == "l"
    screen.page = Page(text, [cells.Span(text * 9)]) if mode == "p" else None
    screen.prompt = {"d": Prompt(text, print, LineEditor(text * 9), text), "a": Prompt(text, print)}.get(mode)
    lines = shown(picture([row] * count, [message(text)] * count), screen, width, height)
    assert len(lines) == height
    assert all(0 <= wcswidth(line) <= width and "\x1b" not in line for line in lines)


@given(TEXT, st.integers(2, 30))
def test_wrapping_loses_nothing(text, width):
    pieces = list(cells.wrapped(text, width))
    assert "".join(pieces) == cells.clean(text)
    assert all(cells.width(piece) <= width for piece in pieces)


def test_every_one_of_many_agents_can_be_reached_on_eight_lines():
    seen, screen = picture(rows(25)), Screen("shop", True, 20)
    assert "↓19 more" in shown(seen, screen)[-1]
    for at in range(25):
        assert any(line.startswith(f"▸ agent{at}.") for line in shown(seen, screen))
        keys.press("j", seen, screen, None)


def test_the_selection_follows_its_agent_when_rows_move():
    screen = Screen("shop", True, 20)
    keys.press("j", picture(rows(4)), screen, None)
    assert any(line.startswith("▸ agent1.") for line in shown(picture(rows(4)[::-1]), screen))


def test_the_message_panel_keeps_to_its_configured_height():
    messages = [message("busy")] * 50
    for visible, height, expected in ((True, 3, 3), (True, 20, 20), (False, 20, 0)):
        lines = shown(picture(rows(2), messages), Screen("shop", visible, height), 160, 50)
        assert sum("busy" in line for line in lines) == expected
