"""Reads the config again when `broker reload` asks. The other loops see the new one on their next round."""

import logging

from paw.errors import PawError
from paw.panes import broker_runs
from paw.session import preflight
from paw.state import trust
from paw.state.project import Project


def run(project: Project) -> None:
    with project.db.listen() as bell:
        while True:
            record = broker_runs.present(project)
            if record.reload_asked != record.reload_done:
                _reload(project)
                broker_runs.runs(project).update("", reload_done=record.reload_asked)
            bell.wait(None, gather=0.1)


def _reload(project: Project) -> None:
    try:
        fresh = Project(project.common, project.root)
        trust.settings(fresh, *preflight.NEEDS_CONSENT)
        project.layers = fresh.layers
        logging.info("the config was reloaded")
    except PawError as error:
        logging.error("the config was not reloaded: %s", error)
