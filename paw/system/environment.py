"""What a process inherits from its caller, and what it must not."""

import json
import os
from collections.abc import Mapping

# graith's list: the presence of any of these means that an AI agent is the caller.
_AGENT_MARKS = (
    "GIT_PAW_AGENT_ID",
    "CLAUDECODE",
    "CLAUDE_CODE",
    "CODEX_THREAD_ID",
    "GEMINI_CLI",
    "CURSOR_AGENT",
    "GITHUB_COPILOT",
    "AMAZON_Q",
    "OPENCODE",
)
_CONVERSATION = (
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_SESSION_ID",
    "CLAUDE_CODE_CHILD_SESSION",
    "CLAUDE_CODE_SSE_PORT",
    "CLAUDE_SESSION_ID",
    "CLAUDE_PROJECT_DIR",
    "CLAUDE_ENV_FILE",
    "CODEX_SESSION_ID",
    "CODEX_SANDBOX",
    "CODEX_SANDBOX_NETWORK_DISABLED",
    "GEMINI_SESSION_ID",
)
# git exports these to hooks and aliases; they would tie every later git call to that one checkout.
GIT_LOCATION = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")
_TUNING = ("GIT_PAW_DEFAULT_PORT", "GIT_PAW_FETCH_SECONDS", "GIT_PAW_READINESS_TIMEOUT_MS", "GIT_PAW_SILENCE_SECONDS")
_LOGIN = (
    *("HOME", "USER", "LOGNAME", "SHELL", "ZDOTDIR", "PATH", "LD_LIBRARY_PATH", "TMPDIR", "EDITOR", "VISUAL"),
    *("TZ", "LANG", "LANGUAGE", "LOCALE_ARCHIVE", "TERM", "TERMINFO", "TERMINFO_DIRS", "COLORTERM"),
    *("TMUX", "TMUX_PANE", "TMUX_TMPDIR", "WSL_DISTRO_NAME", "WSL_INTEROP"),
    *("DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "DBUS_SESSION_BUS_ADDRESS"),
    *("SSH_AUTH_SOCK", "SSH_AGENT_PID", "SSH_ASKPASS", "SSH_CONNECTION", "KRB5CCNAME"),
    *("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", *_TUNING),
)
_LOGIN_PREFIXES = ("LC_", "XDG_")
_REDIRECTED = "GIT_PAW_REDIRECTED"


def inherited() -> dict[str, str]:
    """The caller's environment, less the caller's own identity."""
    dropped = {*_AGENT_MARKS, *_CONVERSATION, *GIT_LOCATION}
    return {
        name: value
        for name, value in before_redirection().items()
        if name in _TUNING or not (name in dropped or name.startswith("GIT_PAW_"))
    }


def reversible(before: Mapping[str, str], changed: dict[str, str]) -> dict[str, str]:
    """Add to an agent's changed variables a record from which `inherited` takes the changes back.

    What is started from one agent's pane, such as a gate or another agent, must not be led into that agent's worktree.
    """
    if not changed:
        return {}
    record = [(name, before.get(name, ""), value) for name, value in changed.items()]
    return {**changed, _REDIRECTED: json.dumps(record)}


def before_redirection() -> dict[str, str]:
    """Return the caller's environment as it was before it was led into an agent's worktree."""
    env = dict(os.environ)
    for name, original, redirected in json.loads(env.pop(_REDIRECTED, "[]")):
        if name not in env:
            continue
        env[name] = env[name].replace(redirected, original)  # a shell may have added to it since
        if not env[name]:
            del env[name]
    return env


def for_tmux_server() -> dict[str, str]:
    """Return what describes the machine and the login, and nothing that could be a secret.

    A tmux server outlives the session that started it, and gives its environment to every later one.
    """
    return {name: value for name, value in inherited().items() if name in _LOGIN or name.startswith(_LOGIN_PREFIXES)}


def agent_mode() -> bool | None:
    """What GIT_PAW_AGENT_MODE says, if anything."""
    answers = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}
    return answers.get(os.environ.get("GIT_PAW_AGENT_MODE", "").lower())


def run_by_agent() -> bool:
    forced = agent_mode()
    return any(name in os.environ for name in _AGENT_MARKS) if forced is None else forced
