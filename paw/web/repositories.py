"""The repositories that the page may name: all that have had a session, and the one in which it was started."""

from paw.errors import PawError
from paw.state import location
from paw.state.project import Project


class Repositories:
    def __init__(self, home: Project | None) -> None:
        self._home = home

    def listed(self) -> list[Project]:
        found = {project.key: project for project in Project.known() if project.root.exists()}
        if self._home:
            found.setdefault(self._home.key, self._home)
        return sorted(found.values(), key=lambda project: project.name)

    def open(self, key: str) -> Project:
        """Open a repository afresh, so that its settings are those of this moment."""
        place = location.last_seen(key)
        if not place and self._home and self._home.key == key:
            place = location.Place(self._home.common, self._home.root)
        if place and place.root.exists():
            project = Project.find(place.root)
            if project.key == key:
                return project
        raise PawError("that repository has been moved or deleted; run `git paw start` where it is now")
