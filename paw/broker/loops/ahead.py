"""Starts the process that tests ahead, whenever an agent has committed or finished, or a base has moved.

That process runs at low priority and ends when it has caught up. One that an earlier broker started carries on.
"""

import logging
import subprocess
import time

from paw.land.ahead import situation
from paw.mail import board
from paw.state import tables
from paw.state.project import Project
from paw.status import gate_runs
from paw.system.run import own_command, started

STEP_SECONDS = 1.0  # a base that moves rings no bell
IDLE_SECONDS = 3.0  # nor does a config that turns it on
GATHER_SECONDS = 0.1


def run(project: Project) -> None:
    time.sleep(STEP_SECONDS)  # the agents that are starting need the processor more
    settings_seen: object = None
    tested: object = None
    with project.db.listen() as bell:
        while True:
            settings = (situation.sign_of_config(project), _consents(project))
            if settings != settings_seen:  # unlike the other loops, this one goes by the files, as `land` will
                project = Project(project.common, project.root)
                settings_seen = settings
                tested = None
                if not situation.is_on(project):
                    board.breaks(project).clear()
            if not situation.is_wanted(project):
                time.sleep(IDLE_SECONDS)
                continue
            sign = situation.sign(project)
            if sign != tested and _is_free(project) and _catch_up(project):
                tested = sign
                continue
            bell.wait(STEP_SECONDS, gather=GATHER_SECONDS)


def _consents(project: Project) -> object:
    return project.db.query("SELECT value FROM records WHERE space = ?", tables.CONSENT.name)


def _is_free(project: Project) -> bool:
    return not project.holder(situation.LOCK) and not gate_runs.is_claimed(project)


def _catch_up(project: Project) -> bool:
    """Test what there is to test, and say whether that is over."""
    if not situation.members(project) and not board.breaks(project).all():
        return True
    with started([*own_command(), "__ahead"], cwd=project.root, stdout=subprocess.DEVNULL) as process:
        _, complaint = process.communicate()  # each command that it runs has a deadline
    if process.returncode == situation.TRY_AGAIN:
        return False
    if process.returncode < 0:  # it was killed
        time.sleep(STEP_SECONDS)
        return False
    if process.returncode:
        logging.warning("testing ahead stopped: %s", complaint.decode(errors="replace").strip())
    return True
