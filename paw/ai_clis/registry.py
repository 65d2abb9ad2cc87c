"""Which CLIs there are: built-in profiles, those known only by name, and the user's own."""

import os
from functools import cache
from importlib import import_module
from typing import Any

from paw.ai_clis import profiles, versions
from paw.ai_clis.profile import Look, Profile
from paw.config.clis import Cli, PromptProfile, words
from paw.config.settings import Settings
from paw.errors import PawError
from paw.state.model import Agent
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


def built_in() -> dict[str, Profile]:
    """Return the full profiles, and then those of the CLIs that are known only by name."""
    return {name: _base(name) for name in _built_in_names()}


@cache
def _built_in_names() -> list[str]:
    """List the files in `profiles`, and then the CLIs that are known only by name."""
    names = []
    for file in sorted(os.listdir(profiles.__path__[0])):
        name, suffix = os.path.splitext(file)
        if suffix == ".py" and not name.startswith("_"):
            names.append(name)
    return [*names, *_BY_NAME]


def _base(name: str) -> Profile:
    """Return a CLI's profile as it is without the config. No other CLI's file is imported."""
    if name in _BY_NAME:
        approval_args = {"full-auto": _FULL_AUTO.get(name, [])}
        return Profile(name, _BY_NAME[name], name, approval_args=approval_args)
    if name not in _built_in_names():
        return Profile(name, name.capitalize(), name)
    found: Profile = import_module(f"{profiles.__name__}.{name}").PROFILE
    return found


def profile(settings: Settings, name: str) -> Profile:
    """Return the profile for a name, whether or not its program is installed."""
    base = _base(name)
    if name in settings.clis:
        return _overridden(base, settings.clis[name])
    return base


def speaks_acp(settings: Settings, agent: Agent) -> bool:
    """Say whether an agent runs headless through the Agent Client Protocol."""
    return agent.headless and bool(profile(settings, agent.cli).acp_args)


def runs_once(settings: Settings, agent: Agent) -> bool:
    """Say whether an agent's CLI exits after one prompt, and so takes no messages."""
    return agent.headless and not speaks_acp(settings, agent)


def look(settings: Settings, agent: Agent) -> Look:
    """Return what an agent's pane looks like. A headless one shows git-paw's plain lines, and not its CLI's screen."""
    if agent.headless:
        return Look()
    return profile(settings, agent.cli).look


def available(settings: Settings) -> list[Profile]:
    """List the CLIs that can be launched, each with the full path of its program."""
    installed = []
    for name in {**built_in(), **settings.clis}:
        found = profile(settings, name)
        path = which(found.command)
        if path:
            installed.append(found._replace(command=path))
    return installed


def require(settings: Settings, name: str) -> Profile:
    """Return a CLI's profile with the full path of its program, or say why it cannot be launched."""
    if name not in _built_in_names() and name not in settings.clis:
        raise _unavailable(settings, f"unknown CLI '{name}'")
    found = profile(settings, name)
    path = which(found.command)
    if not path:
        raise _unavailable(settings, f"the CLI '{name}' needs `{found.command}`, which was not found")
    found = found._replace(command=path)
    problem = versions.problem(found) if found.oldest else None
    if problem:
        raise PawError(f"{problem}. Upgrade it, or choose another CLI.")
    return found


def _unavailable(settings: Settings, problem: str) -> PawError:
    others = ", ".join(other.name for other in available(settings)) or "none"
    return PawError(f"{problem}. Available: {others}. Install it, or register one with `git paw add-cli`.")


def _overridden(base: Profile, cli: Cli) -> Profile:
    """Lay a `[clis.NAME]` table over a profile, key by key."""
    changes: dict[str, Any] = {}
    for key, value in cli._asdict().items():
        if value is None or key in ("approval_args", "prompt_profile"):
            continue
        changes[key] = words(value) if key.endswith("_args") else value
    approval_args = dict(base.approval_args)
    for level, args in cli.approval_args.items():
        approval_args[level] = words(args)
    own_look = _overridden_look(base.look, cli.prompt_profile)
    return base._replace(**changes, approval_args=approval_args, custom=cli.command is not None, look=own_look)


def _overridden_look(base: Look, screen: PromptProfile) -> Look:
    changes: dict[str, Any] = {}
    for key, value in screen._asdict().items():
        if key in _LOOK_KEYS and value is not None:
            changes[_LOOK_KEYS[key]] = value
    dialog = list(screen.live_prompt_markers or base.dialog)
    dialog += screen.approval_markers or ()
    return base._replace(**changes, dialog=dialog, needs_marker=bool(screen.readiness_markers))
