"""Claude Code."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from paw.clis import preferences
from paw.clis.profile import (
    Env,
    Home,
    Look,
    Profile,
    Wired,
    Wiring,
    added_context,
    hook,
    matching,
    server_table,
    user_home,
)
from paw.errors import PawError

_REWAKE: dict[str, Any] = {
    "asyncRewake": True,
    "timeout": 30 * 24 * 3600,
    "rewakeSummary": "A message came through git-paw",
    "rewakeMessage": "git-paw has a message for you. Act on it now:",
}
# At the default of 8, the ninth message in quick succession would be held back. git-paw has a limit of its own.
_WAKE_LIMIT = "CLAUDE_CODE_STOP_HOOK_BLOCK_CAP"
_MANAGED_FOLDERS = ("/etc/claude-code", "/Library/Application Support/ClaudeCode")


def wire(wiring: Wiring) -> Wired:
    hooks = {
        "SessionStart": [hook("session")],
        "UserPromptSubmit": [hook("prompt")],
        "PermissionRequest": [hook("dialog")],
        "PostToolUse": [hook("tool")],
        "Stop": [hook("stop")],
        "StopFailure": [hook("halt")],
    }
    if wiring.wakeable:
        for event in ("SessionStart", "Stop", "StopFailure"):
            hooks[event].append(hook("wait", **_REWAKE))
    if wiring.guard_edits:
        hooks["PreToolUse"] = [hook("guard", "Write|Edit|MultiEdit|NotebookEdit")]
    files: dict[Path, str] = {}
    args: list[str] = []
    for flag, name, content in (
        ("--mcp-config", "mcp.json", wiring.servers and json.dumps({"mcpServers": server_table(wiring.servers)})),
        ("--append-system-prompt-file", "briefing.md", wiring.briefing),
        ("--settings", "settings.json", json.dumps({"hooks": hooks})),
    ):
        if content:
            files[wiring.folder / name] = str(content)
            args += [flag, str(wiring.folder / name)]
    return Wired(args, {_WAKE_LIMIT: wiring.env.get(_WAKE_LIMIT, "100")}, files, briefed=True)


def own_folder(env: Env) -> Path:
    return Path(env.get("CLAUDE_CONFIG_DIR") or user_home(env) / ".claude")


def has_own_mode(checkouts: Sequence[Path], env: Env) -> bool:
    paths = [own_folder(env) / "settings.json"]
    for checkout in checkouts:
        paths += [checkout / ".claude/settings.json", checkout / ".claude/settings.local.json"]
    for folder in _MANAGED_FOLDERS:
        paths += matching(Path(folder), "managed-settings.json managed-settings.d/*.json")
    return any(preferences.value(path, "permissions", "defaultMode") for path in paths)


def home(worktree: Path, env: Env) -> Home:
    folder = own_folder(env)
    # Named as JavaScript would, for which a character beyond the first 65,536 is two.
    name = re.sub(r"[^A-Za-z0-9]", lambda found: "-" * (1 + (ord(found[0]) > 0xFFFF)), str(worktree))
    if len(name) > 200:  # Claude Code then ends the name with a hash of its own
        raise PawError(f"{worktree} is longer than the 200 characters that a sandboxed Claude Code can work in")
    shared = "settings*.json keybindings.json *.md *.sh *.py *.js"
    shared += " agents commands hooks output-styles plugins rules skills"
    return Home(
        folders=[folder],
        conversations=[folder / "projects" / name],
        logins=[folder / ".credentials.json"],
        settings=matching(folder, shared),
        rewritten=[Path(env.get("CLAUDE_CONFIG_DIR") or user_home(env), ".claude.json")],
        project_folder=".claude",
        project_files=[".mcp.json"],
    )


PROFILE = Profile(
    name="claude",
    display_name="Claude Code",
    command="claude",
    package="@anthropic-ai/claude-code",
    oldest=(2, 1, 200),
    prompt_on_stdin=True,
    model_args=("--model", "{{MODEL}}"),
    session_id_args=("--session-id", "{{SESSION_ID}}"),
    resume_args=("--resume", "{{SESSION_ID}}"),
    fork_args=("--resume", "{{SOURCE_SESSION_ID}}", "--fork-session", "--session-id", "{{SESSION_ID}}"),
    headless_args=("-p", "--output-format", "stream-json", "--verbose"),
    approval_args={"auto": ("--permission-mode", "acceptEdits"), "full-auto": ("--dangerously-skip-permissions",)},
    has_own_mode=has_own_mode,
    submit_delay_ms=200,
    mcp=True,
    look=Look(
        dialog=("esc to cancel", "enter to confirm", "enter to select", "enter to continue"),
        sigils=("❯",),
        footer_lines=3,
        boxed=True,
    ),
    wire=wire,
    hand_over=added_context,
    rewakes=True,
    transcript_format="claude",
    home=home,
)
