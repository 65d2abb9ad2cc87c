"""opencode."""

import json
from pathlib import Path

from paw.clis.profile import Env, Home, Look, Profile, Wired, Wiring, matching, user_home

_CONFIG = "OPENCODE_CONFIG_CONTENT"


def wire(wiring: Wiring) -> Wired:
    if _CONFIG in wiring.env:  # the user's own, which ours would replace
        return Wired()
    briefing = wiring.folder / "briefing.md"
    config = {
        "instructions": [str(briefing)],
        "mcp": {server.name: {"type": "local", "command": [server.command, *server.args]} for server in wiring.servers},
    }
    return Wired(env={_CONFIG: json.dumps(config)}, files={briefing: wiring.briefing}, briefed=True)


def own_folder(env: Env) -> Path:
    return Path(env.get("XDG_DATA_HOME") or user_home(env) / ".local/share", "opencode")


def home(worktree: Path, env: Env) -> Home:
    data = own_folder(env)
    config = Path(env.get("XDG_CONFIG_HOME") or user_home(env) / ".config", "opencode")
    return Home(
        folders=[config, data / "snapshot"],  # which holds git folders, each with a config
        conversations=[data],
        settings=matching(config, "*.json *.jsonc *.md agent* command* plugin* skill* tool*"),
        programs=[data / "bin"],
        # It does not start unless it can write in .opencode, if that exists.
        project_files=["opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc"],
    )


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
