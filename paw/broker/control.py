"""Starting, stopping and asking after the broker, from another process."""

import os
import signal
import time
from pathlib import Path
from typing import NamedTuple

from paw.errors import PawError
from paw.session import presence
from paw.state.project import Project

START_SECONDS = 20


class Run(NamedTuple):
    started_at: float
    reloads: int = 0


def log_file(project: Project) -> Path:
    return project.folder / "logs" / f"{project.require_session().name}.broker.log"


def record_start(project: Project) -> None:
    project.table("broker", Run).put("", Run(time.time()))


def record_reload(project: Project) -> None:
    project.table("broker", Run).update("", reloads=_run(project).reloads + 1)


def uptime(project: Project) -> float | None:
    """None while no broker is up."""
    return time.time() - _run(project).started_at if presence.broker_pid(project) else None


def await_up(project: Project) -> None:
    with project.db.listen() as bell:
        if not bell.until(lambda: presence.broker_pid(project), START_SECONDS):
            raise PawError("the broker did not start; its window in the tmux session shows why")


def start(project: Project) -> None:
    """With no session, this starts one that has no agents, for triggers to run in."""
    from paw.session import launch, plan, services

    plan.check_machine(project)
    session = project.session
    if not (session.broker if session else project.config.broker.enabled):
        raise PawError(
            "the broker is off; remove `[broker] enabled = false`, and purge any session that began without it"
        )
    with project.lock():
        project.open_session(project.session or plan.make(project, [], plan.Options()).session)
        project.update_session(status="active", broker_stopped=False)
        if presence.look(project).home:
            services.revive(project)
        else:
            launch.converge(project, [], launch.quietly)
    await_up(project)


def stop(project: Project) -> None:
    from paw.session import services

    with project.lock():
        here = presence.look(project)
        project.update_session(broker_stopped=True)
        services.close_broker(project, here)


def reload(project: Project) -> None:
    """Checks the config here first, so that its faults reach the person and the broker keeps the old one."""
    from paw.session import plan

    plan.check_machine(project)
    if not (pid := presence.broker_pid(project)):
        raise PawError("the broker is not running; run `git paw broker start`")
    with project.db.listen() as bell:
        before = _run(project)
        os.kill(pid, signal.SIGUSR1)
        if not bell.until(lambda: _run(project) != before, START_SECONDS):
            raise PawError(f"the broker did not answer; see {log_file(project)}")


def _run(project: Project) -> Run:
    return project.table("broker", Run).get("") or Run(time.time())
