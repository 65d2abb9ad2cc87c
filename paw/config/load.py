"""Reads the global and the repository config, and lays what is allowed of the second over the first."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from paw.config import consent, notices, shape
from paw.config.settings import Settings
from paw.config.shape import Table
from paw.system import files

REPO_CONFIG = ".git-paw/config.toml"
# The repository's table replaces these whole. Other tables merge by key, and named lists by name.
_REPLACED = ("specs", "logging", "dashboard", "supervisor", "layout", "opsx", "broker")
_NAMED_LISTS = ("trigger", "mcp_servers")
# Consent to one of these tables covers all its keys.
_JUDGED_WHOLE = ("land", "pr_watch", "sandbox")

Values = dict[str, Any]  # by dotted key
Judge = Callable[[Values], Values]  # is given what is not harmless, and returns the part that lacks consent


class Layer(NamedTuple):
    path: Path
    table: Table
    unknown: list[str]


class Config(NamedTuple):
    settings: Settings  # these never hold a withheld value
    user: Layer
    repo: Layer | None
    withheld: Values  # what the repository sets without consent


def global_path() -> Path:
    return files.config_folder() / "config.toml"


def load(repo: Layer | None, judge: Judge = dict) -> Config:
    """Read the global config, and work out the settings in force. Outside a repository, `repo` is None."""
    path = global_path()
    text = files.read_text(path, shape.MAX_BYTES) if path.exists() else ""
    return combine(layer(path, text), repo, judge)


def for_host(sent: Table) -> Config:
    """Work out the settings of a host's clone: the hub's, but with the host's own `[clis]`, whose paths may differ."""
    own = load(None)
    clis = {name: dict(cli) for name, cli in sent.get("clis", {}).items()}
    for name, cli in own.user.table.get("clis", {}).items():
        clis[name] = clis.get(name, {}) | {key.lower(): value for key, value in cli.items()}
    return own._replace(settings=shape.build(Settings, sent | {"clis": clis}, "the hub's settings"))


def layer(path: Path, text: str) -> Layer:
    """Check one file alone, so that an error names the right one."""
    table = shape.parse(text, str(path))
    unknown: list[str] = []
    shape.build(Settings, table, str(path), unknown)
    if unknown:
        from paw.config import spelling

        notices.report(spelling.complaints(path, unknown))
    return Layer(path, _folded(table), unknown)


def combine(user: Layer, repo: Layer | None, judge: Judge) -> Config:
    """Lay the repository's table over the person's, less what lacks consent."""
    repo_table = repo.table if repo else {}
    table = _merged(user.table, repo_table)
    sensitive = _sensitive(repo_table, user.table)
    withheld = judge(_dotted(sensitive)) if sensitive else {}
    if withheld:
        keys = [key for key in sensitive if ".".join(key) in withheld]
        table = consent.withhold(table, keys, user.table)
    if "supervisor" in table:
        table["supervisor"] = {"enabled": False} | table["supervisor"]
    notices.note_withheld(list(withheld))
    settings = shape.build(Settings, table, f"{user.path} with {REPO_CONFIG}")
    return Config(settings, user, repo, withheld)


def sensitive_values(config: Config) -> Values:
    """Return all that the repository sets and that is not harmless, with or without consent."""
    repo_table = config.repo.table if config.repo else {}
    return _dotted(_sensitive(repo_table, config.user.table))


def _sensitive(repo: Table, user: Table) -> dict[consent.Key, Any]:
    """Find what needs consent, less the tables that only repeat what holds anyway, such as `enabled = false`."""
    found = consent.sensitive(repo, user)
    for name in _JUDGED_WHOLE:
        if (name,) in found and _changes_nothing(name, repo, user):
            del found[name,]
    return found


def _changes_nothing(name: str, repo: Table, user: Table) -> bool:
    own = {name: user.get(name, {})}
    both = _merged(own, {name: repo[name]})
    return shape.build(Settings, both, REPO_CONFIG) == shape.build(Settings, own, REPO_CONFIG)


def _dotted(values: dict[consent.Key, Any]) -> Values:
    return {".".join(key): value for key, value in values.items()}


def _folded(table: Table) -> Table:
    """Put the two levels of keys that merging looks at in lower case."""
    folded = {}
    for name, value in table.items():
        key = name.lower()
        folded[key] = value
        if isinstance(value, dict) and key not in ("clis", "hosts", "presets"):
            folded[key] = {inner.lower(): item for inner, item in value.items()}
    return folded


def _merged(under: Table, over: Table) -> Table:
    merged = dict(under)
    for key, value in over.items():
        both_tables = isinstance(value, dict) and isinstance(under.get(key), dict)
        if key in under and key in _NAMED_LISTS:
            by_name = {_folded(item)["name"]: item for item in under[key] + value}
            merged[key] = list(by_name.values())
        elif both_tables and (key not in _REPLACED or not value):
            merged[key] = under[key] | value
        else:
            merged[key] = value
    return merged
