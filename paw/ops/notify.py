"""The operation that sends the person a notification."""

from paw.ops.operation import operation
from paw.state.caller import Caller
from paw.state.project import Project
from paw.status import notify


@operation("owner", "writes", "send notifications")
def send(project: Project, caller: Caller, message: str, title: str, priority: notify.Priority) -> notify.Sent:
    """Send a notification through the back end that `[notifications]` names."""
    return notify.send(project, message, title, priority)
