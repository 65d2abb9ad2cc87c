"""Watches the worktrees: conflicts, changed files, commits and checkpoints."""

import time
from contextlib import closing

from paw.radar.watcher import Watcher
from paw.state.project import Project


def run(project: Project) -> None:
    with project.db.listen() as bell, closing(Watcher(project)) as watcher:
        while True:
            time.sleep(watcher.step(bell.wait(0)))
