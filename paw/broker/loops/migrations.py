"""Settles a migration whose command died half way."""

import time

from paw.state.project import Project


def run(project: Project) -> None:
    with project.db.listen() as bell:
        while True:
            if project.db.query("SELECT 1 FROM records WHERE space = 'migrations'"):
                from paw.session import migrate

                with project.lock():  # which a living command holds until it has settled its own
                    migrate.recover(project)
            bell.wait(3600)
            time.sleep(1)  # a burst of changes is cheaper in one go
