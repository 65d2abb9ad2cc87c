"""Keeps agents' states true and delivers their mail."""

from paw.delivery import waiters
from paw.delivery.loop import Deliverer
from paw.state.project import Project


def run(project: Project) -> None:
    deliverer = Deliverer(project, waiters.rouse)
    changed = True
    with project.db.listen() as bell:
        while True:
            changed = bell.wait(deliverer.step(changed), gather=0.03)
