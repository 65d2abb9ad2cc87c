"""opencode."""

import json

from paw.clis.profile import Look, Profile, Wired, Wiring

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


PROFILE = Profile(
    name="opencode",
    display_name="opencode",
    command="opencode",
    prompt_args=("--prompt={{PROMPT}}",),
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
)
