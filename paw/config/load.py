"""Reads the global and the repository config and lays one over the other."""

from pathlib import Path
from typing import NamedTuple

from paw.config import shape
from paw.config.settings import Settings
from paw.config.shape import Table
from paw.system import files

REPO_CONFIG = ".git-paw/config.toml"
# The repository's table replaces these whole. Other tables merge by key, and named lists by name.
_REPLACED = ("specs", "logging", "dashboard", "supervisor", "layout", "opsx", "broker")


class Layer(NamedTuple):
    path: Path
    table: Table
    unknown: list[str]


class Config(NamedTuple):
    settings: Settings
    user: Layer
    repo: Layer | None


def global_path() -> Path:
    return files.config_folder() / "config.toml"


def load(root: Path | None) -> Config:
    """The settings in force in the checkout at `root`, or outside any repository."""
    user = _layer(global_path())
    repo = _layer(root / REPO_CONFIG) if root else None
    table = _merged(user.table, repo.table) if repo else dict(user.table)
    if "supervisor" in table:
        table["supervisor"] = {"enabled": False} | table["supervisor"]
    return Config(shape.build(Settings, table, f"{user.path} with {REPO_CONFIG}"), user, repo)


def _layer(path: Path) -> Layer:
    table = shape.parse(files.read_text(path), str(path)) if path.exists() else {}
    unknown: list[str] = []
    shape.build(Settings, table, str(path), unknown)  # each file alone, so that an error names the right one
    return Layer(path, _folded(table), unknown)


def _folded(table: Table) -> Table:
    """With the two levels of keys that merging and consent look at in lower case."""
    return {
        key.lower(): (
            {name.lower(): item for name, item in value.items()}
            if isinstance(value, dict) and key.lower() not in ("clis", "presets")
            else value
        )
        for key, value in table.items()
    }


def _merged(under: Table, over: Table) -> Table:
    merged = dict(under)
    for key, value in over.items():
        if key in under and key in ("trigger", "mcp_servers"):
            merged[key] = list({_folded(item)["name"]: item for item in under[key] + value}.values())
        elif isinstance(value, dict) and isinstance(under.get(key), dict) and (key not in _REPLACED or not value):
            merged[key] = under[key] | value
        else:
            merged[key] = value
    return merged
