"""Sorts the settings into those that a cloned repository may give and those that need the person's consent.

Only what is declared harmless here works without consent, so a setting that nobody declared is safe by
default. A test fails for it all the same, to make its author decide.
"""

import re
from collections.abc import Callable, Iterable
from typing import Any, get_args

from paw.config.settings import Settings
from paw.config.shape import Table, is_shape, spelling_in
from paw.config.supervisor import Supervisor

Key = tuple[str, ...]

# None of these names a program, widens a permission, or reaches outside the repository. Each key is listed
# singly: naming a table would make its future keys harmless too.
HARMLESS = {
    "": "default_cli default_spec_cli branch_prefix mouse worktree_placement base fetch_on_create",
    "presets.*": "branches cli",
    "specs": "type dir",
    "logging": "enabled",
    "layout": "mode border_affordances",
    "broker": "enabled port wave_stall_minutes",
    "broker.watcher": "republish_working_ttl_seconds",
    "dashboard": "show_message_log",
    "dashboard.broker_log": "max_messages default_visible height_lines",
    "governance": "adr docs test_strategy security dod constitution readme",
    "mcp": "name",
    "opsx": "role_gating",
    "worktree.env": "copy",
    "worktree.ports": "base stride",
    "supervisor": (
        "enabled cli gate_timeout_seconds verify_on_commit_nudge auto_revert manual_approvals_log"
        " no_progress_window_seconds context_bloat_threshold_k blocked_on_supervisor_window_seconds"
        " branch_refresh learnings"
    ),
    "supervisor.learnings_config": "flush_interval_seconds broker_publish",
    "supervisor.conflict": "window_seconds warn_on_intent_overlap escalate_on_violation",
    "supervisor.tell": "mode inventory_max_age_seconds",
    "supervisor.correction": "auto_loopback max_cycles escalate_after_cycles on_exhausted gate_tags",
    "radar": "ignore",
    "notifications": "enabled on_approval on_stopped backend max_per_hour quiet_hours_start quiet_hours_end",
}

# Consent to one of these covers its whole value, and is stored under its name.
NEEDS_CONSENT = (
    "broker.bind",
    "clis.*",
    "docs_base_url",
    "hosts",
    "land",
    "layout.dashboard_key",
    "layout.next_key",
    "mcp_servers",
    "notifications.command",
    "pr_watch",
    "sandbox",
    "supervisor.agent_approval",
    "supervisor.build_command",
    "supervisor.doc_build_command",
    "supervisor.doc_tool_command",
    "supervisor.fmt_check_command",
    "supervisor.lint_command",
    "supervisor.security_audit_command",
    "supervisor.setup_command",
    "supervisor.spec_validate_command",
    "supervisor.strict_branch_guard",
    "supervisor.test_command",
    "trigger",
    "worktree.hooks",
    "worktree.ports.vars",
)

_APPROVAL = ("supervisor", "agent_approval")
_LEVELS = ("manual", "auto", "full-auto")
_PORT_NAME = r"(?!GIT_)(\w+_|PG)?PORT(_?\d+)?"

# Values of those keys that are harmless after all.
_HARMLESS_VALUES: dict[str, Callable[[Any], bool]] = {
    "broker.bind": lambda host: host in ("localhost", "127.0.0.1", "::1"),
    "supervisor.strict_branch_guard": lambda strict: strict,
    "worktree.ports.vars": lambda names: all(re.fullmatch(_PORT_NAME, name) for name in names),
}


def is_harmless(key: Key) -> bool:
    """Say whether any value of this key is harmless."""
    table = ".".join(_general(key[:-1]))
    return key[-1] in HARMLESS.get(table, "").split()


def needs_consent(key: Key) -> bool:
    """Say whether this key or table is declared to need consent."""
    return ".".join(_general(key)) in NEEDS_CONSENT


def sensitive(repo: Table, user: Table) -> dict[Key, Any]:
    """Find all in a repository's table that is not harmless, with the value that it has there."""
    found = _not_harmless(Settings, repo, ())
    found.pop(_APPROVAL, None)
    # The repository's [supervisor] replaces the person's, so leaving the key out sets it too.
    if repo.get("supervisor") and _level(repo) > _level(user):
        found[_APPROVAL] = _LEVELS[_level(repo)]
    for key in _dropped_commands(repo, user):
        found[key] = ""
    return found


def _dropped_commands(repo: Table, user: Table) -> list[Key]:
    """List the person's gates that the repository's [supervisor] table would switch off."""
    if not repo.get("supervisor"):
        return []
    keys = [("supervisor", name) for name in Supervisor._fields if name.endswith("_command")]
    return [key for key in keys if _value_at(user, key) and not _value_at(repo, key)]


def withhold(merged: Table, keys: Iterable[Key], user: Table) -> Table:
    """Return the merged table with the person's own value, or none, at each of these keys."""
    kept = merged
    for key in keys:
        kept = _with_value(kept, key, _value_at(user, key))
    # A sandbox whose other settings await consent must not leave running agents' code unconfined.
    if _value_at(merged, ("sandbox", "enabled")):
        kept = _with_value(kept, ("sandbox", "enabled"), True)
    backend = ("notifications", "backend")
    if str(_value_at(kept, backend)).lower() == "command" and not _value_at(kept, ("notifications", "command")):
        kept = _with_value(kept, backend, None)
    return kept


def _not_harmless(shape: Any, table: Table, above: Key) -> dict[Key, Any]:
    found: dict[Key, Any] = {}
    for name, value in table.items():
        field = name.lower()
        key = (*above, field)
        if field not in shape._fields or is_harmless(key):
            continue  # an unknown key has no effect
        inner = shape.__annotations__[field]
        if key == ("clis",):
            found |= {("clis", cli): entry for cli, entry in value.items()}
        elif key == ("presets",):
            for preset, entry in value.items():
                found |= _not_harmless(_table_shape(inner), entry, ("presets", preset))
        elif _table_shape(inner) and isinstance(value, dict) and not needs_consent(key):
            found |= _not_harmless(_table_shape(inner), value, key)
        elif not _is_harmless_value(key, value):
            found[key] = value
    return found


def _table_shape(kind: Any) -> Any:
    """Return the NamedTuple in an annotation such as `Specs | None`, if it has one."""
    for candidate in (kind, *get_args(kind)):
        if is_shape(candidate):
            return candidate
    return None


def _is_harmless_value(key: Key, value: Any) -> bool:
    if value in ("", [], {}):
        return key != ("broker", "bind")  # an empty address means every interface
    test = _HARMLESS_VALUES.get(".".join(key))
    return bool(test and test(value))


def _general(key: Key) -> Key:
    """Put `*` for the name that a person chose for a CLI, host or preset."""
    if len(key) > 1 and key[0] in ("clis", "hosts", "presets"):
        return (key[0], "*", *key[2:])
    return key


def _level(table: Table) -> int:
    name = _value_at(table, _APPROVAL) or Supervisor().agent_approval or "auto"
    return _LEVELS.index(name.lower())


def _spelled(table: Table, key: Key, depth: int) -> str:
    """Return one step of a key as the table spells it. Letter case counts only in names that people choose."""
    if _general(key)[depth] == "*":
        return key[depth]
    return spelling_in(table, key[depth])


def _value_at(table: Table, key: Key) -> Any:
    value: Any = table
    for depth in range(len(key)):
        value = value.get(_spelled(value, key, depth))
        if value is None:
            break
    return value


def _with_value(table: Table, key: Key, value: Any, depth: int = 0) -> Table:
    """Copy the table with a key set, or removed for None."""
    name = _spelled(table, key, depth)
    if depth < len(key) - 1:
        value = _with_value(table.get(name, {}), key, value, depth + 1)
    if value is None:
        return {other: item for other, item in table.items() if other != name}
    return {**table, name: value}
