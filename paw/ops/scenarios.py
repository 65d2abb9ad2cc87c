"""Operations on scenarios. One may span repositories, so `project` is only where the caller stands, if in any."""

from pathlib import Path

from paw.automation.scenarios import control, seating
from paw.automation.scenarios import start as starting
from paw.automation.scenarios.file import Scenario
from paw.ops.operation import operation
from paw.progress import Progress
from paw.session.removed import Report
from paw.state.caller import Caller
from paw.state.project import Project


@operation("anyone", "reads")
def every(project: Project | None, caller: Caller) -> list[control.Status]:
    """List the scenarios of every repository."""
    return [control.status(spread) for spread in control.everywhere().values()]


@operation("anyone", "reads")
def status(project: Project | None, caller: Caller, name: str) -> control.Status:
    """Say what each member of a scenario is doing."""
    return control.status(control.find(name))


@operation("owner", "reads", "start a scenario")
def preview(
    project: Project | None, caller: Caller, scenario: Scenario, source: str, folder: Path
) -> list[seating.Seat]:
    """Check a scenario, whose paths start from `folder`, and list its members."""
    return seating.check(scenario, source, folder)


@operation("owner", "writes", "start a scenario")
def start(
    project: Project | None, caller: Caller, scenario: Scenario, source: str, folder: Path, progress: Progress
) -> list[str]:
    """Start all of a scenario's members or none, and return the warnings."""
    return starting.start(scenario, source, folder, progress)


@operation("owner", "writes", "stop a scenario")
def stop(project: Project | None, caller: Caller, name: str) -> None:
    """Stop a scenario's members and its triggers."""
    control.stop(control.find(name))


@operation("owner", "writes", "resume a scenario")
def resume(project: Project | None, caller: Caller, name: str) -> None:
    """Bring a stopped scenario back."""
    control.resume(control.find(name))


@operation("owner", "destroys", "delete a scenario")
def delete(project: Project | None, caller: Caller, name: str, force: bool, progress: Progress) -> Report:
    """Remove a scenario's own members, after a checkpoint of each."""
    return control.delete(name, force, progress)
