"""OpenAI Codex."""

import json
import os
import sys
from pathlib import Path
from typing import Any

from paw.ai_clis.home import STORES, Home, Tenant, key
from paw.ai_clis.profile import (
    Enqueuing,
    Env,
    Look,
    Modes,
    Profile,
    Wired,
    Wiring,
    added_context,
    hook,
    matching,
    server_table,
    user_home,
)
from paw.config import shape
from paw.system import files
from paw.system.run import exchange

BORROWED = "forked"  # a fork only points at the conversation that it came from, which it sees in here


def wire(wiring: Wiring) -> Wired:
    verbs = {
        "SessionStart": "session",
        "UserPromptSubmit": "prompt",
        "PermissionRequest": "dialog",
        "PostToolUse": "tool",
        "Stop": "stop",
        "Interrupt": "halt",
    }
    settings: dict[str, Any] = {f"hooks.{event}": [hook(verb)] for event, verb in verbs.items()}
    if wiring.guard_edits:
        settings["hooks.PreToolUse"] = [hook("guard", "apply_patch")]
    if wiring.briefing:
        settings["developer_instructions"] = f"{_own_instructions(wiring)}\n\n{wiring.briefing}".strip()
    settings |= {f"mcp_servers.{name}": server for name, server in server_table(wiring.servers).items()}
    # Any -c also keeps Codex off its shared background server, where panes get each other's environment.
    args = [word for key, value in settings.items() for word in ("-c", f"{key}={_inline(value)}")]
    return Wired(args, briefed=True)


def _own_instructions(wiring: Wiring) -> str:
    """The user's developer_instructions, which ours would otherwise replace."""
    path = own_folder(wiring.env) / "config.toml"
    table = shape.parse(files.read_text(path), str(path)) if path.is_file() else {}
    return str(table.get("developer_instructions", ""))


def _inline(value: Any) -> str:
    """TOML on one line, which no TOML writer promises."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}={_inline(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_inline, value)) + "]"
    return json.dumps(value, ensure_ascii=False)


def hand_over(event: str, text: str) -> dict[str, Any]:
    return {"decision": "block", "reason": text} if event == "Stop" else added_context(event, text)


def enqueue(message: Enqueuing) -> bool:
    """Make the call that `codex queue` makes. That command would put the text in the process list."""
    client = {"clientInfo": {"name": "git-paw", "version": "1"}, "capabilities": {"experimentalApi": True}}
    submission = {
        "threadId": message.conversation,
        "clientUserMessageId": os.urandom(16).hex(),
        "input": [{"type": "text", "text": message.text}],
    }
    calls = [
        {"id": "hello", "method": "initialize", "params": client},
        {"method": "initialized"},
        {"id": "message", "method": "thread/queue/add", "params": submission},
    ]
    request = "".join(json.dumps(call) + "\n" for call in calls)
    with exchange([message.command, "app-server"], request, cwd=message.worktree, env=message.env) as lines:
        for line in lines:
            reply = json.loads(line) if line.startswith(b"{") else {}
            if reply.get("id") == "message":
                return "result" in reply
    return False


def own_folder(env: Env) -> Path:
    return Path(env.get("CODEX_HOME") or user_home(env) / ".codex")


def settings_files(env: Env) -> list[Path]:
    """List the settings that hold in every project."""
    return [own_folder(env) / "config.toml", Path("/etc/codex/config.toml")]


def store(tenant: Tenant) -> Path:
    """Return the folder of a sandboxed agent's conversations. Outside the sandbox Codex finds them there too."""
    return own_folder(tenant.env) / "sessions" / STORES / key(tenant.folder)


def borrowed(tenant: Tenant) -> Path:
    """Return the folder of the conversations that a sandboxed agent's is a fork of."""
    return borrowed_by(store(tenant))


def borrowed_by(own_store: Path) -> Path:
    """Keep copies out of sessions/, where Codex could resume one in place of the original. macOS cannot mount them."""
    if sys.platform == "darwin":
        return own_store / BORROWED
    return own_store.parents[2] / STORES / own_store.name / BORROWED


def home(tenant: Tenant) -> Home:
    folder = own_folder(tenant.env)
    own = store(tenant)
    return Home(
        folders=[folder],
        conversations=[own],
        borrowed=[borrowed(tenant)],
        seen_at={own: folder / "sessions", borrowed(tenant): folder / "sessions" / BORROWED},
        logins=[folder / "auth.json"],
        settings=matching(folder, "*.config.toml *.md hooks.json agents hooks plugins prompts rules skills"),
        rewritten=[folder / "config.toml"],
        project_folder=".codex",
    )


PROFILE = Profile(
    name="codex",
    display_name="OpenAI Codex",
    command="codex",
    package="@openai/codex",
    oldest=(0, 153, 4),
    model_args=("--model", "{{MODEL}}"),
    resume_args=("resume", "{{SESSION_ID}}", "-C", "{{WORKTREE}}"),
    fork_args=("fork", "{{SOURCE_SESSION_ID}}", "-C", "{{WORKTREE}}"),
    enqueue=enqueue,
    headless_args=("exec", "--json"),
    approval_args={
        "auto": ("--sandbox", "workspace-write"),
        "full-auto": ("--dangerously-bypass-approvals-and-sandbox",),
    },
    modes=Modes(
        own_files=settings_files,
        checkout_files=(".codex/config.toml",),
        keys=[("sandbox_mode",), ("default_permissions",)],
        careful=dict.fromkeys(("read-only", ":read-only"), ("--sandbox", "read-only")),
        same_as_auto=("workspace-write",),
    ),
    submit_delay_ms=50,
    mcp=True,
    slash_commands=False,
    look=Look(
        dialog=("enter to confirm", "esc to cancel", "enter continue", "enter confirm", "enter to continue"),
        sigils=("›",),
        footer_lines=3,
        boxed=True,
        placeholders=("Ask Codex to do anything",),
        loaded=r"\S · [/~]",  # the model and the folder, in its status line
        busy_title="^[⠁-⣿]",
        dialog_title="Action Required",
    ),
    wire=wire,
    hand_over=hand_over,
    login_variables=("OPENAI_API_KEY", "CODEX_API_KEY"),
    transcript_format="codex",
    home=home,
)
