"""Where the broker listens, and the curl config files through which helpers find it.

A config file exists only while a broker is meant to run, so no secret is ever sent to a stranger
that took over the port.
"""

import os
import re
import socket
import time
from contextlib import suppress
from pathlib import Path

from paw.errors import PawError
from paw.state.model import SUPERVISOR, Session
from paw.state.project import Project
from paw.system import files

CLOSING_SECONDS = 2  # that a broker which has just been ended gets to let go of its port


def choose_port(project: Project, session: Session) -> int:
    """Choose the configured port, which must be free; else the session's own, the usual one or any."""
    if not session.broker:
        return 0
    if session.port:
        _await_closing(session.bind, session.port)
    configured = project.config.broker.port
    if configured:
        if not _free(session.bind, configured):
            raise PawError(
                f"port {configured} is in use by another program or another repository's broker; "
                "change `[broker] port`, or remove it to take any free port"
            )
        return configured
    wanted = session.port or int(os.environ.get("GIT_PAW_DEFAULT_PORT", 9119))
    port = 0
    if not _is_claimed_by_another(project, wanted):
        port = _free(session.bind, wanted)
    port = port or _free(session.bind, 0)
    if not port:
        raise PawError(f"cannot listen on {session.bind}; change `[broker] bind`")
    return port


def _is_claimed_by_another(project: Project, port: int) -> bool:
    """Say whether another session holds a port. A paused one's looks free, but its agents still have the address."""
    claim = _claim(port)
    return claim.exists() and claim.read_text() != project.key


def advertise(project: Project, session: Session, to_agents: bool = True) -> None:
    """Claim the port, and write the config of the main checkout and of the agents."""
    files.write(_claim(session.port), project.key)
    write_config(project, session, SUPERVISOR, session.secret)
    if not to_agents:
        return
    for agent in project.agents.all():
        if agent.phase not in ("queued", "creating"):  # those get theirs as they are launched
            write_config(project, session, agent.id, agent.secret)


def write_config(project: Project, session: Session, member: str, secret: str) -> None:
    files.write(config_file(project, member), f'url = "{session.url(secret)}/call"\n', 0o600)


def retract(project: Project) -> None:
    for path in project.folder.glob("agents/*/broker.curl"):
        path.unlink(missing_ok=True)


def release_port(project: Project, session: Session) -> None:
    with suppress(FileNotFoundError):
        if _claim(session.port).read_text() == project.key:
            _claim(session.port).unlink()


def config_file(project: Project, member: str) -> Path:
    return project.agent_folder(member) / "broker.curl"


def listening_socket(bind: str, port: int) -> socket.socket:
    return socket.create_server((bind, port), family=socket.AF_INET6 if ":" in bind else socket.AF_INET, backlog=512)


def is_loopback(host: str) -> bool:
    return bool(re.fullmatch(r"localhost|::1|127(\.\d{1,3}){3}", host))


def _await_closing(bind: str, port: int) -> None:
    """Wait a little for the session's own port. A process looks ended before its last thread has closed its sockets."""
    deadline = time.monotonic() + CLOSING_SECONDS
    while not _free(bind, port) and time.monotonic() < deadline:
        time.sleep(0.02)  # nothing announces that a port is free


def _claim(port: int) -> Path:
    return files.data_folder() / "ports" / str(port)


def _free(bind: str, port: int) -> int:
    """Return the port that could be taken, or 0."""
    try:
        with listening_socket(bind, port) as probe:
            return int(probe.getsockname()[1])
    except OSError:
        return 0
