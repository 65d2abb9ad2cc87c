"""Keeps agents' states true and delivers their mail."""

from paw.broker import waiters
from paw.delivery.loop import Courier
from paw.state.project import Project


def run(project: Project) -> None:
    courier, changed = Courier(project, waiters.rouse), True
    with project.db.listen() as bell:
        while True:
            changed = bell.wait(courier.step(changed), gather=0.03)
