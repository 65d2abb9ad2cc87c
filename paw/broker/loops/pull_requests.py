"""Watches the requests that `pr` has opened, and while `[pr_watch]` is on, those of all agents."""

import time

from paw.branches import proposals
from paw.mail import board
from paw.state.project import Project
from paw.system.bell import Listener


def run(project: Project) -> None:
    with project.db.listen() as bell:
        while not (project.config.pr_watch.enabled or proposals.watched(project) or board.pull_requests(project).all()):
            _await_change(project, bell, None)
        from paw.automation.pull_requests.pull_watch import Watcher

        watcher = Watcher(project)
        while True:
            _await_change(project, bell, watcher.step(time.time()))


def _await_change(project: Project, bell: Listener, seconds: float | None) -> None:
    """Return when the config has been reloaded or a request has been opened, or when the time is up."""
    layers = project.layers
    watched = proposals.watched(project)
    until = time.monotonic() + (seconds or 1e6)
    while project.layers is layers and proposals.watched(project) == watched:
        left = until - time.monotonic()
        if left <= 0:
            return
        bell.wait(left, gather=min(left, 0.5))
