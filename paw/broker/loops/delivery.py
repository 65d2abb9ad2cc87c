"""Keeps agents' states true and delivers their mail."""

import time

from paw.broker import rouser
from paw.session.courier import Courier
from paw.state.project import Project


def run(project: Project) -> None:
    courier, changed = Courier(project, rouser.rouse), True
    with project.db.listen() as bell:
        while True:
            if changed := bell.wait(courier.step(changed)):
                time.sleep(0.03)  # a burst of changes is one piece of news
