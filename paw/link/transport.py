"""The words that run a program on a host: ssh with the person's own config, or a prefix such as `docker exec -i`."""

import hashlib
import os
import re
from pathlib import Path

from paw.config.hosts import Host
from paw.config.settings import Settings
from paw.errors import PawError
from paw.system.run import run
from paw.system.text import one_line

# Whatever the person's config says for their own logins, the host gets no way back to this machine.
_OPTIONS = (
    "ForwardAgent=no",
    "ForwardX11=no",
    "ClearAllForwardings=yes",
    "Tunnel=no",
    "GSSAPIDelegateCredentials=no",
    "RemoteCommand=none",
    "ControlMaster=auto",
    "ControlPersist=600",
    "ConnectTimeout=10",
    "ServerAliveInterval=5",
    "ServerAliveCountMax=3",
)
# ssh before 8.7 refuses these, so each is given only where the config has set it.
_LATER_OPTIONS = {
    "sessiontype none": "SessionType=default",
    "stdinnull yes": "StdinNull=no",
    "forkafterauthentication yes": "ForkAfterAuthentication=no",
}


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
    resolved = _resolved(destination)
    options = [*_OPTIONS, _own_path(resolved)]
    options += [option for line, option in _LATER_OPTIONS.items() if line in resolved]
    if not may_ask:
        options.append("BatchMode=yes")
    # At a terminal, INFO would announce each closed session. Elsewhere it has the cause of a jump host's refusal.
    options.append("LogLevel=ERROR" if terminal else "LogLevel=INFO")
    words = ["ssh", "-t" if terminal else "-T"]
    for option in options:
        words += ["-o", option]
    return [*words, "--", destination]


def hang_up(name: str, host: Host) -> None:
    """Close the connection that git-paw's sessions share."""
    if host.command:
        return
    destination = host.ssh or name
    run(["ssh", "-o", _own_path(_resolved(destination)), "-O", "exit", "--", destination], check=False)


def explain(name: str, host: Host, printed: str) -> str:
    """Say why a session did not open, given its standard error. All but the end of that is mostly a banner."""
    lines = printed.strip().splitlines()
    if not lines:
        return ""
    last = one_line(lines[-1], 300)
    if host.command:
        return last
    if changed := re.search(r"Host key for (\S+) has changed", printed):
        old_key = re.search(r"Offending \S+ key in (.+)", printed)
        place = old_key[1].strip() if old_key else "known_hosts"
        return one_line(
            f"the host key of {changed[1]} has changed, so this may be another machine; "
            f"if you know why, delete the old key at {place}, and run `git paw host add {name}`",
            600,
        )
    if "Host key verification failed" in printed:
        return f"ssh does not know its host key; run `git paw host add {name}` at a terminal, to check and accept it"
    if "Permission denied (" in last:
        return f"{last} git-paw needs a key that works without a question; see ssh-copy-id and ssh-add"
    for line in lines:  # through a jump host, the last line says only that the connection was closed
        if line.startswith("ssh: ") or "open failed: " in line or "Permission denied (" in line:
            return one_line(line, 300)
    return last


def socket_folder() -> Path:
    """Return the folder of tmux's sockets. Its path is short, only its owner gets in, and the sandbox hides it."""
    folder = Path(os.environ.get("TMUX_TMPDIR") or "/tmp", f"tmux-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    facts = folder.lstat()
    if facts.st_uid != os.getuid() or facts.st_mode & 0o077:
        raise PawError(f"{folder} is not yours alone; remove it, or set TMUX_TMPDIR to another folder")
    return folder


def _resolved(destination: str) -> list[str]:
    """Return the person's settings for a destination, as lines of ssh's own."""
    return run(["ssh", "-G", "--", destination]).out.splitlines()


def _own_path(resolved: list[str]) -> str:
    """Name git-paw's connection by all its settings, since ssh's %C is the same for one address behind two jump hosts.

    It is never the person's own: sshd offers an agent that was forwarded on a connection to all of its sessions.
    """
    digest = hashlib.sha256(os.fsencode("\n".join(resolved))).hexdigest()[:16]
    folder = str(socket_folder()).replace("%", "%%")
    return f'ControlPath="{folder}/paw-ssh-{digest}"'


def _with_terminal(words: list[str]) -> list[str]:
    """Add `-t` to the `exec -i` of docker, podman and kubectl. Any other prefix is taken to pass its terminal on."""
    if "exec" not in words:
        return words
    for position in range(words.index("exec") + 1, len(words)):
        if words[position] in ("-i", "--interactive", "--stdin"):
            return [*words[: position + 1], "-t", *words[position + 1 :]]
    return words
