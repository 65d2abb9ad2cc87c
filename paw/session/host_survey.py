"""What a host says of itself to `host add`."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from paw.ai_clis import registry
from paw.ai_clis.home import Tenant
from paw.ai_clis.profile import Profile
from paw.config import load
from paw.system import files
from paw.system.git import Git
from paw.system.run import which
from paw.system.tmux import OLDEST, Tmux

OLDEST_GIT = (2, 39)


class Question(NamedTuple):
    logs_in: bool  # as in `Hello`
    clis: Mapping[str, Any] = {}  # the hub's `[clis]`
    variables: Sequence[str] = ()  # the names of those that the hub would send


class Cli(NamedTuple):
    name: str
    logged_in: bool | None  # None where git-paw cannot tell


class Survey(NamedTuple):
    system: str
    cores: int
    missing: Sequence[str]  # the programs that it must have, and lacks
    clis: Sequence[Cli]


def clones_folder() -> Path:
    """Return the folder of all clones. It is not in git-paw's own, which the sandbox hides."""
    return files.data_folder().with_name("git-paw-hosted")


def take(question: Question) -> Survey:
    settings = load.for_host({"clis": question.clis}).settings
    variables = {*question.variables, *(name for name, value in os.environ.items() if value)}
    clis = [Cli(profile.name, _is_logged_in(profile, variables)) for profile in registry.available(settings)]
    return Survey(f"{os.uname().sysname} {os.uname().machine}", os.cpu_count() or 1, _missing(), clis)


def _missing() -> list[str]:
    missing = []
    if not which("git") or Git("/").version() < OLDEST_GIT:
        missing.append("git {}.{} or later".format(*OLDEST_GIT))
    if not which("tmux") or (Tmux().version() or OLDEST) < OLDEST:
        missing.append("tmux {}.{} or later".format(*OLDEST))
    if not which("curl"):
        missing.append("curl")
    return missing


def _is_logged_in(profile: Profile, variables: set[str]) -> bool | None:
    """Look for a key or a saved login. Whether it is still good, only the provider knows."""
    if not profile.login_variables:
        return None
    nowhere = Path(os.devnull)
    home = profile.home(Tenant(nowhere, nowhere, nowhere, os.environ))
    saved = [*home.logins, *home.shared_logins]
    return bool(variables.intersection(profile.login_variables)) or any(path.exists() for path in saved)
