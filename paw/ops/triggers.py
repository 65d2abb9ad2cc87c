"""Operations on the triggers that the config defines and the broker fires."""

import time

from paw.automation.triggers import catalogue, ledger, report
from paw.ops.operation import operation
from paw.panes import live
from paw.state.caller import Caller
from paw.state.project import Project

_READING_SECONDS = 2  # the broker may be reading the config this moment


@operation("anyone", "reads")
def every(project: Project, caller: Caller) -> list[report.Described]:
    """List the triggers, and when each fires next."""
    return [report.describe(project, trigger, time.time()) for trigger in catalogue.every(project)]


@operation("anyone", "reads")
def status(project: Project, caller: Caller, name: str) -> report.Described:
    """Describe one trigger, with its last runs."""
    return report.describe(project, catalogue.find(project, name), time.time())


@operation("anyone", "reads")
def unread(project: Project, caller: Caller) -> list[str] | None:
    """Name the triggers whose changes the broker has not read. Return None if no broker runs."""
    if not live.broker_pid(project):
        return None
    project.db.until(lambda: not report.unread(project), _READING_SECONDS)
    return list(report.unread(project))


@operation("owner", "writes", "run a trigger")
def fire(project: Project, caller: Caller, name: str) -> ledger.Run:
    """Fire a scheduled trigger now, and wait for it."""
    from paw.automation.triggers import engine  # it loads the launcher and the file watcher

    return engine.run_now(project, catalogue.find(project, name), time.time())


@operation("owner", "writes", "pause or resume a trigger")
def set_paused(project: Project, caller: Caller, name: str, paused: bool) -> None:
    """Keep a trigger from firing, or let it fire again."""
    ledger.set_paused(project, catalogue.find(project, name), paused, time.time())
