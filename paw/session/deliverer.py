"""Sees to it that queued mail has someone to deliver it. A running broker costs the caller next to nothing."""

from paw.session import presence
from paw.state.project import Project


def ensure(project: Project) -> None:
    if project.session and not presence.broker_pid(project):
        from paw.session import services

        services.summon(project, presence.look(project))
