import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from paw.ai_clis import hooks, registry, screen
from paw.config.settings import Settings

RULE = "─" * 30


def reading(cli, text, title="", still=True):
    """A ▮ marks the cursor."""
    lines = text.split("\n")
    row = next((at for at, line in enumerate(lines) if "▮" in line), len(lines))
    cursor = (lines[row].index("▮") if row < len(lines) else 0, row)
    shown = screen.Screen([line.replace("▮", "") for line in lines], cursor, title)
    return screen.read(shown, registry.profile(Settings(), cli).look, still)


@pytest.mark.parametrize(
    "text",
    [
        "Do you trust this folder?\n> 1. No, exit\n  2. Yes",
        "Trust the files here? [y/N] ▮",
        "Add .aider* to .gitignore? (Y)es/(N)o [Yes]: ▮",
        "Allow it?\n1) Yes\n2) No\nChoice: ▮",
        "Allow it?\n1) Yes\n2) No\n> ▮",
        "Run it?\n ❯ Yes\n   No\n use the arrows",
        "Run it?\n 1. Allow\n 2. Always allow\n 3. Tell me more",
        "Do you trust this folder? (y/n)\n> ▮",
        "Open this directory\n(*) Quit\n( ) Go on",
        "How to log in\n❯ 1. Browser\n  2. API key",
        "Update available!\n  1. Update now\n› 2. Skip\n\nuse the arrows",
        "A theme:\n> Dark\n  Light",
        "Welcome. Press Enter to log in",
    ],
)
def test_dialogs_of_an_unknown_cli(text):
    assert reading("aider", text).shows == "dialog"


@pytest.mark.parametrize(
    ("cli", "text", "shows", "draft"),
    [
        ("aider", "Trust? [y/N] y\nready\n> ▮", "prompt", False),
        ("aider", "Do you trust it?\n1. No\n2. Yes\nREADY\n▮", "nothing", False),
        ("aider", "thinking, esc to interrupt\ndone\narchitect> ▮", "prompt", False),
        ("aider", "thinking, esc to interrupt", "busy", False),
        *(("aider", f"hi\n{own}▮", "prompt", False) for own in ("You: ", "agent# ", "% ", "(x) ", "[x] ready")),
        ("aider", "What next? so: ▮", "prompt", True),
        ("aider", "> earlier\n  answer\n> ▮", "prompt", False),
        ("aider", "│ > Type here │\n╰──╯\n    folder ▮", "nothing", True),
        ("claude", "Paste code here if prompted > ▮", "nothing", False),
        ("aider", "> half▮", "prompt", True),
        ("aider", "> ▮at the start", "prompt", True),
        ("aider", "half a line▮", "nothing", True),
        ("claude", f"● Do you want to proceed?\n{RULE}\n❯\xa0\n{RULE}\n  ? for shortcuts", "prompt", False),
        ("claude", f"{RULE}\n❯\xa0\x1b[2mTry this\x1b[0m\n{RULE}\n  manual mode", "prompt", False),
        ("claude", f"{RULE}\n❯\xa0one\n  two\n{RULE}\n  manual mode", "prompt", True),
        ("claude", "❯ earlier\n Proceed?\n ❯ 1. Yes\n   2. No\n tab to amend · esc to\n cancel", "dialog", False),
        ("claude", "Make it the default?\n ❯ 1. Yes, do\n   2. No, thanks", "dialog", False),
        ("claude", f"● Which?\n1. Yes\n2. No\n{RULE}\n❯\xa0\n{RULE}\n ⏵⏵ accept edits on", "prompt", False),
        ("claude", f"{RULE}\n❯\xa0\n  second line▮\n{RULE}\n  manual mode", "prompt", True),
        ("codex", "› ▮\x1b[2mAsk Codex to do anything\x1b[0m\n model · folder", "prompt", False),
        ("gemini", " >   Type your message or @path\n workspace", "prompt", False),
        ("opencode", "┃ Permission required\n┃ Allow once   Reject\n┃ ctrl+f", "dialog", False),
    ],
)
def test_screens(cli, text, shows, draft):
    assert reading(cli, text)[::2] == (shows, draft)


def test_a_title_outranks_the_input_box():
    assert [reading("codex", "› ", title).shows for title in ("⠙ shop", "[ ! ] Action Required", "shop")] == [
        "busy",
        "dialog",
        "prompt",
    ]


VALUES = st.recursive(
    st.none() | st.booleans() | st.text(max_size=20),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["session_id", "tool_name", "tool_input", "questions", "command"]), inner)
    ),
)


@given(VALUES.map(json.dumps) | st.text())
def test_no_hook_payload_fails_or_smuggles_an_option(payload):
    report = hooks.read(payload)
    assert not (report.conversation or "").startswith("-") and "\x1b" not in report.request


def test_a_suggestion_under_claude_codes_cursor_is_no_draft():
    look = registry.profile(Settings(), "claude").look
    suggestion = "\x1b[39m❯\xa0\x1b[7mS\x1b[0;2m\x1b[39m\x1b[49mend a message to try again"
    draft = "\x1b[39m❯\xa0\x1b[7mS\x1b[0m\x1b[39m\x1b[49m"
    assert not screen.read(screen.Screen([suggestion], (2, 0)), look, still=True).draft
    assert screen.read(screen.Screen([draft], (2, 0)), look, still=True).draft
