"""Agents that an API error, a usage limit or a reboot has cut off."""

import json
import time

import pytest

from paw.ai_clis import failures
from paw.ai_clis.profile import Look
from paw.ai_clis.profiles import claude, codex, gemini
from paw.automation.unattended import drive
from paw.panes import live
from tests.automation.test_drive import driving, items
from tests.dashboard.test_dashboard import opened
from tests.session.test_notify import RECORDER, notices
from tests.world import wait_for

CODEX_BOX = "\n────\n› Ask Codex to do anything\n────\n  ? for shortcuts"
CODEX_LIMIT = "› go\n■ You’ve hit your usage\nlimit. Upgrade to Pro"


@pytest.mark.parametrize(
    ("look", "screen", "kind"),
    [
        (
            codex.PROFILE.look,
            "› go\n■ unexpected status 529: Overloaded" + CODEX_BOX,
            "api-error",
        ),
        (codex.PROFILE.look, CODEX_LIMIT + CODEX_BOX, "usage-limit"),
        (codex.PROFILE.look, CODEX_LIMIT + "\n› again\n• Done." + CODEX_BOX, None),
        (codex.PROFILE.look, "› go\n■ Conversation interrupted - tell the model what to do" + CODEX_BOX, None),
        (codex.PROFILE.look, "• I handled these:\n  ■ API Error: 429" + CODEX_BOX, None),
        (claude.PROFILE.look, "❯ go\n∷ API Error: Request rejected (429)\n────\n❯ \n────", "usage-limit"),
        (claude.PROFILE.look, "❯ go\n● API Error: 529 is now retried.\n────\n❯ \n────", None),
        (gemini.PROFILE.look, " > go\n✕ [API Error: bad]\n▄▄▄▄\n >   Type your message\n▀▀▀▀", "api-error"),
        (Look(), "API Error: 529 Overloaded\n> ", "api-error"),
        (Look(), "Claude usage limit reached. It resets at 5pm\n> ", "usage-limit"),
        (Look(), "You've hit your limit\nTry later\n────\n> \n────\n? for shortcuts", "usage-limit"),
        (Look(unavailable=["no tokens left"]), "Sorry, no tokens left\n> ", "usage-limit"),
        (Look(), "I added a retry for each API error and usage limit.\n> ", None),
        (Look(), "API Error: 529\n> again\nok\n> ", None),
    ],
)
def test_only_an_error_that_ends_the_conversation_counts(look, screen, kind):
    failure = failures.on_screen(screen.split("\n"), look)
    assert (failure and failure.kind) == kind


def rows(world):
    return {row["branch"]: row for row in world.json("list")["agents"]}


def hook(world, tree, verb, event, **fields):
    env = world.launches(tree)[-1]["env"]
    world.run("sh", env["GIT_PAW_HOOK"], verb, env=env, input=json.dumps({"hook_event_name": event, **fields}))


@pytest.mark.slow
def test_a_usage_limit_shows_everywhere_ends_no_run_well_and_one_key_continues(world, project, monkeypatch):
    monkeypatch.setattr(drive, "GRACE_SECONDS", 0)
    world.configure(RECORDER)
    [tree] = world.start("a", args=["--supervisor", "--prompt", "the task"])
    world.wait_state("a", "idle")
    world.commit({"half.txt": ""}, tree)
    world.run(".git-paw/scripts/sweep.sh", "status")  # the broker is up
    hook(world, tree, "halt", "StopFailure", error="rate_limit", last_assistant_message="Resets at 5pm")

    row = rows(world)["a"]
    assert (row["needs_person"], row["interrupted"]) == (True, "usage-limit")
    said = "cut off by a usage limit (`git paw continue`): Resets at 5pm"
    for command in (["status"], ["list"], ["info", "a"]):
        assert said in world.paw(*command).stdout
    assert wait_for(lambda: notices(world)) == [f"git-paw: shop|normal|a was {said}"]

    with driving(project, landing=False) as loop:
        assert loop.result(30).outcome == "stuck"
    assert f"[usage-limit] a: {said}" in items(project)

    pane = opened(world, project)
    pane.shows("▲ cut off", "c continue")
    pane.press("c")
    assert "cut off by a usage limit" in world.inputs(tree)[0]
    wait_for(lambda: not rows(world)["a"]["needs_person"])
    assert "was not cut off" in world.paw("continue", "a", code=1).stderr


@pytest.mark.parametrize("commands", [["continue"], ["start", "continue a"], ["restart a"]])
def test_a_reboot_cuts_off_only_those_at_work(world, project, commands):
    world.configure("", broker=False)
    a, b, c = world.start("a", "b", "c", args=["--prompt", "the task"])
    for tree in (a, b, c):
        hook(world, tree, "prompt", "UserPromptSubmit")
    hook(world, b, "stop", "Stop")
    world.paw("stop", "c")
    world.tmux("kill-server")
    wait_for(lambda: not live.look(project).home)

    for command in commands:
        needs = {branch: (row["needs_person"], row["interrupted"]) for branch, row in rows(world).items()}
        assert needs == {"a": (True, "reboot"), "b": (False, None), "c": (False, None)}
        world.paw(*command.split())
    [prompt] = world.inputs(a)
    assert "cut off by a reboot" in prompt and prompt.endswith("the task")
    wait_for(lambda: not rows(world)["a"]["interrupted"])
    assert not world.events(b, "input")


def test_an_agent_whose_work_has_landed_is_restarted_after_a_reboot_and_not_set_going(world, project):
    world.configure("", broker=False)
    [tree] = world.start("a")
    hook(world, tree, "prompt", "UserPromptSubmit")
    world.commit({"new.txt": "new\n"}, tree)
    world.paw("land", "a", "--no-gates")
    world.tmux("kill-server")
    wait_for(lambda: not live.look(project).home)
    world.paw("restart", "a")
    assert rows(world)["a"]["state"] == "landed"
    assert not rows(world)["a"]["queued_messages"]


def test_an_agent_is_heard_and_told_after_the_clock_was_set_back(world, project):
    [tree] = world.start("a")
    world.wait_state("a", "idle")
    tomorrow = time.time() + 24 * 3600
    project.agents.update_activity("agent-a", state="working", since=tomorrow)
    assert "delivered" in world.paw("tell", "a", "hello", "--wait").stdout
    project.agents.update_activity("agent-a", state="working", since=tomorrow)
    hook(world, tree, "halt", "StopFailure")
    assert project.agents.get("agent-a").activity.halted
