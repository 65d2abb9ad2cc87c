"""Writes the session's learnings at the configured interval. The log holds them meanwhile."""

import time

from paw.state.project import Project


def run(project: Project) -> None:
    while True:
        time.sleep(project.config.supervisor.learnings_config.flush_interval_seconds)
        if project.config.supervisor.learnings:
            from paw.mail import learnings

            learnings.flush(project, closing=False)
