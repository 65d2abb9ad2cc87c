"""Judges an edit before a CLI makes it, by the rules that will judge the branch afterwards."""

import json
import os
import re
import time
from pathlib import Path
from typing import Any

from paw.caws import authority, gates, scope
from paw.caws.formats import Spec
from paw.caws.schema import Data
from paw.caws.store import Store
from paw.errors import PawError
from paw.state.model import Agent
from paw.state.project import Project
from paw.system.git import git_dir

_FILE_TOOLS = ("write", "edit", "multiedit", "notebookedit", "write_file", "replace")
_PATCH_TOOLS = ("apply_patch", "patch")
_PATH_KEYS = ("file_path", "notebook_path", "filePath", "path")
_PATCH_KEYS = ("command", "patchText", "patch", "input")
_HEADER = r"(?m)^[^\S\n]*\*\*\* (?:(?:Add|Update|Delete) File|Move to):(.*)$"
_NOTES = (".claude/plans", ".claude/projects", ".gemini/tmp")  # below HOME, where CLIs keep plans and memory


def decide(project: Project, payload: Any, agent: Agent | None = None) -> str | None:
    """Why the edit in a pre-tool hook's payload must not happen, or None. What cannot be judged has a reason.

    Pass the agent where it is known: a CLI's working directory may have left its worktree.
    """
    try:
        return objection(project, payload, agent)
    except Exception as error:
        return f"git-paw cannot judge this edit, so it is blocked: {error}"


def objection(project: Project, payload: Any, agent: Agent | None = None) -> str | None:
    """As `decide`, but raises where it cannot judge."""
    if not (targets := edited_paths(payload)):
        return None
    store = Store(project)
    home = agent.worktree if agent else _checkout(project, Path(os.path.realpath(payload["cwd"])))
    reasons = [_against(store, home, target, payload.get("session_id")) for target in targets]
    refusals = list(dict.fromkeys(filter(None, reasons)))
    return "git-paw blocked this edit: " + " ".join(refusals[:10]) if refusals else None


def reply(project: Project, stdin: str, agent: Agent | None = None) -> str:
    """From a hook's standard input to its standard output, which is empty if the edit may go ahead."""
    try:
        payload = json.loads(stdin)
    except (ValueError, RecursionError):
        payload = None
    reason = decide(project, payload, agent)
    return denial(payload, reason) if reason else ""


def denial(payload: Any, reason: str) -> str:
    """What the hook prints, exiting 0, to make the CLI that sent this payload refuse the edit."""
    if isinstance(payload, dict) and payload.get("hook_event_name") in ("BeforeTool", "tool.execute.before"):
        return json.dumps({"decision": "deny", "reason": reason})
    output = {"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason}
    return json.dumps({"hookSpecificOutput": output})


def edited_paths(payload: Any) -> list[Path]:
    """The real paths that a tool call writes, moves or deletes; none for a tool that is not an editor."""
    if not isinstance(payload, dict) or not isinstance(payload.get("tool_name"), str):
        raise PawError("the hook's payload names no tool")
    tool, arguments, folder = payload["tool_name"].lower(), payload.get("tool_input"), payload.get("cwd")
    if tool not in _FILE_TOOLS + _PATCH_TOOLS:
        return []
    if not isinstance(arguments, dict) or not isinstance(folder, str) or not os.path.isabs(folder):
        raise PawError("the hook's payload lacks the tool's input or the working directory")
    if tool in _FILE_TOOLS:
        names = _texts(arguments, _PATH_KEYS)
    else:
        names = [name.strip() for patch in _texts(arguments, _PATCH_KEYS) for name in re.findall(_HEADER, patch)]
    if not names or not all(names):
        raise PawError(f"this call of {payload['tool_name']} names no file")
    return [Path(os.path.realpath(os.path.join(folder, os.path.expanduser(name)))) for name in names]


def _texts(arguments: Data, keys: tuple[str, ...]) -> list[str]:
    return [arguments[key] for key in keys if isinstance(arguments.get(key), str)]


def _checkout(project: Project, path: Path) -> Path | None:
    """The innermost of this repository's checkouts that holds a path."""
    for folder in (path, *path.parents):
        if os.path.exists(f"{folder}/.git"):
            own = git_dir(folder)
            if own == project.common or own.parent == project.common / "worktrees":
                return folder
    return None


def _against(store: Store, home: Path | None, target: Path, session_id: object) -> str | None:
    checkout = _checkout(store.project, target)
    spec = authority.governing(store, checkout) if checkout else None
    if checkout != home:
        owner = authority.entry_at(store, store.registry(), checkout)[1].get("owner", {}) if checkout else {}
        if any(target.is_relative_to(Path.home().resolve() / notes) for notes in _NOTES) and not checkout:
            return None
        if home and authority.governing(store, home):
            return f"{target} is outside your worktree, {home}."
        if spec and (not session_id or owner.get("session_id") != session_id):
            return f"{target} is in a worktree that another session has claimed."
    if not checkout:
        return None
    path = str(target.relative_to(checkout))
    if isinstance(spec, scope.Decision):
        return f"{spec.message}."
    if not spec and checkout == home == store.root and scope.under(".caws", path):
        return None  # this is where the rules are meant to be changed
    on_branch = checkout != store.root
    if not spec and not scope.under(".caws", path.lower()) and not (on_branch and scope.holds_guard(path)):
        return None if authority.agent_at(store.project, checkout) else _against_unbound(store, path)
    if (decision := scope.decide_change(path, spec, store.policy())).admitted or _excused(store, spec):
        return None
    if not spec or decision.rule.endswith("governance"):
        return f"{decision.message}. Ask the owner to make this change."
    allowed = ", ".join([*spec.scope_in, *spec.scope_support][:20])
    return f"{decision.message}. Its scope is: {allowed}. Stay within it, or ask the owner to amend the scope."


def _against_unbound(store: Store, path: str) -> str | None:
    """An AI outside a session, with no spec of its own, may work on any active spec that has no worktree."""
    specs, problems = store.specs()
    active = [spec for spec in specs if spec.lifecycle_state == "active"]
    if not active and not problems:
        return None
    policy = store.policy()
    for spec in active:
        decision = scope.decide(path, spec, policy)
        claimed = spec.worktree and decision.rule == "scope.admit.scope_in"
        if (decision.admitted and not claimed) or _excused(store, spec):
            return None
    if others := authority.claimants(store, path):
        return f"{path} belongs to {others[0].id}, which is being worked on in worktree {others[0].worktree}."
    if problems:
        raise PawError(problems[0])
    ids = ", ".join(spec.id for spec in active[:10])
    return f"{path} is outside the scope of every active spec ({ids}). Ask the owner to amend one or add one."


def _excused(store: Store, spec: Spec | None) -> bool:
    """Whether the scope gate would let the change land all the same."""
    if store.policy().modes["scope_boundary"] != "block":
        return True
    return bool(gates.waiving("scope_boundary", spec, store.waivers()[0], time.time()))
