"""Google Gemini CLI."""

import json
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
from paw.system import files

_OURS = "# Written by git-paw for this worktree alone.\n/settings.json\n/.gitignore\n"
_SYSTEM_FOLDERS = ("/etc/gemini-cli", "/Library/Application Support/GeminiCli")
_SYSTEM_VARIABLES = ("GEMINI_CLI_SYSTEM_SETTINGS_PATH", "GEMINI_CLI_SYSTEM_DEFAULTS_PATH")
_MODE_KEYS = (("general", "defaultApprovalMode"), ("tools", "approvalMode"))


def wire(wiring: Wiring) -> Wired:
    return _hooks(wiring)._replace(holds_prompt=_will_ask_for_trust(wiring))


def _will_ask_for_trust(wiring: Wiring) -> bool:
    """Gemini sends its prompt behind that dialog, and then restarts with the same arguments and fails."""
    own = own_folder(wiring.env)
    if "GEMINI_CLI_TRUST_WORKSPACE" in wiring.env or not (own / "settings.json").exists():
        return False  # with no settings it is not logged in yet, and sends nothing until it is
    try:
        rules = json.loads(files.read_text(own / "trustedFolders.json")).items()
    except (PawError, ValueError, AttributeError):
        return True
    folders = (Path(path).parent if level == "TRUST_PARENT" else Path(path) for path, level in rules)
    return not any(wiring.worktree.is_relative_to(folder.resolve()) for folder in folders)


def _hooks(wiring: Wiring) -> Wired:
    """Gemini reads hooks only from settings files, so a worktree that has its own goes without."""
    settings, ignore = wiring.worktree / ".gemini/settings.json", wiring.worktree / ".gemini/.gitignore"
    if (settings.exists() or ignore.exists()) and not (ignore.is_file() and ignore.read_text() == _OURS):
        return Wired()
    hooks = {
        "SessionStart": [hook("session")],
        "BeforeAgent": [hook("prompt")],
        "Notification": [hook("dialog")],
        "AfterTool": [hook("tool")],
        "AfterAgent": [hook("stop")],
    }
    if wiring.guard_edits:
        hooks["BeforeTool"] = [hook("guard", "write_file|replace")]
    content = json.dumps({"hooks": hooks, "mcpServers": server_table(wiring.servers)})
    return Wired(files={ignore: _OURS, settings: content})


def hand_over(event: str, text: str) -> dict[str, Any]:
    return {"decision": "deny", "reason": text} if event == "AfterAgent" else added_context(event, text)


def own_folder(env: Env) -> Path:
    return Path(env.get("GEMINI_CLI_HOME") or user_home(env), ".gemini")


def has_own_mode(checkouts: Sequence[Path], env: Env) -> bool:
    paths = [own_folder(env) / "settings.json", *(checkout / ".gemini/settings.json" for checkout in checkouts)]
    for folder in _SYSTEM_FOLDERS:
        paths += matching(Path(folder), "settings.json system-defaults.json")
    paths += [Path(env[name]) for name in _SYSTEM_VARIABLES if env.get(name)]
    return any(preferences.value(path, *keys) for path in paths for keys in _MODE_KEYS)


def home(worktree: Path, env: Env) -> Home:
    folder = own_folder(env)
    return Home(
        folders=[folder],
        conversations=[folder / "tmp"],
        logins=[folder / "oauth_creds.json"],
        settings=matching(folder, "*.md .env agents commands extensions hooks policies skills"),
        rewritten=[path for path in matching(folder, "*.json") if path.name != "oauth_creds.json"],
        programs=[folder / "tmp/bin"],
        project_folder=".gemini",
    )


PROFILE = Profile(
    name="gemini",
    display_name="Gemini CLI",
    command="gemini",
    package="@google/gemini-cli",
    oldest=(0, 43, 0),
    model_args=("--model", "{{MODEL}}"),
    session_id_args=("--session-id", "{{SESSION_ID}}"),
    resume_args=("--resume", "{{SESSION_ID}}"),
    fork_args=("--session-file", "{{SOURCE_TRANSCRIPT}}"),
    prompts_on_resume=False,  # it would be sent without the history, into a file that Gemini later deletes
    approval_args={"auto": ("--approval-mode", "auto_edit"), "full-auto": ("--yolo",)},
    has_own_mode=has_own_mode,
    submit_delay_ms=200,
    look=Look(
        busy=("esc to cancel",),
        dialog=("suggest changes", "don't trust", "enter to select"),
        sigils=(">", "*"),
        footer_lines=5,
        boxed=True,
        placeholders=("Type your message",),
        busy_title="Working",
        dialog_title="Action Required",
    ),
    wire=wire,
    hand_over=hand_over,
    transcript_format="gemini",
    home=home,
)
