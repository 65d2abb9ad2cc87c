"""The operation behind `start --unattended`: launch or rejoin a session, and drive it to its end."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from paw.automation.unattended import drive as loop
from paw.automation.unattended import lease, summary
from paw.ops.operation import operation
from paw.progress import Progress
from paw.session.launch import Outcome
from paw.state.caller import Caller
from paw.state.model import Task
from paw.state.project import Project


class Driven(NamedTuple):
    report: summary.Report
    unapplied: Sequence[Task]


@operation("owner", "writes", "drive a wave")
def drive(
    project: Project,
    caller: Caller,
    launch: Callable[[], Outcome],
    land: bool,
    progress: Progress,
    pr: bool = False,
    base: str | None = None,
) -> Driven:
    """Call `launch` once it is certain that nobody else drives the session, and then drive it."""
    loop.check(project, land, pr, base)
    with lease.held(project):
        outcome = launch()
        session = project.require_session().name
        ending = loop.drive(project, land, progress, pr)
    return Driven(summary.conclude(project, session, ending), outcome.unapplied)
