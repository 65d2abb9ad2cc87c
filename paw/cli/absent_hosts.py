"""Warns that a report lacks what a host that is out of reach would have added."""

from collections.abc import Sequence

from paw.cli import terminal
from paw.link import records
from paw.state.model import Agent
from paw.state.project import Project


def warn(project: Project, agents: Sequence[Agent], consequence: str) -> None:
    """Warn once for each of these agents' hosts that is not connected. `consequence` follows "so"."""
    hosts = records.by_host(agents)
    if not hosts or project.is_hosted:  # a host knows nothing of the hub's links
        return
    for host, trouble in records.troubles(project, hosts).items():
        terminal.warn(f"{host} is out of reach ({trouble}), so {consequence}")
