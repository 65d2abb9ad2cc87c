"""The words that run a program on a host: ssh with the person's own config, or a prefix such as `docker exec -i`."""

import os
from pathlib import Path

from paw.config.hosts import Host
from paw.config.settings import Settings
from paw.errors import PawError
from paw.system.run import run

# Whatever the person's config says for their own logins, the host gets no way back to this machine.
_OPTIONS = (
    "ForwardAgent=no",
    "ForwardX11=no",
    "ClearAllForwardings=yes",
    "GSSAPIDelegateCredentials=no",
    "RemoteCommand=none",
    "ConnectTimeout=10",
    "ServerAliveInterval=5",
    "ServerAliveCountMax=3",
)


def configured(settings: Settings, name: str) -> Host:
    """Return a host's settings, or say how to add it."""
    if name not in settings.hosts:
        known = ", ".join(settings.hosts) or "none"
        raise PawError(f"there is no host '{name}' (the hosts are: {known}); `git paw host add {name}` adds it")
    return settings.hosts[name]


def prefix(name: str, host: Host, may_ask: bool = False, terminal: bool = False) -> list[str]:
    """Return the words to put before a command. With `may_ask`, ssh may ask for a password or about a host key."""
    if host.command:
        return _with_terminal(list(host.command)) if terminal else list(host.command)
    destination = host.ssh or name
    options = [*_OPTIONS, *_sharing(destination)]
    if not may_ask:
        options.append("BatchMode=yes")
    if terminal:
        options.append("LogLevel=ERROR")  # or it announces each closed session
    words = ["ssh", "-t" if terminal else "-T"]
    for option in options:
        words += ["-o", option]
    return [*words, "--", destination]


def hang_up(name: str, host: Host) -> None:
    """Close the shared connection, if it is git-paw's own."""
    if host.command:
        return
    destination = host.ssh or name
    for option in _sharing(destination)[:1]:
        run(["ssh", "-o", option, "-O", "exit", "--", destination], check=False)


def socket_folder() -> Path:
    """Return the folder of tmux's sockets. Its path is short, only its owner gets in, and the sandbox hides it."""
    folder = Path(os.environ.get("TMUX_TMPDIR") or "/tmp", f"tmux-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    facts = folder.lstat()
    if facts.st_uid != os.getuid() or facts.st_mode & 0o077:
        raise PawError(f"{folder} is not yours alone; remove it, or set TMUX_TMPDIR to another folder")
    return folder


def _sharing(destination: str) -> list[str]:
    """Return the options by which all sessions share one connection, unless the person's config sees to that."""
    resolved = run(["ssh", "-G", "--", destination]).out.splitlines()
    has_own_path = any(line.startswith("controlpath ") for line in resolved)
    if has_own_path and "controlmaster false" not in resolved:
        return []
    folder = str(socket_folder()).replace("%", "%%")
    return [f'ControlPath="{folder}/paw-ssh-%C"', "ControlMaster=auto", "ControlPersist=600"]


def _with_terminal(words: list[str]) -> list[str]:
    """Add `-t` to the `exec -i` of docker, podman and kubectl. Any other prefix is taken to pass its terminal on."""
    if "exec" not in words:
        return words
    for position in range(words.index("exec") + 1, len(words)):
        if words[position] in ("-i", "--interactive", "--stdin"):
            return [*words[: position + 1], "-t", *words[position + 1 :]]
    return words
