"""What the gates last said of each agent's tip. This is only for showing: landing never relies on it."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Literal, NamedTuple

from paw.state import tables
from paw.state.database import Table
from paw.state.project import Project

Verdict = Literal["passed", "failed", "running"]


class _Result(NamedTuple):
    tip: str
    verdict: Verdict | None = None
    tester: int = 0  # the process that is testing this tip now


def _table(project: Project) -> Table[_Result]:
    return project.table(tables.GATE_RESULTS, _Result)


@contextmanager
def running(project: Project, tips: Mapping[str, str]) -> Iterator[None]:
    """Show these tips, by agent id, as being tested for as long as the block lasts."""
    table = _table(project)
    with project.db.transaction():
        for agent_id, tip in tips.items():
            last = table.get(agent_id)
            verdict = last.verdict if last and last.tip == tip else None
            table.put(agent_id, _Result(tip, verdict, os.getpid()))
    try:
        yield
    finally:
        with project.db.transaction():
            for agent_id in tips:
                last = table.get(agent_id)
                if last and last.tester == os.getpid():  # a command may have taken over from testing ahead
                    table.update(agent_id, tester=0)


def record(project: Project, agent_id: str, tip: str, verdict: Verdict) -> None:
    """Keep the verdict on a tip that was `running`, unless its agent has been removed since."""
    _table(project).update(agent_id, tip=tip, verdict=verdict, tester=0)


def current(project: Project, tips: Mapping[str, str]) -> dict[str, Verdict | None]:
    """Return the verdicts that are about these tips, by agent id."""
    found: dict[str, Verdict | None] = {}
    for agent_id, result in _table(project).items().items():
        if result.tip != tips.get(agent_id):
            continue
        is_running = result.tester and is_alive(result.tester)
        found[agent_id] = "running" if is_running else result.verdict
    return found


def failed(project: Project, tips: Mapping[str, str]) -> set[str]:
    """Return the ids of the agents whose tip has failed, whether or not it is being tested again."""
    results = _table(project).items()
    return {name for name, result in results.items() if result.tip == tips.get(name) and result.verdict == "failed"}


def is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True
