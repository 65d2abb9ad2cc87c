"""Who is acting, in the terms of CAWS's sessions, for its claims and its audit log."""

import os

from paw.caws.schema import Data
from paw.system.environment import run_by_agent

_SESSIONS = {
    "CLAUDE_SESSION_ID": "claude-code",
    "CLAUDE_CODE_SESSION_ID": "claude-code",
    "CODEX_THREAD_ID": "codex",
    "CAWS_SESSION_ID": "none",
    "HOOK_SESSION_ID": "none",
    "CURSOR_TRACE_ID": "cursor",
}


def session_of(agent_id: str) -> Data:
    """Return an agent's session. It keeps its claim when its CLI restarts or its conversation changes."""
    return {"session_id": f"paw-{agent_id}", "platform": "git-paw"}


def session() -> Data:
    """Return the caller's session: an agent's, an AI CLI's, or else the user's."""
    agent_id = os.environ.get("GIT_PAW_AGENT_ID")
    if agent_id:
        return session_of(agent_id)
    for variable, platform in _SESSIONS.items():
        session_id = os.environ.get(variable)
        if session_id:
            return {"session_id": session_id, "platform": platform}
    user = os.environ.get("USER") or os.getuid()
    return {"session_id": f"user-{user}", "platform": "none"}


def actor(kind: str | None = None, name: str | None = None, agent_id: str | None = None) -> Data:
    """Describe the caller for the audit log. `agent_id` is that of an agent whose call another process carries out."""
    own = session_of(agent_id) if agent_id else session()
    usual = "agent" if run_by_agent() or own["platform"] != "none" else "human"
    return {"kind": kind or usual, "id": name or own["session_id"], **own}
