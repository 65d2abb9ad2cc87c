"""Tests ahead at low priority until nothing is left to test. The broker runs this."""

import os
from argparse import ArgumentParser, Namespace

from paw.land.ahead import situation, worker
from paw.state.project import Project
from paw.system.run import unwind_on_signals

NICENESS = 10


def configure(parser: ArgumentParser) -> None:
    pass


def run(args: Namespace) -> int:
    unwind_on_signals()
    os.nice(NICENESS)
    return 0 if worker.catch_up(Project.find()) else situation.TRY_AGAIN
