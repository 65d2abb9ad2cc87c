"""The operation that admits a person to the dashboard."""

from paw.ops.operation import operation
from paw.state.caller import Caller
from paw.state.model import SUPERVISOR
from paw.state.project import Project


@operation("person", "reads", "steer the whole session")
def enter(project: Project, caller: Caller) -> Caller:
    """Return the caller of the dashboard's keys. They act from the main checkout, wherever it was opened."""
    return Caller(SUPERVISOR, "owner", caller.is_ai, project.root)
