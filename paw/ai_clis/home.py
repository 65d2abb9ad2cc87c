"""Where a CLI keeps what, so that a sandbox can give an agent its own part of that and no more."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

# The variables that move a CLI's folder.
VARIABLES = (
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "GEMINI_CLI_HOME",
    "COPILOT_HOME",
    "QWEN_HOME",
    "QWEN_RUNTIME_DIR",
    "PI_CODING_AGENT_DIR",
    "PI_CODING_AGENT_SESSION_DIR",
)
# Where a CLI keeps all conversations together, each sandboxed agent gets a folder under one of this name.
STORES = "git-paw"


class Tenant(NamedTuple):
    """The agent for which a CLI's folders are described."""

    folder: Path  # git-paw's own for this agent, which stays in place when the repository moves
    worktree: Path
    main_checkout: Path
    env: Mapping[str, str]


class Home(NamedTuple):
    """A sandbox lets a CLI keep conversations and its login, and change no settings.

    Whatever else it writes in its folders, such as the shell snapshots that it later runs, is thrown away,
    and whatever is not named here it does not see.
    """

    folders: Sequence[Path] = ()
    conversations: Sequence[Path] = ()  # folders that hold this agent's and no others
    borrowed: Sequence[Path] = ()  # folders among those that it may only read
    seen_at: Mapping[Path, Path] = {}  # for any of these folders, where the CLI looks for it
    markers: Mapping[Path, str] = {}  # files among its conversations that must hold this text
    logins: Sequence[Path] = ()  # a refreshed token replaces the old one, so it must be kept
    # JSON files that also hold other projects' tokens. Each function lists the key paths of this agent's.
    shared_logins: Mapping[Path, Callable[[], list[list[str]]]] = {}
    settings: Sequence[Path] = ()
    rewritten: Sequence[Path] = ()  # settings that it must be able to save, and so gets a copy of
    # JSON files that also describe other projects. Each function returns what this agent's copy holds.
    trimmed: Mapping[Path, Callable[[], Any]] = {}
    programs: Sequence[Path] = ()  # folders from which it runs things
    variables: Mapping[str, str] = {}
    project_folder: str = ""  # its settings in a checkout
    project_files: Sequence[str] = ()


def key(path: Path) -> str:
    """Return a short folder name that stands for this path."""
    import hashlib

    return hashlib.sha256(os.fsencode(path)).hexdigest()[:16]
