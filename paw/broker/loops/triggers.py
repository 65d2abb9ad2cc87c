"""Fires the triggers of the config and of the running scenarios."""

import time
from contextlib import closing

from paw.automation.scenarios import records
from paw.automation.triggers import ledger
from paw.state.project import Project

CALM_SECONDS = 0.5  # a burst of changes is one piece of news


def run(project: Project) -> None:
    with project.db.listen() as bell:
        while not _wanted(project):
            bell.wait(None, gather=CALM_SECONDS)
        from paw.automation.triggers.engine import Engine

        with closing(Engine(project)) as engine:
            changed, heard_at = True, 0.0
            while True:
                until = time.monotonic() + engine.step(time.time(), changed)
                heard_at = time.monotonic() if changed else heard_at
                time.sleep(max(min(until, heard_at + CALM_SECONDS) - time.monotonic(), 0))
                changed = bell.wait(until - time.monotonic())


def _wanted(project: Project) -> bool:
    """Also to forget triggers that have left the config."""
    remembered = ledger.states(project).items()
    return bool(project.config.trigger or remembered or any(part.triggers for part in records.parts(project).all()))
