"""Where each CLI keeps what: a sandbox lets it keep conversations and its login, and change no settings.

Whatever else a CLI writes in its folder, such as the shell snapshots that it later runs, is thrown away.
"""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from paw.clis.profile import Profile
from paw.clis.transcripts.records import Env, home
from paw.errors import PawError


class Home(NamedTuple):
    folders: Sequence[Path] = ()
    conversations: Sequence[Path] = ()
    logins: Sequence[Path] = ()  # a refreshed token replaces the old one, so it must be kept
    settings: Sequence[Path] = ()
    rewritten: Sequence[Path] = ()  # settings that it must be able to save, and so gets a copy of
    programs: Sequence[Path] = ()  # folders among its conversations from which it runs things
    project_folder: str = ""  # its settings in a checkout
    project_files: Sequence[str] = ()


def of(profile: Profile, worktree: Path, env: Env) -> Home:
    return _HOMES[profile.transcript_format](worktree, env) if profile.transcript_format in _HOMES else Home()


def _claude(worktree: Path, env: Env) -> Home:
    chosen = env.get("CLAUDE_CONFIG_DIR")
    folder = Path(chosen or home(env) / ".claude")
    # Named as JavaScript would, for which a character beyond the first 65,536 is two.
    name = re.sub(r"[^A-Za-z0-9]", lambda found: "-" * (1 + (ord(found[0]) > 0xFFFF)), str(worktree))
    if len(name) > 200:  # Claude Code then ends the name with a hash of its own
        raise PawError(f"{worktree} is longer than the 200 characters that a sandboxed Claude Code can work in")
    shared = "settings*.json keybindings.json *.md *.sh *.py *.js"
    shared += " agents commands hooks output-styles plugins rules skills"
    return Home(
        folders=[folder],
        conversations=[folder / "projects" / name],
        logins=[folder / ".credentials.json"],
        settings=_matching(folder, shared),
        rewritten=[Path(chosen or home(env), ".claude.json")],
        project_folder=".claude",
        project_files=[".mcp.json"],
    )


def _codex(worktree: Path, env: Env) -> Home:
    folder = Path(env.get("CODEX_HOME") or home(env) / ".codex")
    return Home(
        folders=[folder],
        conversations=[folder / "sessions"],
        logins=[folder / "auth.json"],
        settings=_matching(folder, "*.config.toml *.md hooks.json agents hooks plugins prompts rules skills"),
        rewritten=[folder / "config.toml"],
        project_folder=".codex",
    )


def _gemini(worktree: Path, env: Env) -> Home:
    folder = Path(env.get("GEMINI_CLI_HOME") or home(env), ".gemini")
    return Home(
        folders=[folder],
        conversations=[folder / "tmp"],
        logins=[folder / "oauth_creds.json"],
        settings=_matching(folder, "*.md .env agents commands extensions hooks policies skills"),
        rewritten=[path for path in _matching(folder, "*.json") if path.name != "oauth_creds.json"],
        programs=[folder / "tmp/bin"],
        project_folder=".gemini",
    )


def _opencode(worktree: Path, env: Env) -> Home:
    data = Path(env.get("XDG_DATA_HOME") or home(env) / ".local/share", "opencode")
    config = Path(env.get("XDG_CONFIG_HOME") or home(env) / ".config", "opencode")
    return Home(
        folders=[config, data / "snapshot"],  # which holds git folders, each with a config
        conversations=[data],
        settings=_matching(config, "*.json *.jsonc *.md agent* command* plugin* skill* tool*"),
        programs=[data / "bin"],
        # It does not start unless it can write in .opencode, if that exists.
        project_files=["opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc"],
    )


def _matching(folder: Path, patterns: str) -> list[Path]:
    return [path for pattern in patterns.split() for path in folder.glob(pattern)]


_HOMES: dict[str | None, Callable[[Path, Env], Home]] = {
    "claude": _claude,
    "codex": _codex,
    "gemini": _gemini,
    "opencode": _opencode,
}
