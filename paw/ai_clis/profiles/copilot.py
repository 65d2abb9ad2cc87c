"""GitHub Copilot CLI."""

import json
from pathlib import Path

from paw.ai_clis.home import STORES, Home, Tenant, key
from paw.ai_clis.profile import Env, Look, Modes, Profile, Wired, Wiring, matching, server_table, user_home


def wire(wiring: Wiring) -> Wired:
    if not wiring.servers:
        return Wired()
    servers = server_table(wiring.servers)
    for server in servers.values():
        server.update(type="local", tools=["*"])
    path = wiring.folder / "mcp.json"
    return Wired(["--additional-mcp-config", f"@{path}"], files={path: json.dumps({"mcpServers": servers})})


def own_folder(env: Env) -> Path:
    return Path(env.get("COPILOT_HOME") or user_home(env) / ".copilot")


def settings_files(env: Env) -> list[Path]:
    """List the settings that hold in every project."""
    return [own_folder(env) / "settings.json"]


def store(tenant: Tenant) -> Path:
    """Return the folder of a sandboxed agent's conversations."""
    return own_folder(tenant.env) / STORES / key(tenant.folder)


def home(tenant: Tenant) -> Home:
    folder = own_folder(tenant.env)
    return Home(
        folders=[folder],
        conversations=[store(tenant)],
        seen_at={store(tenant): folder / "session-state"},
        settings=matching(folder, "*.md mcp-config.json lsp-config.json agents hooks installed-plugins skills"),
        rewritten=matching(folder, "config.json settings.json permissions-config.json"),
        project_files=[".github/copilot", ".github/hooks", ".mcp.json"],
    )


PROFILE = Profile(
    name="copilot",
    display_name="GitHub Copilot CLI",
    command="copilot",
    package="@github/copilot",
    oldest=(1, 0, 92),
    model_args=("--model", "{{MODEL}}"),
    session_id_args=("--session-id", "{{SESSION_ID}}"),
    resume_args=("--resume={{SESSION_ID}}",),
    acp_args=("--acp",),
    acp_error_prefix="Error: ",
    approval_args={"auto": ("--allow-tool=write",), "full-auto": ("--allow-all",)},
    modes=Modes(
        own_files=settings_files,
        checkout_files=(".github/copilot/settings.local.json", ".github/copilot/settings.json"),
        keys=[("defaultMode",), ("defaultPermissionMode",)],
        careful=dict.fromkeys(("plan", "interactive", "manual"), ()),
    ),
    submit_delay_ms=200,
    look=Look(
        ready=(),
        busy=("working esc", "esc edit prompt", "esc interrupt", "esc cancel", "loading"),
        dialog=("enter to select", "enter to confirm", "esc to cancel"),
        sigils=("❯",),
        footer_lines=3,
        boxed=True,
    ),
    wire=wire,
    transcript_format="copilot",
    home=home,
)
