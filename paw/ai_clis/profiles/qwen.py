"""Qwen Code."""

import json
from pathlib import Path

from paw.ai_clis.home import Home, Tenant
from paw.ai_clis.profile import (
    Env,
    Look,
    Modes,
    Profile,
    Wired,
    Wiring,
    matching,
    project_name,
    server_table,
    user_home,
)


def wire(wiring: Wiring) -> Wired:
    args = []
    files = {}
    if wiring.briefing:
        args += ["--append-system-prompt", wiring.briefing]
    if wiring.servers:
        path = wiring.folder / "mcp.json"
        files[path] = json.dumps({"mcpServers": server_table(wiring.servers)})
        args += ["--mcp-config", str(path)]
    return Wired(args, files=files, briefed=True)


def own_folder(env: Env) -> Path:
    return Path(env.get("QWEN_HOME") or user_home(env) / ".qwen")


def runtime_folder(env: Env) -> Path:
    return Path(env.get("QWEN_RUNTIME_DIR") or own_folder(env))


def settings_files(env: Env) -> list[Path]:
    """List the settings that hold in every project."""
    return [own_folder(env) / "settings.json"]


def home(tenant: Tenant) -> Home:
    folder = own_folder(tenant.env)
    runtime = runtime_folder(tenant.env)
    return Home(
        folders=[folder, runtime],
        conversations=[runtime / "projects" / project_name(tenant.worktree)],
        logins=[folder / "oauth_creds.json"],
        settings=matching(folder, "*.md .env agents commands extensions/*/ hooks rules skills"),
        rewritten=matching(folder, "settings.json trustedFolders.json"),
        project_folder=".qwen",
    )


PROFILE = Profile(
    name="qwen",
    display_name="Qwen Code",
    command="qwen",
    package="@qwen-code/qwen-code",
    oldest=(0, 21, 10),
    model_args=("--model", "{{MODEL}}"),
    session_id_args=("--session-id", "{{SESSION_ID}}"),
    resume_args=("--resume", "{{SESSION_ID}}"),
    # No fork_args: --fork-session finds only the conversations of the folder that it runs in.
    acp_args=("--acp",),
    approval_args={"auto": ("--approval-mode", "auto-edit"), "full-auto": ("--yolo",)},
    modes=Modes(
        own_files=settings_files,
        checkout_files=(".qwen/settings.json",),
        keys=[("tools", "approvalMode")],
        careful={mode: ("--approval-mode", mode) for mode in ("plan", "default", "auto-edit")},
    ),
    submit_delay_ms=600,  # it takes an Enter in the half second after a paste for part of the paste
    look=Look(
        ready=(),
        busy=("esc to cancel", "enter to steer", "initializing"),
        dialog=("waiting for user confirmation", "suggest changes", "don't trust", "enter to select"),
        sigils=(">", "*"),
        footer_lines=3,
        boxed=True,
        placeholders=("Type your message",),
        dialog_title="^✳",
    ),
    wire=wire,
    transcript_format="qwen",
    home=home,
)
