"""The preview, answering dialogs, the keys that run other programs, and all repositories at once."""

import json
import sys
import time
from pathlib import Path

import pytest

from paw.ai_clis import hooks
from paw.dashboard import messages
from paw.delivery import activity, dialogs
from paw.errors import Forbidden, PawError
from paw.mail import log, protocol
from paw.ops import callers, dashboard
from paw.panes import live
from tests.dashboard.test_dashboard import Pane, ask, opened
from tests.world import PAW, wait_for

MENU = "Run `{}`?\n❯ 1. Yes\n  2. Yes, and don't ask again\n  3. No"
PERSON = callers.of_member("supervisor")


def with_asker(world, broker=True):
    world.program("asker", f"exec {sys.executable} {Path(__file__).with_name('asker.py')}")
    world.configure('[clis.asker]\ncommand = "asker"', broker=broker)
    [tree] = world.start("feat/a", args=["--cli", "asker"])
    return tree


def show(project, tree, text):
    """Have the CLI show a dialog, and return it as the dashboard would read it."""
    (tree / "dialog.new").write_text(text)
    (tree / "dialog.new").rename(tree / "dialog")
    here = live.look(project)

    def read():
        dialog = dialogs.read(project, here.tmux, project.agent("feat/a"), here.parts["feat-a"])
        return dialog if dialog and text.endswith("\n".join(dialog.lines).strip()) else None

    return wait_for(read)


def test_a_key_goes_only_to_the_dialog_that_was_shown(world, project):
    tree = with_asker(world, broker=False)
    agent = project.agent("feat/a")
    harmless = show(project, tree, MENU.format("echo a >> log"))
    assert harmless.choices == {"1": "Yes", "2": "Yes, and don't ask again", "3": "No"}
    harmful = show(project, tree, MENU.format("echo a > log"))
    with pytest.raises(PawError, match="nothing was sent"):
        dashboard.answer_dialog(project, PERSON, agent, harmless, "1")
    with pytest.raises(Forbidden):
        dashboard.answer_dialog(project, PERSON._replace(is_ai=True), agent, harmful, "1")
    project.agents.update_activity(agent.id, since=time.time())  # the same question, asked again
    with pytest.raises(PawError, match="nothing was sent"):
        dashboard.answer_dialog(project, PERSON, agent, harmful, "1")
    assert show(project, tree, "Do you trust this folder?\n❯ 1. Yes\n  2. No").choices == {}
    rule = "─" * 40
    boxed = show(project, tree, f"Earlier talk\n{rule}\n rm -r data\n {rule[1:]}\n{MENU.format('ls')}")
    assert boxed.lines[:2] == [rule, " rm -r data"]
    assert not (tree / "keys").exists()

    assert dashboard.answer_dialog(project, PERSON, agent, show(project, tree, "Overwrite it? [y/N]"), "n") == "no"
    assert (tree / "keys").read_text() == "n"


def test_the_messages_say_what_happened_and_leave_out_the_bookkeeping(project):
    def publish(kind, **payload):
        log.append(project.db, protocol.message(kind, "feat-a", **payload), "feat-a", None)

    publish("question", question="Which rate?")
    with project.db.transaction():
        for _ in range(600):
            publish("status", status="working", modified_files=["a.py"])
    publish("status", status="working", message="Writing tests")
    reader = messages.Reader(project)
    reader.latest([], {"feat-a": "feat/a"})
    publish("artifact", status="done", modified_files=["a.py"])
    said = [f"{one.about} {one.event} {one.text}" for one in reader.latest([], {"feat-a": "feat/a"})]
    assert said == ["feat/a is done a.py", "feat/a says Writing tests", "feat/a asks Which rate?"]
    assert len(reader.latest(["agent.status"], {})) == 500


@pytest.mark.slow
def test_a_dialog_is_previewed_and_answered_in_two_keys(world, project):
    tree = with_asker(world)
    pane = opened(world, project)
    show(project, tree, MENU.format("make clean"))
    pane.shows("1 needs you", "feat/a: dialog", "3. No")
    pane.press("3")
    pane.shows("press A and then 3")
    pane.press("A")
    pane.shows("Answer with 1 2 3")
    show(project, tree, MENU.format("make install"))
    pane.press("1")
    pane.shows("nothing was sent", "2. Yes, and")
    pane.press("A")
    pane.shows("Answer with 1 2 3", "make install")
    pane.press("3")
    pane.shows("✓ Answer feat/a: No")
    assert (tree / "keys").read_text() == "3"

    agent = project.agent("feat/a")
    report = hooks.read(json.dumps({"last_assistant_message": "It is clean now."}))
    activity.hear(project, agent.id, agent.launch.id, "stop", report, time.time())
    pane.shows("1 unread", "“It is clean now.”", "feat/a: screen")
    pane.press("j")
    pane.lacks("unread")


@pytest.mark.slow
def test_the_keys_that_add_a_task_and_open_other_programs(world, project):
    world.program("edit", 'if [ "$1" = . ]; then touch edited; else printf "\\nand its tests\\n" >> "$1"; fi')
    world.env["EDITOR"] = "edit"
    [tree] = world.start("feat/a")
    world.commit({"cart.py": "total = 1\n"}, tree)
    pane = opened(world, project)
    pane.shows("+1")
    pane.press("e")
    wait_for((tree / "edited").exists)
    pane.shows("? help")
    pane.press("!")
    pane.shows("`exit` returns")
    pane.press("touch from-shell; exit", "Enter")
    wait_for((tree / "from-shell").exists)
    pane.shows("? help")
    pane.press("R")
    pane.shows("total = 1")
    pane.press("q")
    pane.shows("git-paw dashboard", "n new")
    pane.press("P")
    pane.shows("Push UNTESTED for a pull request: feat/a at")
    pane.press("n", "n", "the parser", "C-a", "Fix ", "C-g")
    pane.shows("Fix the parser⏎and its tests")
    pane.press("Enter")
    pane.shows("✓ add")
    assert "Fix the parser\nand its tests" in [task.prompt.strip() for task in project.tasks.all()]


@pytest.mark.slow
def test_one_dashboard_shows_and_steers_every_repository(world, project):
    world.start("feat/a")
    window = ["new-session", "-d", "-x", "100", "-y", "30", "-P", "-F", "#{pane_id}", "-c", world.home]
    pane = Pane(world, world.tmux(*window, *PAW, "dashboard", "--all-repos"))
    pane.shows("1 repository", "feat/a")
    other = world.make_repo("blog")
    world.paw("start", "--background", "--branches", "feat/a", "--cli", "dummy", cwd=other)
    pane.shows("2 repositories", "blog")

    ask(project, "feat-a", "Which rate?")
    pane.shows("1 needs you")
    pane.press("j", "s")
    pane.shows("Stop feat/a of blog?")
    pane.press("y")
    pane.shows("1 stopped")
    assert live.look(project).views[0].running

    own = opened(world, project)
    own.press("*")
    own.shows("2 repositories")
    own.press("*")
    own.lacks("blog")
