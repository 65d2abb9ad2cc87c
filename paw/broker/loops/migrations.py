"""Settles a migration whose command died half way."""

from paw.state import tables
from paw.state.project import Project


def run(project: Project) -> None:
    with project.db.listen() as bell:
        while True:
            if project.db.holds(tables.MIGRATIONS):
                from paw.session import migrate

                with project.lock():  # which a living command holds until it has settled its own
                    migrate.recover(project)
            bell.wait(3600, gather=1)
