"""The tmux keys that a person may ask for: to the dashboard, and to the next agent that needs them.

tmux keeps keys for a whole server. So only a free key is bound, and it does no more than run the command that the
client's session holds in an option: in any other session it does nothing, as before.
"""

import os
import re
import shlex

from paw.state.project import Project
from paw.system.run import own_command
from paw.system.tmux import Command, Tmux, script

_OPTION = "@paw_key_"
_BINDING = r"(?m)^bind-key +(?:-r +)?-T +prefix +(?P<key>\S+) +(?P<command>.*)$"
_FINDS_STATE = ("HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "PATH")  # the server may have been started with others


def bind(project: Project, tmux: Tmux, session_id: str) -> list[str]:
    """Make the configured keys work in this session, and return a warning for each that is taken."""
    layout = project.config.layout
    wanted = {"dashboard": layout.dashboard_key, "next": layout.next_key}
    if not any(wanted.values()):
        return []
    if layout.dashboard_key == layout.next_key:
        return ["[layout] dashboard_key and next_key are the same key, so neither was bound; change one"]

    bound = _bindings(tmux)
    warnings = []
    commands: list[Command] = []
    for target, key in wanted.items():
        if not key:
            continue
        if key in bound and _OPTION not in bound[key]:
            warnings.append(f"tmux already uses '{key}' after its prefix; choose another [layout] {target}_key")
            continue
        option = _option(key)
        run = script(["run-shell", "-b", f"#{{{option}}} #{{q:client_name}} >/dev/null 2>&1 || true"])
        commands.append(["set-option", "-t", session_id, option, _jump(project, target)])
        commands.append(["bind-key", "-T", "prefix", key, "if-shell", "-F", f"#{{?{option},1,}}", run])
    if commands:
        tmux(*commands)
    return warnings


def unbind(tmux: Tmux, session_id: str | None) -> None:
    """Take the keys from this session, which may be gone, and from the server if no other session has them."""
    for key, command in _bindings(tmux).items():
        option = _option(key)
        if option not in command:
            continue
        if session_id:
            tmux.run("set-option", "-u", "-t", session_id, option)
        users = tmux.run("list-sessions", "-F", f"#{{{option}}}").out
        if not users.strip():
            tmux.run("unbind-key", "-T", "prefix", key)


def _bindings(tmux: Tmux) -> dict[str, str]:
    """Return the command of each key that follows the prefix."""
    listing = tmux.run("list-keys", "-T", "prefix").out
    return {found["key"]: found["command"] for found in re.finditer(_BINDING, listing)}


def _option(key: str) -> str:
    return _OPTION + key.encode().hex() + "_"


def _jump(project: Project, target: str) -> str:
    """Return the shell command that takes a client, whose name is to follow, to this target."""
    variables = [f"{name}={os.environ.get(name, '')}" for name in _FINDS_STATE]
    exports = shlex.join(["export", *variables])
    return f"{exports}; {shlex.join([*own_command(), '__jump', str(project.root), target])}"
