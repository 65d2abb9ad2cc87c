import os
import random
import re

import pytest

from paw.system import recording
from tests.world import wait_for

LOGS = ".git-paw/logs"


@pytest.fixture
def read(tmp_path):
    def read(raw, color=False):
        (tmp_path / "log").write_bytes(raw.encode())
        return "".join(recording.readable(recording.pieces_of([tmp_path / "log"]), color))

    return read


def test_choosing_a_log(world):
    assert "No log sessions" in world.paw("replay", "--list").stdout
    world.paw("replay", code=2)
    world.write(
        {
            f"{LOGS}/paw-z/feat--a.log": "earlier\n",
            f"{LOGS}/paw-shop/feat--a.log.1": "one \x1b[3",
            f"{LOGS}/paw-shop/feat--a.log": '1m"two"\r\n',
        }
    )
    os.utime(world.repo / LOGS / "paw-z/feat--a.log", (1, 1))
    (world.repo / LOGS / "paw-z/link.log").symlink_to(world.home / ".gitconfig")
    assert world.paw("replay", "--list").stdout == "paw-shop\n  feat/a\npaw-z\n  feat/a\n"
    assert world.json("replay", "feat/a")["text"] == 'one "two"\n'
    assert world.paw("replay", "feat--a", "--session", "paw-z").stdout == "earlier\n"
    assert "there are: feat/a" in world.paw("replay", "feat/b", code=1).stderr
    assert "paw-shop, paw-z" in world.paw("replay", "feat/a", "--session", "..", code=1).stderr


def test_full_screen_output_stays_readable(read):
    assert (
        read("\x1b[?25l\x1b]0;title\x07Do\x1b[1Cyou\x1b[9Gwant\r\x1b[1Bto?\r\n\r\nYes") == "Do you want\nto?\n\nYes\n"
    )
    assert read("\x1b[2J\x1b[1;1HRun\x1b[1;5Htests\x1b[3;1Hok\x1b[K") == "Run tests\nok\n"
    assert read("10%\r20%\r\nlx\b \bs\r\r\n") == "10%\n20%\nls\n"


def test_only_colours_are_kept(read):
    assert read("\x1b[1;31mred\x1b]52;c;eA==\x07\x1b[2J\x1b[>4;2m\n", color=True) == "\x1b[1;31mred\n\x1b[0m"


def test_pieces_may_end_anywhere(read, monkeypatch):
    chance = random.Random(3)
    bits = ["猫", "a", " ", "\r\n", "\x1b[31m", "\x1b[2C", "\x1b[?25h", "\x1b[4;1H", "\x9b", "\x07"]
    for _ in range(40):
        raw = "".join(chance.choices(bits[chance.randrange(2) :], k=300))
        monkeypatch.undo()
        whole = read(raw, color=True)
        assert not re.search("[\x00-\x09\x0b-\x1f\x9b]", re.sub("\x1b\\[\\d+m", "", whole))
        monkeypatch.setattr(recording, "PIECE", chance.randrange(1, 50))
        monkeypatch.setattr(recording, "_LONGEST_ESCAPE", 16)
        assert read(raw, color=True).split() == whole.split()


def test_quitting_the_pager_early(world):
    world.write({f"{LOGS}/s/a.log": "\x1b[31mred line\r\n" * 200_000})
    world.tmux("new-session", "-d", "git-paw replay a --color; echo ended $?; cat")
    wait_for(lambda: "\x1b[31mred line" in world.tmux("capture-pane", "-pe"))
    world.tmux("send-keys", "q")
    wait_for(lambda: "ended 0" in world.tmux("capture-pane", "-p"))
