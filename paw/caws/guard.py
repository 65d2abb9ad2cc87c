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
    """Say why the edit in a pre-tool hook's payload must not happen, or None. What cannot be judged is refused.

    Pass the agent where it is known: a CLI's working directory may have left its worktree.
    """
    try:
        return objection(project, payload, agent)
    except Exception as error:
        return f"git-paw cannot judge this edit, so it is blocked: {error}"


def objection(project: Project, payload: Any, agent: Agent | None = None) -> str | None:
    """Do as `decide` does, but raise where the edit cannot be judged."""
    targets = edited_paths(payload)
    if not targets:
        return None
    cwd = Path(os.path.realpath(payload["cwd"]))
    home = agent.worktree if agent else _checkout_of(project, cwd)
    store = Store(project)
    reasons = []
    for target in targets:
        reason = _judge_target(store, home, target, payload.get("session_id"))
        if reason and reason not in reasons:
            reasons.append(reason)
    if not reasons:
        return None
    return "git-paw blocked this edit: " + " ".join(reasons[:10])


def reply(project: Project, stdin: str, agent: Agent | None = None) -> str:
    """Turn a hook's standard input into its standard output, which is empty if the edit may go ahead."""
    try:
        payload = json.loads(stdin)
    except (ValueError, RecursionError):
        payload = None
    reason = decide(project, payload, agent)
    if not reason:
        return ""
    return denial(payload, reason)


def denial(payload: Any, reason: str) -> str:
    """Return what the hook prints, exiting 0, to make the CLI that sent this payload refuse the edit."""
    if isinstance(payload, dict) and payload.get("hook_event_name") in ("BeforeTool", "tool.execute.before"):
        return json.dumps({"decision": "deny", "reason": reason})
    output = {
        "hookEventName": "PreToolUse",
        "permissionDecision": "deny",
        "permissionDecisionReason": reason,
    }
    return json.dumps({"hookSpecificOutput": output})


def edited_paths(payload: Any) -> list[Path]:
    """List the real paths that a tool call writes, moves or deletes; none for a tool that is not an editor."""
    if not isinstance(payload, dict) or not isinstance(payload.get("tool_name"), str):
        raise PawError("the hook's payload names no tool")
    tool = payload["tool_name"].lower()
    if tool not in _FILE_TOOLS + _PATCH_TOOLS:
        return []
    arguments = payload.get("tool_input")
    folder = payload.get("cwd")
    if not isinstance(arguments, dict) or not isinstance(folder, str) or not os.path.isabs(folder):
        raise PawError("the hook's payload lacks the tool's input or the working directory")

    names = _file_names(tool, arguments)
    if not names or not all(names):
        raise PawError(f"this call of {payload['tool_name']} names no file")
    paths = [os.path.join(folder, os.path.expanduser(name)) for name in names]
    return [Path(os.path.realpath(path)) for path in paths]


def _file_names(tool: str, arguments: Data) -> list[str]:
    """List the files that a tool's input names, directly or in the headers of a patch."""
    if tool in _FILE_TOOLS:
        return _texts(arguments, _PATH_KEYS)
    names = []
    for patch in _texts(arguments, _PATCH_KEYS):
        for name in re.findall(_HEADER, patch):
            names.append(name.strip())
    return names


def _judge_target(store: Store, home: Path | None, target: Path, session_id: object) -> str | None:
    """Say why a CLI that works in the checkout `home` may not edit `target`, or None."""
    checkout = _checkout_of(store.project, target)
    if not checkout:
        if home and not _is_cli_note(target) and authority.governing(store, home):
            return f"{target} is outside your worktree, {home}."
        return None

    spec = authority.governing(store, checkout)
    if checkout != home:
        if home and authority.governing(store, home):
            return f"{target} is outside your worktree, {home}."
        if spec and not _has_claimed(store, checkout, session_id):
            return f"{target} is in a worktree that another session has claimed."
    if isinstance(spec, scope.Decision):
        return f"{spec.message}."
    path = str(target.relative_to(checkout))
    if spec:
        return _judge_change(store, path, spec)

    in_main_checkout = checkout == store.root
    if in_main_checkout and checkout == home and scope.under(".caws", path):
        return None  # this is where the rules are meant to be changed
    if scope.under(".caws", path.lower()):
        return _judge_change(store, path, None)
    if not in_main_checkout and scope.holds_guard(path):
        return _judge_change(store, path, None)
    if authority.agent_at(store.project, checkout):
        return None
    return _judge_without_spec(store, path)


def _is_cli_note(target: Path) -> bool:
    home = Path.home().resolve()
    return any(target.is_relative_to(home / notes) for notes in _NOTES)


def _has_claimed(store: Store, checkout: Path, session_id: object) -> bool:
    entry = authority.entry_at(store, store.registry(), checkout).entry
    return bool(session_id) and entry.get("owner", {}).get("session_id") == session_id


def _judge_change(store: Store, path: str, spec: Spec | None) -> str | None:
    """Say why the scope gate would block a change to this path, or None."""
    decision = scope.decide_change(path, spec, store.policy())
    if decision.admitted or _excused(store, spec):
        return None
    if not spec or decision.rule.endswith("governance"):
        return f"{decision.message}. Ask the owner to make this change."
    allowed = ", ".join([*spec.scope_in, *spec.scope_support][:20])
    return f"{decision.message}. Its scope is: {allowed}. Stay within it, or ask the owner to amend the scope."


def _texts(arguments: Data, keys: tuple[str, ...]) -> list[str]:
    return [arguments[key] for key in keys if isinstance(arguments.get(key), str)]


def _checkout_of(project: Project, path: Path) -> Path | None:
    """Return the innermost of this repository's checkouts that holds a path."""
    for folder in (path, *path.parents):
        if os.path.exists(f"{folder}/.git"):
            own = git_dir(folder)
            if own == project.common or own.parent == project.common / "worktrees":
                return folder
    return None


def _judge_without_spec(store: Store, path: str) -> str | None:
    """Judge an AI outside a session, with no spec of its own. It may work on any active spec that has no worktree."""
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
    others = authority.claimants(store, path)
    if others:
        return f"{path} belongs to {others[0].id}, which is being worked on in worktree {others[0].worktree}."
    if problems:
        raise PawError(problems[0])
    ids = ", ".join(spec.id for spec in active[:10])
    return f"{path} is outside the scope of every active spec ({ids}). Ask the owner to amend one or add one."


def _excused(store: Store, spec: Spec | None) -> bool:
    """Say whether the scope gate would let the change land all the same."""
    if store.policy().modes["scope_boundary"] != "block":
        return True
    return bool(gates.waiving("scope_boundary", spec, store.waivers().valid, time.time()))
