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
            changed = True
            heard_at = 0.0
            while True:
                until = time.monotonic() + engine.step(time.time(), changed)
                if changed:
                    heard_at = time.monotonic()
                calm_at = min(until, heard_at + CALM_SECONDS)
                time.sleep(max(calm_at - time.monotonic(), 0))
                changed = bell.wait(until - time.monotonic())


def _wanted(project: Project) -> bool:
    """Say whether there is a trigger to fire, or one to forget since it has left the config."""
    remembered = ledger.states(project).items()
    return bool(project.config.trigger or remembered or any(part.triggers for part in records.parts(project).all()))
