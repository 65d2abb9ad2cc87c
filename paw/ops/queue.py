"""Operations that show the merge queue and the gate runs under way."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from paw.errors import PawError
from paw.gates import logs, slots
from paw.land.ahead import finished, situation
from paw.land.ahead.situation import Member
from paw.ops.operation import operation
from paw.state import tables
from paw.state.caller import Caller
from paw.state.project import Project
from paw.status import gate_results, gate_runs

MAX_OUTPUT_BYTES = 64 << 10


class Entry(NamedTuple):
    branch: str
    agent_id: str
    base: str
    tip: str
    gates: str | None  # passed, failed or running
    detail: str = ""  # why it would not land
    log: str | None = None


class Run(NamedTuple):
    id: str
    slot: str
    label: str
    commit: str
    began: float
    ahead: bool  # no command is waiting for it


class Queue(NamedTuple):
    ahead: bool  # finished work is tested in the background
    entries: Sequence[Entry]
    runs: Sequence[Run]
    slots: Sequence[str]


class Output(NamedTuple):
    text: str
    offset: int  # from which to read on
    running: bool


class _Mentioned(NamedTuple):
    mentioned: bool = True


@operation("owner", "reads", "see the merge queue")
def queue(project: Project, caller: Caller) -> Queue:
    """List the finished agents in the order in which they would land, with their verdicts, and the gate runs now."""
    members = [member for member in situation.members(project) if member.is_finished and not member.is_unpicked]
    verdicts = gate_results.current(project, {member.agent.id: member.tip for member in members})
    stored = finished.results(project).items()

    def result_of(member: Member) -> finished.Result:
        result = stored.get(member.agent.id)
        if result and result.tip == member.tip:
            return result
        return finished.Result(member.tip, len(members))

    entries = []
    for member in sorted(members, key=lambda member: result_of(member).place):
        agent = member.agent
        _, _, detail, log = result_of(member)
        entries.append(Entry(agent.branch, agent.id, agent.base, member.tip, verdicts.get(agent.id), detail, log))
    names = [slot.name for slot in slots.listed(project)]
    return Queue(situation.is_on(project), entries, runs(project, caller), names)


@operation("owner", "reads", "see the merge queue")
def runs(project: Project, caller: Caller) -> list[Run]:
    """List the gate runs that are under way, the oldest first."""
    found = []
    for run in gate_runs.under_way(project):
        found.append(Run(Path(run.log).stem, run.slot, run.label, run.commit, run.began, run.ahead))
    return found


@operation("owner", "reads", "read a gate's output")
def gate_output(project: Project, caller: Caller, run: str | None = None, offset: int | None = None) -> Output:
    """Read the output of a gate run, by default the latest: its end, or what it has printed since `offset`.

    `run` is a run's id, or the path of its log.
    """
    kept = {path.stem: path for path in sorted(logs.folder(project).glob("*.log"))}
    if not kept:
        raise PawError("the gates have not run yet; `git paw verify` runs them")
    path = kept.get(Path(run).stem) if run else list(kept.values())[-1]
    if not path:
        raise PawError(f"no gate run '{run}'; only the logs of the newest {logs.MAX_LOGS} are kept")
    running = any(one.log == str(path) for one in gate_runs.under_way(project))
    with open(path, "rb") as log:
        size = os.fstat(log.fileno()).st_size
        start = max(size - MAX_OUTPUT_BYTES, 0)
        if offset is not None and start <= offset <= size:
            start = offset
        log.seek(start)
        printed = log.read(size - start)
    if running and offset is not None:  # half a line could end within a character or an escape sequence
        printed = printed[: printed.rfind(b"\n") + 1]
    return Output(logs.readable(printed), start + len(printed), running)


@operation("owner", "writes", "land")
def should_mention_ahead(project: Project, caller: Caller) -> bool:
    """Say, once for each repository, that testing ahead would have spared a wait, unless the person has decided."""
    if project.config.land.ahead is not None or situation.is_on(project) or not project.brokered:
        return False
    mentions = project.table(tables.MENTIONS, _Mentioned)
    with project.db.transaction():
        is_first = not mentions.get("ahead")
        mentions.put("ahead", _Mentioned())
    return is_first
