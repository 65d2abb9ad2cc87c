"""Keeps up with the remote: fetches, notices merges, and pushes fixes to the requests that the person has opened."""

import time

from paw.state.project import Project

STEP_SECONDS = 2  # a base that moves rings no bell


def run(project: Project) -> None:
    time.sleep(STEP_SECONDS)  # the agents that are starting need the processor more
    from paw.team.keeper import Keeper

    keeper = Keeper(project)
    with project.db.listen() as bell:
        while True:
            keeper.step()
            bell.wait(STEP_SECONDS, gather=1)
