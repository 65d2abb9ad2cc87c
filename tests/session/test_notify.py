"""Notifications, and the marks on the panes of agents that need a person."""

import time

import pytest

from paw.config.settings import Notifications
from paw.mail import deliveries, post, protocol
from paw.panes import live
from paw.state import tables
from paw.status import notify
from tests.world import wait_for

ODD = "-u $(touch ran) `touch ran` <b>&\\n #(touch ran) #[fg=red] 100%d"
RECORDER = """[notifications]
on_stopped = true
command = 'printf "%s\\n" "$GIT_PAW_NOTIFY_TITLE|$GIT_PAW_NOTIFY_PRIORITY|$GIT_PAW_NOTIFY_MESSAGE" >> "$HOME/notices"'
"""


def notices(world):
    path = world.home / "notices"
    return path.read_text().splitlines() if path.exists() else []


def test_a_command_gets_the_text_as_data_within_the_limits(world, project):
    world.configure(RECORDER + "max_per_hour = 2")
    assert world.paw("notify", "--title", "T", "--", ODD).stdout == "Sent through command.\n"
    assert notify.send(project, ODD, "T").reason == notify.DUPLICATE
    assert notify.send(project, "second\x1b[2J").sent
    assert notify.send(project, "third").reason == notify.LIMITED
    assert notify.send(project, "urgent", priority="high").sent
    assert notices(world) == [f"T|normal|{ODD}", "git-paw|normal|second", "git-paw|high|urgent"]
    assert not (world.repo / "ran").exists()
    assert "a worker may not" in world.paw("notify", "hi", env={"GIT_PAW_AGENT_ID": "feat-a"}, code=1).stderr


def test_a_failure_is_reported_and_does_not_count(world, project):
    world.configure("[notifications]\ncommand = 'echo no route; exit 3'")
    for _ in range(2):
        with pytest.raises(notify.PawError, match="status 3: no route"):
            notify.send(project, "hi")


def test_a_tracked_command_needs_consent(world):
    world.commit({".git-paw/config.toml": "[notifications]\ncommand = 'touch ran'\n"})
    assert "config trust" in world.paw("notify", "hi", code=1).stderr
    assert not (world.repo / "ran").exists()


@pytest.mark.parametrize(
    ("start", "end", "quiet_at"), [("22:00", "7:00", {0, 6, 22}), ("07:00", "22:00", {7, 21}), ("7:00", "7:00", set())]
)
def test_quiet_hours(start, end, quiet_at):
    settings = Notifications(quiet_hours_start=start, quiet_hours_end=end)
    for hour in (0, 6, 7, 21, 22):
        notice = notify.Notice("t", "m", "normal", time.mktime((2030, 6, 1, hour, 0, 0, 0, 0, -1)))
        assert notify.withheld(settings, notice, []) == (notify.QUIET if hour in quiet_at else None)
        assert notify.withheld(settings, notice._replace(priority="high"), []) is None


def test_notify_send_gets_no_option_or_markup(world, project):
    world.configure('[notifications]\nbackend = "notify-send"')
    world.program("notify-send", 'printf "%s\\n" "$@" > "$HOME/notices"')
    notify.send(project, "<b>a\\n", "-t", "high")
    assert notices(world)[1:] == ["--urgency=critical", "--", "-t", "&lt;b&gt;a\\\\n"]


def test_tmux_shows_the_text_as_it_is(world, project):
    world.configure('[notifications]\nbackend = "tmux"')
    world.tmux("new-session", "-d", "-s", "inner", "cat")
    assert notify.send(project, ODD).reason == notify.UNSEEN
    screen = world.terminal("tmux attach -t inner", 120)
    wait_for(lambda: world.tmux("list-clients"))
    assert notify.send(project, ODD).backend == "tmux"
    wait_for(lambda: f"git-paw: {ODD}" in screen(), 5, screen)


@pytest.mark.slow
def test_an_agent_that_needs_a_person_is_marked_and_announced_once(world, project):
    world.configure(RECORDER + '[layout]\nmode = "windows"')
    world.start("feat/a", env={"DUMMY_DIALOG": "1"})
    pane, usual = live.look(project).parts["feat-a"].id, world.tmux("show-options", "-gw")

    def marks():
        shown = world.tmux("display-message", "-p", "-t", pane, "#{@paw_mark}|#{pane_title}|#{window-status-format}")
        return ["▲" in part for part in shown.split("|")]

    def heard(*endings):
        wait_for(lambda: len(notices(world)) >= len(endings), explain=lambda: notices(world))
        assert len(notices(world)) == len(endings)
        assert all(ending in notice for ending, notice in zip(endings, notices(world), strict=True))

    wait_for(lambda: all(marks()), explain=marks)
    heard("feat/a is waiting for you")
    assert world.tmux("show-options", "-gw") == usual
    world.tmux("send-keys", "-t", pane, "2")
    wait_for(lambda: not any(marks()), explain=marks)
    assert world.tmux("display-message", "-p", "-t", pane, "#{pane_title}") == "feat/a"

    post.publish(project, protocol.message("question", "feat-a", question="Which port?"), "feat-a")
    heard("waiting", "feat/a asks: Which port?")
    assert all(marks())
    with project.db.transaction():  # so that only the record of what was told can prevent a repeat
        project.table(tables.NOTICES, notify.Notice).clear()
    world.paw("broker", "restart")
    with project.db.transaction():
        project.agents.update_activity("feat-a", relays=deliveries.MAX_RELAYS)
        deliveries.queue(project, "feat-a", "once more", "feat-b")
    heard("waiting", "asks", "its mail is held")
    assert "Which port" not in notices(world)[-1]
    world.paw("tell", "--raw", "feat/a", "/exit")
    heard("waiting", "asks", "held", "feat/a exited with status 0")
