"""Google Gemini CLI."""

import json
import os
import re
from functools import partial
from pathlib import Path
from typing import Any

from paw.ai_clis import preferences
from paw.ai_clis.home import STORES, Home, Tenant, key
from paw.ai_clis.profile import (
    Env,
    Look,
    Modes,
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
from paw.system import checkouts, files

_OURS = "# Written by git-paw for this worktree alone.\n/settings.json\n/.gitignore\n"
_SYSTEM_FOLDERS = ("/etc/gemini-cli", "/Library/Application Support/GeminiCli")
_SYSTEM_VARIABLES = ("GEMINI_CLI_SYSTEM_SETTINGS_PATH", "GEMINI_CLI_SYSTEM_DEFAULTS_PATH")
_REWRITTEN = (
    "settings.json state.json keybindings.json google_accounts.json gemini-credentials.json"
    " trusted*.json *integrity.json mcp-server-enablement.json"
)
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
    if (os.path.lexists(settings) or os.path.lexists(ignore)) and not wrote_settings(wiring.worktree):
        return Wired()
    hooks = {
        "SessionStart": [hook("session")],
        "BeforeAgent": [hook("prompt")],
        "Notification": [hook("dialog")],
        "AfterTool": [hook("tool")],
        "AfterAgent": [hook("stop")],
    }
    if not wiring.reports:
        hooks = {}
    if wiring.guard_edits:
        hooks["BeforeTool"] = [hook("guard", "write_file|replace")]
    content = json.dumps({"hooks": hooks, "mcpServers": server_table(wiring.servers)})
    return Wired(files={ignore: _OURS, settings: content})


def wrote_settings(worktree: Path) -> bool:
    """Say whether the worktree's .gemini settings are the ones that git-paw writes at each launch."""
    try:
        return checkouts.read(worktree, ".gemini/.gitignore") == _OURS.encode()
    except (PawError, OSError):
        return False


def hand_over(event: str, text: str) -> dict[str, Any]:
    return {"decision": "deny", "reason": text} if event == "AfterAgent" else added_context(event, text)


def own_folder(env: Env) -> Path:
    return Path(env.get("GEMINI_CLI_HOME") or user_home(env), ".gemini")


def settings_files(env: Env) -> list[Path]:
    """List the settings that hold in every project."""
    paths = [own_folder(env) / "settings.json"]
    for folder in _SYSTEM_FOLDERS:
        paths += matching(Path(folder), "settings.json system-defaults.json")
    paths += [Path(env[name]) for name in _SYSTEM_VARIABLES if env.get(name)]
    return paths


def home(tenant: Tenant) -> Home:
    folder = own_folder(tenant.env)
    name = _project_name(tenant)
    return Home(
        folders=[folder],
        conversations=[folder / "tmp" / name],
        markers={folder / "tmp" / name / ".project_root": str(tenant.worktree)},
        logins=[folder / "oauth_creds.json"],
        settings=matching(folder, "*.md .env agents commands extensions hooks policies skills"),
        rewritten=matching(folder, _REWRITTEN),
        trimmed={
            folder / "projects.json": lambda: {"projects": {str(tenant.worktree): name}},
            folder / "mcp-oauth-tokens.json": partial(_own_tokens, tenant),
        },
        programs=[folder / "tmp/bin"],
        project_folder=".gemini",
    )


def _project_name(tenant: Tenant) -> str:
    """Return the name of the worktree's folder in tmp/. Gemini also finds one by the path in its .project_root."""
    folder = own_folder(tenant.env)
    name = preferences.value(folder / "projects.json", "projects", str(tenant.worktree))
    if isinstance(name, str) and re.fullmatch(r"[a-z0-9-]+", name):
        owner = preferences.text(folder / "tmp" / name / ".project_root")
        if owner.strip() == str(tenant.worktree):
            return name
    return f"{STORES}-{key(tenant.worktree)}"


def _own_tokens(tenant: Tenant) -> list[Any]:
    """Return the tokens of the MCP servers that Gemini has in this project."""
    folder = own_folder(tenant.env)
    layers = [preferences.load(path) for path in matching(folder, "settings.json extensions/*/gemini-extension.json")]
    layers.append(preferences.load_from(tenant.main_checkout, ".gemini/settings.json"))
    names = [name for layer in layers for name in preferences.table(preferences.below(layer, "mcpServers"))]
    tokens = preferences.load(folder / "mcp-oauth-tokens.json")
    if not isinstance(tokens, list):
        return []
    return [token for token in tokens if preferences.table(token).get("serverName") in names]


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
    acp_args=("--acp",),
    approval_args={"auto": ("--approval-mode", "auto_edit"), "full-auto": ("--yolo",)},
    modes=Modes(
        own_files=settings_files,
        checkout_files=(".gemini/settings.json",),
        keys=_MODE_KEYS,
        careful={mode: ("--approval-mode", mode) for mode in ("plan", "default", "auto_edit")},
    ),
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
    login_variables=("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_CLOUD_PROJECT"),
    transcript_format="gemini",
    home=home,
)
