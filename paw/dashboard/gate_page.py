"""The page that shows what the gates are printing, and keeps up with them."""

import time

from paw.dashboard.cells import Span
from paw.dashboard.picture import Repository, Row
from paw.dashboard.screen import Page
from paw.errors import PawError
from paw.ops import queue
from paw.system.text import age

MAX_LINES = 500  # of one run
MAX_LINES_OF_SEVERAL = 10


def page(repository: Repository, row: Row | None) -> Page:
    """Show the runs under way. With none, show why the row's agent failed, or else the latest run."""
    log = None
    for entry in queue.queue(*repository).entries:
        if row and row.agent and entry.agent_id == row.agent.id:
            log = entry.log
    return Page("Gates", _lines(repository, log), from_end=True, source=lambda: _lines(repository, log))


def _lines(repository: Repository, log: str | None) -> list[Span]:
    runs = queue.runs(*repository)
    if not runs:
        heading = "No gate is running. It failed with:" if log else "No gate is running. The latest run:"
        return [Span(heading, "bold"), *_output(repository, log, MAX_LINES)]
    lines = []
    for run in runs:
        lines += _output(repository, run.id, MAX_LINES if len(runs) == 1 else MAX_LINES_OF_SEVERAL)
        doing = "testing ahead" if run.ahead else "testing"
        lines.append(Span(f"◌ {run.slot}: {doing} {run.label} ({age(time.time() - run.began)})", "bold_cyan"))
    return lines


def _output(repository: Repository, run: str | None, most: int) -> list[Span]:
    try:
        text = queue.gate_output(*repository, run).text
    except PawError as error:
        return [Span(str(error), "yellow")]
    return [Span(line) for line in text.strip("\n").split("\n")[-most:]]
