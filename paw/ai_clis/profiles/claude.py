"""Claude Code."""

import json
import re
import sys
from functools import partial
from pathlib import Path
from typing import Any

from paw.ai_clis import preferences
from paw.ai_clis.home import Home, Tenant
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
    project_name,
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
_LOGIN_FOLDER = "CLAUDE_SECURESTORAGE_CONFIG_DIR"
_PROJECT_SETTINGS = "^has|^allowedTools$|^projectOnboarding|^mcp|Mcp"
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


def settings_files(env: Env) -> list[Path]:
    """List the settings that hold in every project."""
    paths = [own_folder(env) / "settings.json"]
    for folder in _MANAGED_FOLDERS:
        paths += matching(Path(folder), "managed-settings.json managed-settings.d/*.json")
    return paths


def home(tenant: Tenant) -> Home:
    folder = own_folder(tenant.env)
    shared = "settings*.json keybindings.json *.md *.sh *.py *.js"
    shared += " agents commands hooks output-styles plugins rules skills"
    logins: list[Path] = []
    variables: dict[str, str] = {}
    if sys.platform == "darwin":
        logins.append(user_home(tenant.env) / "Library/Keychains")
        if tenant.env.get("CLAUDE_CONFIG_DIR"):  # the sandbox changes it, and it names the Keychain's item
            variables[_LOGIN_FOLDER] = tenant.env.get(_LOGIN_FOLDER, tenant.env["CLAUDE_CONFIG_DIR"])
    return Home(
        folders=[folder],
        conversations=[folder / "projects" / _folder_name(tenant.worktree)],
        logins=logins,
        shared_logins={folder / ".credentials.json": partial(_own_logins, tenant)},
        settings=matching(folder, shared),
        trimmed={_state_file(tenant.env): partial(_own_state, tenant)},
        variables=variables,
        project_folder=".claude",
        project_files=[".mcp.json"],
    )


def _folder_name(worktree: Path) -> str:
    name = project_name(worktree)
    if len(name) > 200:  # Claude Code then ends the name with a hash of its own
        raise PawError(f"{worktree} is longer than the 200 characters that a sandboxed Claude Code can work in")
    return name


def _state_file(env: Env) -> Path:
    return Path(env.get("CLAUDE_CONFIG_DIR") or user_home(env), ".claude.json")


def _own_state(tenant: Tenant) -> dict[str, Any]:
    """Return .claude.json without other projects, and without this one's record of the person's own sessions."""
    state = preferences.table(preferences.load(_state_file(tenant.env)))
    projects = {}
    for path, entry in preferences.table(state.get("projects")).items():
        if Path(path) in (tenant.worktree, tenant.main_checkout):
            wanted = _PROJECT_SETTINGS
        elif tenant.worktree.is_relative_to(path):
            wanted = "^hasTrustDialogAccepted$"
        else:
            continue
        projects[path] = {name: value for name, value in preferences.table(entry).items() if re.search(wanted, name)}
    state.pop("githubRepoPaths", None)
    return state | {"projects": projects}


def _own_logins(tenant: Tenant) -> list[list[str]]:
    """List Claude Code's own login, and the tokens of the MCP servers that it has in this project."""
    folder = own_folder(tenant.env)
    state = _own_state(tenant)
    # Not the worktree's .mcp.json, in which an agent could name any server.
    sources = [state, *state["projects"].values(), preferences.load_from(tenant.main_checkout, ".mcp.json")]
    servers = []
    for source in sources:
        for name, server in preferences.table(preferences.table(source).get("mcpServers")).items():
            servers.append((name, preferences.table(server).get("url")))
    enabled = preferences.table(preferences.value(folder / "settings.json", "enabledPlugins"))
    plugins = tuple(f"plugin:{name.partition('@')[0]}:" for name in enabled)

    paths = [["claudeAiOauth"]]
    for name, token in preferences.table(preferences.value(folder / ".credentials.json", "mcpOAuth")).items():
        token = preferences.table(token)
        if (token.get("serverName"), token.get("serverUrl")) in servers or name.startswith(plugins):
            paths += [["mcpOAuth", name], ["mcpOAuthClientConfig", name]]
    return paths


PROFILE = Profile(
    name="claude",
    display_name="Claude Code",
    command="claude",
    package="@anthropic-ai/claude-code",
    oldest=(2, 1, 250),
    prompt_on_stdin=True,
    model_args=("--model", "{{MODEL}}"),
    session_id_args=("--session-id", "{{SESSION_ID}}"),
    resume_args=("--resume", "{{SESSION_ID}}"),
    fork_args=("--resume", "{{SOURCE_SESSION_ID}}", "--fork-session", "--session-id", "{{SESSION_ID}}"),
    headless_args=("-p", "--output-format", "stream-json", "--verbose"),
    approval_args={"auto": ("--permission-mode", "acceptEdits"), "full-auto": ("--dangerously-skip-permissions",)},
    modes=Modes(
        own_files=settings_files,
        checkout_files=(".claude/settings.local.json", ".claude/settings.json"),
        keys=[("permissions", "defaultMode")],
        careful={mode: ("--permission-mode", mode) for mode in ("plan", "default", "manual", "dontAsk", "acceptEdits")},
    ),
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
    login_variables=(
        "ANTHROPIC_API_KEY",
        "ANTHROPIC_AUTH_TOKEN",
        "CLAUDE_CODE_OAUTH_TOKEN",
        "CLAUDE_CODE_USE_BEDROCK",
        "CLAUDE_CODE_USE_VERTEX",
    ),
    transcript_format="claude",
    home=home,
)
