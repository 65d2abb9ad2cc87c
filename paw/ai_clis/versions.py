"""Finds a CLI's version, to refuse one that is older than its profile needs.

Some CLIs take seconds to print their version. So a launch reads it from where the program is installed,
and only `doctor` asks the program.
"""

import re
from pathlib import Path

from paw.ai_clis import preferences
from paw.ai_clis.profile import Profile
from paw.errors import PawError
from paw.system.run import run

Version = tuple[int, ...]
_NUMBER = r"(\d+)\.(\d+)\.(\d+)"
# Homebrew, and the installers of Claude Code and Codex, name a file or folder after the version.
_IN_PATH = r"/(?:(?:Cellar|Caskroom)/{name}[^/]*|{name}/versions|standalone/releases)/" + _NUMBER


def installed(profile: Profile) -> Version | None:
    """Return the version that the program's place shows, without running it."""
    program = Path(profile.command).resolve()
    for folder in program.parents:
        if profile.package and folder.match(f"node_modules/{profile.package}"):
            return _find(_NUMBER, str(preferences.value(folder / "package.json", "version")))
    return _find(_IN_PATH.format(name=re.escape(profile.name)), str(program))


def reported(profile: Profile) -> Version | None:
    """Return the version that the program prints."""
    try:
        printed = run([profile.command, "--version"], cwd="/", timeout=20).out
    except (PawError, OSError):
        return None
    return _find(_NUMBER, printed)


def too_old(profile: Profile, version: Version | None) -> str | None:
    """Say so if this version is older than the oldest supported. A development build calls itself 0.0.0."""
    if not version or not any(version) or version >= profile.oldest:
        return None
    return f"{profile.display_name} is version {shown(version)}, and git-paw needs {shown(profile.oldest)} or later"


def shown(version: Version) -> str:
    return ".".join(map(str, version))


def _find(pattern: str, text: str) -> Version | None:
    found = re.search(pattern, text)
    if not found:
        return None
    return tuple(int(part) for part in found.groups())
