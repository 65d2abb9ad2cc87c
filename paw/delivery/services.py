"""The panes that hold no agent: the broker in its own window, and the dashboard."""

import os
import shlex
from contextlib import suppress

from paw.agent import broker_address, helper_files
from paw.mail import deliveries
from paw.panes import layout, windows
from paw.panes.live import BROKER, DASHBOARD, Presence, look
from paw.panes.windows import Opener, PaneSpec
from paw.state.model import SUPERVISOR, Session
from paw.state.project import Project
from paw.system import environment
from paw.system.files import Busy
from paw.system.run import detach, own_command

# The broker exits 0 when it is no longer wanted, and comes back at once only if a signal ended it.
_REVIVE = "while :; do {}; case $? in 0) exit ;; 13? | 14?) ;; *) sleep 3 ;; esac; done"
ARENAS = "MALLOC_ARENA_MAX"  # glibc would otherwise spend 10 MB on heaps for the broker's many threads


def wanted(session: Session) -> bool:
    return session.broker and session.status == "active" and not session.broker_stopped


def announce(project: Project, presence: Presence) -> Session:
    """Settle the broker's address before anything is launched that needs it."""
    session = presence.session
    if wanted(session):
        if BROKER not in presence.parts:
            project.update_session(port=broker_address.choose_port(project, session))
            session = project.require_session()
        broker_address.advertise(project, session, to_agents=BROKER not in presence.parts)
        helper_files.equip(project, project.root, SUPERVISOR)
    return session


def ensure(project: Project, presence: Presence, opener: Opener) -> None:
    """Open whichever is missing."""
    session = project.require_session()
    if not session.broker:
        _start_stand_in(project)
        return
    commands = {
        BROKER: wanted(session) and _REVIVE.format(f"{ARENAS}=1 " + shlex.join([*own_command(), "__broker"])),
        DASHBOARD: not project.is_hosted and "exec " + shlex.join([*own_command(), "dashboard"]),
    }
    specs = []
    for part, body in commands.items():
        if body and (part not in presence.parts or presence.parts[part].dead):
            close(presence, part)
            script = project.folder / f"{part}.sh"
            launch = os.urandom(8).hex()
            windows.write_script(script, project.root, environment.inherited(), body)
            specs.append(PaneSpec(part, part, script, project.root, launch, 0))
    opener.open(*specs)


def ensure_delivery(project: Project, presence: Presence) -> bool:
    """See to it that something delivers queued mail. False while the session is paused or stopped."""
    if presence.session.status != "active" or not presence.home:
        return False
    if not wanted(presence.session):
        _start_stand_in(project)
    elif BROKER not in presence.parts:
        with suppress(Busy), project.lock(timeout=0):  # a command that holds the lock will see to it
            revive(project)
    return True


def revive(project: Project) -> None:
    """Open the broker's window again. The caller holds the session lock."""
    presence = look(project)
    if presence.home:
        announce(project, presence)
        ensure(project, presence, Opener(project, presence))
        layout.retile(presence.tmux, presence.home.session_id)


def close_broker(project: Project, presence: Presence) -> None:
    broker_address.retract(project)
    close(presence, BROKER)


def close(presence: Presence, part: str) -> None:
    if pane := presence.parts.get(part):
        windows.close(presence.tmux, [pane])


def _start_stand_in(project: Project) -> None:
    """Without a broker, a process that lives only until the queue is empty does the delivering."""
    if deliveries.table(project).all():
        detach([*own_command(), "__courier"], cwd=project.root, env=environment.inherited())
