"""Which CLIs there are: built-in profiles, those known only by name, and the user's own."""

import os
from functools import cache
from importlib import import_module
from typing import Any

from paw.ai_clis import profiles, versions
from paw.ai_clis.profile import Profile
from paw.config.clis import Cli, words
from paw.config.settings import Settings
from paw.errors import PawError
from paw.system.run import which

# Detected on PATH, and then treated like a custom CLI.
_BY_NAME = {
    "agy": "Antigravity",
    "aider": "Aider",
    "vibe": "Vibe",
    "amp": "Amp",
    "cline": "Cline",
    "droid": "Droid",
    "junie": "Junie",
    "cursor-agent": "Cursor Agent",
    "cn": "cn",
    "kilo": "Kilo Code",
    "kimi": "Kimi",
    "crush": "Crush",
    "goose": "goose",
    "kiro-cli": "Kiro CLI",
    "auggie": "Auggie",
}
_FULL_AUTO = {"agy": ["--dangerously-skip-permissions"]}
_LOOK_KEYS = {
    "readiness_markers": "ready",
    "mid_response_markers": "busy",
    "stream_error_markers": "stream_errors",
    "cli_unavailable_markers": "unavailable",
    "input_sigils": "sigils",
    "option_line_pattern": "option_line",
    "context_bloat_pattern": "context_bloat",
    "paste_buffer_pattern": "paste_buffer",
}


@cache
def built_in() -> dict[str, Profile]:
    names = sorted(name[:-3] for name in os.listdir(profiles.__path__[0]) if name[0] != "_" and name[-3:] == ".py")
    full = {name: import_module(f"{profiles.__name__}.{name}").PROFILE for name in names}
    return full | {
        name: Profile(name, display, name, approval_args={"full-auto": _FULL_AUTO.get(name, [])})
        for name, display in _BY_NAME.items()
    }


def profile(settings: Settings, name: str) -> Profile:
    """The profile for a name, whether or not its program is installed."""
    base = built_in().get(name) or Profile(name, name.capitalize(), name)
    return _overridden(base, settings.clis[name]) if name in settings.clis else base


def available(settings: Settings) -> list[Profile]:
    """The CLIs that can be launched, each with the full path of its program."""
    every = (profile(settings, name) for name in {**built_in(), **settings.clis})
    return [found._replace(command=path) for found in every if (path := which(found.command))]


def require(settings: Settings, name: str) -> Profile:
    found = profile(settings, name)
    known = name in built_in() or name in settings.clis
    if known and (path := which(found.command)):
        found = found._replace(command=path)
        if found.oldest and (problem := versions.problem(found)):
            raise PawError(f"{problem}. Upgrade it, or choose another CLI.")
        return found
    others = ", ".join(other.name for other in available(settings)) or "none"
    problem = f"the CLI '{name}' needs `{found.command}`, which was not found" if known else f"unknown CLI '{name}'"
    raise PawError(f"{problem}. Available: {others}. Install it, or register one with `git paw add-cli`.")


def _overridden(base: Profile, cli: Cli) -> Profile:
    given = {key: value for key, value in cli._asdict().items() if value is not None}
    given["approval_args"] = {**base.approval_args, **{level: words(args) for level, args in cli.approval_args.items()}}
    given |= {key: words(value) for key, value in given.items() if key.endswith("_args") and key != "approval_args"}
    screen = given.pop("prompt_profile")
    look: dict[str, Any] = {
        field: value for key, field in _LOOK_KEYS.items() if (value := getattr(screen, key)) is not None
    }
    look["dialog"] = [*(screen.live_prompt_markers or base.look.dialog), *(screen.approval_markers or ())]
    look["needs_marker"] = bool(screen.readiness_markers)
    return base._replace(**given, custom=cli.command is not None, look=base.look._replace(**look))
