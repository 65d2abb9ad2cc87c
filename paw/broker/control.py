"""Starting, stopping and asking after the broker, from another process."""

import time
from pathlib import Path
from typing import NamedTuple

from paw.errors import PawError
from paw.panes import live
from paw.progress import quietly
from paw.state import tables
from paw.state.database import Table
from paw.state.project import Project

START_SECONDS = 20


class Run(NamedTuple):
    started_at: float
    reload_asked: float = 0.0
    reload_done: float = 0.0


def log_file(project: Project) -> Path:
    return project.folder / "logs" / f"{project.require_session().name}.broker.log"


def runs(project: Project) -> Table[Run]:
    return project.table(tables.BROKER, Run)


def record_start(project: Project) -> None:
    runs(project).put("", Run(time.time()))


def uptime(project: Project) -> float | None:
    """None while no broker is up."""
    return time.time() - present(project).started_at if live.broker_pid(project) else None


def await_up(project: Project) -> None:
    if not project.db.until(lambda: live.broker_pid(project), START_SECONDS):
        raise PawError("the broker did not start; its window in the tmux session shows why")


def start(project: Project) -> None:
    """With no session, this starts one that has no agents, for triggers to run in."""
    from paw.delivery import services
    from paw.session import launch, plan

    plan.check_machine(project)
    if not project.brokered:
        raise PawError(
            "the broker is off; remove `[broker] enabled = false`, and purge any session that began without it"
        )
    with project.lock():
        project.open_session(project.session or plan.make(project, [], plan.Options()).session)
        project.update_session(status="active", broker_stopped=False)
        if live.look(project).home:
            services.revive(project)
        else:
            launch.converge(project, [], quietly)
    await_up(project)


def stop(project: Project) -> None:
    from paw.delivery import services

    with project.lock():
        here = live.look(project)
        project.update_session(broker_stopped=True)
        services.close_broker(project, here)


def reload(project: Project) -> None:
    """Checks the config here first, so that its faults reach the person and the broker keeps the old one."""
    from paw.session import plan

    plan.check_machine(project)
    if live.BROKER not in live.look(project).parts:
        raise PawError("the broker is not running; run `git paw broker start`")
    await_up(project)
    runs(project).update("", reload_asked=(asked := time.time()))
    if not project.db.until(lambda: max((run := present(project)).reload_done, run.started_at) >= asked, START_SECONDS):
        raise PawError(f"the broker did not answer; see {log_file(project)}")


def present(project: Project) -> Run:
    return runs(project).get("") or Run(time.time())
