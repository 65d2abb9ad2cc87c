"""Runs a feed for the dashboard's own repository or, when the person asks, for every one that has a session."""

import threading
from collections.abc import Callable, Sequence

from paw.dashboard import picture
from paw.dashboard.feed import Feed, Pace
from paw.dashboard.picture import Picture, Repository
from paw.errors import PawError
from paw.ops import callers, dashboard
from paw.state import location
from paw.state.project import Project
from paw.system import bell

RETRY_SECONDS = 3  # after a repository could not be read
_RESTFUL = Pace()


class Feeds:
    """`home` is the repository that the dashboard was opened for, if any. `changed` is called with each change."""

    def __init__(self, home: Repository | None, changed: Callable[[], None], pace: Pace = _RESTFUL) -> None:
        self._changed = changed
        self._pace = pace
        self._bell: bell.Listener | None = None  # of sessions that open, while every repository is in view
        self._types: Sequence[str] = ()
        self._home = self._started(home, tends_broker=True) if home else None
        self._others: dict[str, Feed] = {}  # by project key; replaced whole, since two threads read it
        self._everywhere = threading.Event()
        self._searched = False
        self._search_trouble = ""
        threading.Thread(target=self._search, daemon=True).start()

    @property
    def ended(self) -> bool:
        return bool(self._home and self._home.ended)

    @property
    def picture(self) -> Picture | None:
        """Return what is known of the repositories in view, once there is something to show."""
        feeds = self._in_view()
        pictures = [feed.picture for feed in feeds if feed.picture]
        if pictures or (self._searched and not feeds):
            return picture.combined(pictures)
        return None

    @property
    def trouble(self) -> str:
        for feed in self._in_view():
            if feed.trouble:
                return f"cannot read the session of {feed.project.name}: {feed.trouble}"
        return self._search_trouble

    def show(self, types: Sequence[str], everywhere: bool) -> None:
        """Choose the types of message, and whether the other repositories are in view."""
        if types != self._types:
            self._types = types
            for feed in self._in_view():
                feed.show_only(types)
        if everywhere == self._everywhere.is_set():
            return
        if everywhere:
            self._everywhere.set()
        else:
            self._everywhere.clear()
        self._search_again()

    def hasten(self) -> None:
        """Look at every repository in view now, for what rings no bell."""
        self._search_again()
        for feed in self._in_view():
            feed.hasten()

    def _search_again(self) -> None:
        listener = self._bell
        if listener:
            listener.wake()

    def _in_view(self) -> list[Feed]:
        feeds = [self._home] if self._home else []
        if self._everywhere.is_set():
            feeds += [feed for feed in self._others.values() if not feed.ended]
        return feeds

    def _started(self, repository: Repository, tends_broker: bool) -> Feed:
        def changed() -> None:
            if not repository.project.root.exists():
                self._search_again()
            self._changed()

        feed = Feed(repository, changed, self._types, tends_broker, self._pace)

        def run() -> None:
            feed.run()
            self._search_again()  # its repository may have a new session by now

        threading.Thread(target=run, daemon=True).start()
        return feed

    def _search(self) -> None:
        """Keep a feed for each other repository for as long as those are in view."""
        while self._everywhere.wait():
            with bell.Listener(location.session_bells()) as self._bell:
                while self._everywhere.is_set():
                    self._search_once()
                    self._bell.wait(RETRY_SECONDS if self._search_trouble else None)
            for feed in self._others.values():
                feed.end()
            self._others = {}

    def _search_once(self) -> None:
        try:
            self._search_trouble = self._find_others()
        except Exception as error:  # shown, since a repository that was silently left out would mislead
            self._search_trouble = f"cannot list the repositories: {error}"
        self._searched = True
        self._changed()

    def _find_others(self) -> str:
        """Start the feeds that are missing, and say why a repository is left out, if one is."""
        trouble = ""
        for project in sorted(Project.known(), key=lambda project: project.name):
            try:
                self._include(project)
            except PawError as error:
                trouble = f"{project.root} is left out: {error}"
        return trouble

    def _include(self, project: Project) -> None:
        feed = self._others.get(project.key)
        if feed and not feed.project.root.exists():
            if not feed.ended:
                feed.end()
            if project.session and not project.root.exists():
                raise PawError("it has been moved or deleted; if moved, run `git paw start` where it is now")
        if feed and not feed.ended:
            return
        is_home = self._home and self._home.project.key == project.key
        if is_home or not project.root.exists() or not project.session:
            return
        caller = dashboard.enter(project, callers.of_process(project, None))
        feed = self._started(Repository(project, caller), tends_broker=False)
        self._others = self._others | {project.key: feed}
