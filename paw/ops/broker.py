"""Operations that start, stop and find the broker, from another process."""

import time
from pathlib import Path
from typing import NamedTuple

from paw.delivery import services
from paw.errors import PawError
from paw.link import gathering
from paw.link.calls import Remote
from paw.ops.operation import operation
from paw.panes import broker_runs, live
from paw.progress import quietly
from paw.state.caller import Caller
from paw.state.model import Agent
from paw.state.project import Project

START_SECONDS = 20
_CONTROL = "control the broker of the whole session"


class Address(NamedTuple):
    origin: str
    log: Path


@operation("person", "writes", _CONTROL)
def start(project: Project, caller: Caller) -> Address:
    """Start the broker. With no session, start one that has no agents, for triggers to run in."""
    from paw.session import launch, plan, preflight  # `broker url` does without the launcher

    preflight.check_machine(project)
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
    _await_up(project)
    return _address(project)


@operation("person", "writes", _CONTROL)
def stop(project: Project, caller: Caller) -> Address:
    """Stop the broker, and keep anything from reviving it."""
    with project.lock():
        here = live.look(project)
        project.update_session(broker_stopped=True)
        services.close_broker(project, here)
    return _address(project)


@operation("person", "writes", _CONTROL)
def reload(project: Project, caller: Caller) -> Address:
    """Make the broker read the config again. It is checked here first, so that its faults reach the person."""
    from paw.session import preflight

    preflight.check_machine(project)
    if live.BROKER not in live.look(project).parts:
        raise PawError("the broker is not running; run `git paw broker start`")
    _await_up(project)
    asked = time.time()
    broker_runs.runs(project).update("", reload_asked=asked)

    def has_read_it() -> bool:
        run = broker_runs.present(project)
        return max(run.reload_done, run.started_at) >= asked

    if not project.db.until(has_read_it, START_SECONDS):
        raise PawError(f"the broker did not answer; see {broker_runs.log_file(project)}")
    gathering.from_hosts(project, project.agents.all(), _send_settings)
    return _address(project)


def _send_settings(host: Remote, agents: list[Agent]) -> None:
    from paw.session import host_setup

    host.run(host_setup.apply, host_setup.of(host.project, host.host))
    host.run(_ask_reload)


def _ask_reload(project: Project) -> None:
    broker_runs.runs(project).update("", reload_asked=time.time())


@operation("owner", "reads", "see the owner's URL")
def url(project: Project, caller: Caller) -> str:
    """Return the owner's URL, which holds a secret."""
    if not project.require_session().broker:
        raise PawError("this session has no broker")
    if live.BROKER in live.look(project).parts:
        _await_up(project)
    return project.require_session().url()


def _await_up(project: Project) -> None:
    if not project.db.until(lambda: live.broker_pid(project), START_SECONDS):
        raise PawError("the broker did not start; its window in the tmux session shows why")


def _address(project: Project) -> Address:
    return Address(project.require_session().origin, broker_runs.log_file(project))
