"""GitHub Copilot CLI."""

import json
from collections.abc import Sequence
from pathlib import Path

from paw.ai_clis import preferences
from paw.ai_clis.home import STORES, Home, Tenant, key
from paw.ai_clis.profile import Env, Look, Profile, Wired, Wiring, matching, server_table, user_home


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


def has_own_mode(checkouts: Sequence[Path], env: Env) -> bool:
    layers = [preferences.load(own_folder(env) / "settings.json")]
    for checkout in checkouts:
        names = (".github/copilot/settings.json", ".github/copilot/settings.local.json")
        layers += [preferences.load_from(checkout, name) for name in names]
    return any(preferences.below(layer, name) for layer in layers for name in ("defaultMode", "defaultPermissionMode"))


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
    approval_args={"auto": ("--allow-tool=write",), "full-auto": ("--allow-all",)},
    has_own_mode=has_own_mode,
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
