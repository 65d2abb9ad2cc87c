"""Watches the agents' pull requests while `[pr_watch]` is on."""

import time

from paw.mail import board
from paw.state.project import Project
from paw.system.bell import Listener


def run(project: Project) -> None:
    with project.db.listen() as bell:
        while not project.config.pr_watch.enabled and not board.pull_requests(project).all():
            _await_reload(project, bell, None)
        from paw.automation.pull_requests.pull_watch import Watcher

        watcher = Watcher(project)
        while True:
            _await_reload(project, bell, watcher.step(time.time()))


def _await_reload(project: Project, bell: Listener, seconds: float | None) -> None:
    """Return when the config has been reloaded, or when the time is up."""
    layers = project.layers
    until = time.monotonic() + (seconds or 1e6)
    while project.layers is layers:
        left = until - time.monotonic()
        if left <= 0:
            return
        bell.wait(left, gather=min(left, 0.5))
