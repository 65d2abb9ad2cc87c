"""The pi coding agent. It asks no permission for anything, so it has no approval levels."""

import re
from pathlib import Path

from paw.ai_clis import preferences
from paw.ai_clis.home import Home, Tenant
from paw.ai_clis.profile import Env, Look, Profile, Wired, Wiring, matching, user_home

_SESSIONS = "PI_CODING_AGENT_SESSION_DIR"


def wire(wiring: Wiring) -> Wired:
    if not wiring.briefing:
        return Wired()
    path = wiring.folder / "briefing.md"
    return Wired(["--append-system-prompt", str(path)], files={path: wiring.briefing}, briefed=True)


def own_folder(env: Env) -> Path:
    return Path(env.get("PI_CODING_AGENT_DIR") or user_home(env) / ".pi/agent")


def chosen_sessions(env: Env) -> Path | None:
    """Return the one folder in which the person has told pi to keep all conversations."""
    chosen = env.get(_SESSIONS) or preferences.value(own_folder(env) / "settings.json", "sessionDir")
    if not isinstance(chosen, str):
        return None
    return user_home(env) / chosen.removeprefix("~/")


def home(tenant: Tenant) -> Home:
    folder = own_folder(tenant.env)
    name = re.sub(r"[/\\:]", "-", str(tenant.worktree).removeprefix("/"))
    sessions = folder / "sessions" / f"--{name}--"
    return Home(
        folders=[folder],
        conversations=[sessions],
        logins=[folder / "auth.json"],
        settings=matching(folder, "*.md mcp.json keybindings.json bin extensions git npm prompts skills themes"),
        rewritten=matching(folder, "settings.json models*.json trust.json"),
        variables={_SESSIONS: str(sessions)},
        project_files=[".pi"],  # an empty one would make pi ask for trust, so none is made
    )


PROFILE = Profile(
    name="pi",
    display_name="Pi",
    command="pi",
    package="@earendil-works/pi-coding-agent",
    oldest=(0, 84, 4),
    model_args=("--model", "{{MODEL}}"),
    session_id_args=("--session-id", "{{SESSION_ID}}"),
    resume_args=("--session", "{{TRANSCRIPT}}"),
    fork_args=("--fork", "{{SOURCE_TRANSCRIPT}}", "--session-id", "{{SESSION_ID}}"),
    submit_delay_ms=200,
    look=Look(
        ready=("%/", "?/"),  # the gauge of its context, as in 1.1%/128k
        busy=("working",),
        dialog=("enter select", "ctrl+c cancel", "to cancel"),
        footer_lines=3,
    ),
    wire=wire,
    transcript_format="pi",
    home=home,
)
