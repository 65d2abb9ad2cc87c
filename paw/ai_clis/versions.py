"""Finds a CLI's version, to refuse one that is older than its profile needs.

Some CLIs take seconds to print their version. So a launch reads it from where the program is installed.
Where a shim hides that place, it asks the program, and remembers an answer that will do.
"""

import re
import time
from contextlib import suppress
from pathlib import Path

from paw.ai_clis import preferences
from paw.ai_clis.profile import Profile
from paw.errors import PawError
from paw.system import files
from paw.system.run import run

Version = tuple[int, ...]
REMEMBERED_SECONDS = 7 * 24 * 3600  # a shim stays the same when the program behind it is replaced
_SHIM_BYTES = 1 << 16
_NUMBER = r"(\d+)\.(\d+)\.(\d+)"
# Homebrew, and the installers of Claude Code and Codex, name a file or folder after the version.
_IN_PATH = r"/(?:(?:Cellar|Caskroom)/{name}[^/]*|{name}/versions|standalone/releases)/" + _NUMBER


def problem(profile: Profile) -> str | None:
    """Say why this CLI is too old to launch, if it is."""
    version = installed(profile)
    if version or not _stands_for_cli(profile):
        return too_old(profile, version)
    program = Path(profile.command).resolve()
    identity = f"{program} {program.stat().st_mtime_ns} {shown(profile.oldest)}"
    record = files.data_folder() / "cli-versions" / profile.name
    with suppress(OSError):
        if time.time() - record.stat().st_mtime < REMEMBERED_SECONDS and record.read_text() == identity:
            return None
    complaint = too_old(profile, reported(profile))
    if not complaint:
        with suppress(OSError):
            files.write(record, identity, 0o600)
            record.touch()
    return complaint


def _stands_for_cli(profile: Profile) -> bool:
    """Say whether the program is the CLI itself or a shim for it. A person's own script may not know --version."""
    program = Path(profile.command)
    if program.parent.name == "shims":
        return True
    try:
        with program.open("rb") as file:
            start = file.read(_SHIM_BYTES).decode(errors="replace")
    except OSError:
        return False
    if not start.startswith("#!"):
        return program.name == profile.name
    passes_on = rf"""(?<![\w.-]){re.escape(profile.name)}["']? +"\$@\""""
    return profile.package in start or bool(re.search(passes_on, start))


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
