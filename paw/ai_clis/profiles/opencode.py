"""opencode."""

import json
from functools import partial
from pathlib import Path

from paw.ai_clis import preferences
from paw.ai_clis.home import STORES, Home, Tenant, key
from paw.ai_clis.profile import Env, Look, Profile, Wired, Wiring, matching, user_home

_CONFIG = "OPENCODE_CONFIG_CONTENT"
_DATABASE = "OPENCODE_DB"
_PROJECT_FILES = ("opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc")


def wire(wiring: Wiring) -> Wired:
    env = {}
    database = own_database(wiring.folder, wiring.env)
    if database.exists():  # the agent has been in a sandbox, and its conversations are here
        env[_DATABASE] = str(database)
    if _CONFIG in wiring.env:  # the user's own, which ours would replace
        return Wired(env=env)
    briefing = wiring.folder / "briefing.md"
    config = {
        "instructions": [str(briefing)],
        "mcp": {server.name: {"type": "local", "command": [server.command, *server.args]} for server in wiring.servers},
    }
    env[_CONFIG] = json.dumps(config)
    return Wired(env=env, files={briefing: wiring.briefing}, briefed=True)


def own_folder(env: Env) -> Path:
    return Path(env.get("XDG_DATA_HOME") or user_home(env) / ".local/share", "opencode")


def own_database(agent_folder: Path, env: Env) -> Path:
    """Return the database of a sandboxed agent. The usual one holds the conversations of every project."""
    return own_folder(env).absolute() / STORES / key(agent_folder) / "opencode.db"


def home(tenant: Tenant) -> Home:
    data = own_folder(tenant.env)
    config = _config_folder(tenant.env)
    database = own_database(tenant.folder, tenant.env)
    return Home(
        folders=[config, data],
        conversations=[database.parent],
        logins=[data / "auth.json"],
        shared_logins={data / "mcp-auth.json": partial(_own_servers, tenant)},
        settings=matching(config, "*.json *.jsonc *.md agent* command* plugin* skill* tool*"),
        programs=[data / "bin"],
        variables={_DATABASE: str(database)},
        project_files=_PROJECT_FILES,  # it does not start unless it can write in .opencode, if that exists
    )


def _config_folder(env: Env) -> Path:
    return Path(env.get("XDG_CONFIG_HOME") or user_home(env) / ".config", "opencode")


def _own_servers(tenant: Tenant) -> list[list[str]]:
    """List the MCP servers that opencode has in this project."""
    layers = [preferences.load(path) for path in matching(_config_folder(tenant.env), "*.json *.jsonc")]
    layers += [preferences.load_from(tenant.main_checkout, name) for name in _PROJECT_FILES]
    return [[name] for layer in layers for name in preferences.table(preferences.below(layer, "mcp"))]


PROFILE = Profile(
    name="opencode",
    display_name="opencode",
    command="opencode",
    package="opencode-ai",
    oldest=(1, 17, 19),
    model_args=("--model", "{{MODEL}}"),
    resume_args=("--session", "{{SESSION_ID}}"),
    prompts_on_resume=False,
    # No fork_args: a copy made with --fork goes on working in the original's folder.
    acp_args=("acp",),
    acp_model_option="model",
    approval_args={"full-auto": ("--auto",)},
    submit_delay_ms=400,
    slash_commands=False,
    look=Look(
        ready=("ctrl+p",),
        busy=("esc interrupt", "⬝"),
        dialog=("permission required", "allow once", "esc dismiss"),
        footer_lines=10,
    ),
    wire=wire,
    transcript_format="opencode",
    home=home,
)
