"""The dashboard beside the real CLIs: their dialogs are answered from it, and it shows what they said."""

import pytest

from paw.panes import live
from tests.agents.steps import say, shell, tool
from tests.agents.world import PERMISSION, Pane
from tests.world import wait_for


def answer(dashboard, key, outcome):
    """A CLI ignores keys just as its dialog opens, so try again as a person would."""
    for _ in range(5):
        dashboard.wait("A answer ")
        dashboard.press("A")
        dashboard.wait("Answer with")
        dashboard.press(key)
        if dashboard.wait("[✓✗] Answer")[0].startswith("✓"):
            break
        dashboard.press("Escape")
    dashboard.wait(outcome)
    dashboard.press("Escape")


@pytest.mark.parametrize("cli", ["claude", "codex", "gemini"])
def test_a_permission_takes_two_keys_and_the_reply_is_shown(world, project, cli):
    world.settings(".claude/settings.json", {"permissions": {"defaultMode": "default"}})
    world.configure('worktree_placement = "child"\n[supervisor]\nagent_approval = "manual"')
    steps = f"{shell('touch one', escalate=True)} {say('It is there now')}"
    [tree] = world.start("feat/a", args=["--cli", cli, "--prompt", f"task-a {steps}"])
    if cli == "codex":
        world.pane("feat/a").accept_hooks()
    dashboard = Pane(world, live.look(project).parts["dashboard"].id)
    world.pane("feat/a").wait(PERMISSION)
    dashboard.wait("feat/a: dialog.*touch one")
    assert not (tree / "one").exists()
    answer(dashboard, "1", "✓ Answer feat/a: (Yes|Allow once)")
    wait_for((tree / "one").exists, explain=dashboard.screen)
    dashboard.wait("“It is there now”.*feat/a: conversation.*touch one")
    assert world.json("list")["agents"][0]["last_reply"] == "It is there now"


def test_a_question_of_claude_codes_own_takes_two_keys(world, project, model):
    options = [{"label": "Card", "description": "To the card"}, {"label": "Credit", "description": "As credit"}]
    question = {"question": "How shall I refund?", "header": "Refund", "options": options, "multiSelect": False}
    world.start(
        "feat/a", args=["--cli", "claude", "--prompt", f"task-a {tool('AskUserQuestion', questions=[question])}"]
    )
    dashboard = Pane(world, live.look(project).parts["dashboard"].id)
    dashboard.wait("question: How shall I refund.*2. Credit")
    answer(dashboard, "2", "✓ Answer feat/a: Credit")
    wait_for(lambda: any('="Credit"' in sent.last for sent in model.requests))


@pytest.mark.parametrize("cli", ["opencode", "pi"])
def test_the_reply_of_a_cli_without_hooks_is_read_from_its_transcript(world, cli):
    world.configure('worktree_placement = "child"')
    world.start("feat/a", args=["--cli", cli, "--prompt", f"task-a {say('It is there now')}"])

    def listed():
        return world.json("list")["agents"][0]

    wait_for(lambda: listed()["last_reply"] == "It is there now", 150, listed)
    assert listed()["unread"]
