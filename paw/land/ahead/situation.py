"""What there is to test ahead, and how to notice that it has changed. The broker imports this, so it stays light."""

import os
from pathlib import Path
from typing import NamedTuple

from paw.config import load
from paw.state import groups
from paw.state.model import Agent
from paw.state.project import Project

LOCK = "ahead"  # held by the one process that tests ahead
TRY_AGAIN = 75  # that process's exit status if it has not caught up


class Member(NamedTuple):
    """An agent that has commits which have not landed."""

    agent: Agent
    tip: str
    target: str  # the branch that it would land on
    head: str  # where that stands
    is_unpicked: bool  # one of several attempts at a task, so it is tested only alone

    @property
    def is_finished(self) -> bool:
        return self.agent.work.done_tip == self.tip

    @property
    def identity(self) -> str:
        """Return what changes whenever a result about this member goes stale."""
        return f"{self.agent.id} {self.agent.uid} {self.tip} {self.head} {self.is_unpicked}"


def is_on(project: Project) -> bool:
    """Say whether agents' code may be run unasked: the person has said so, or the gates are sandboxed."""
    chosen = project.config.land.ahead
    return project.config.sandbox.enabled if chosen is None else chosen


def is_wanted(project: Project) -> bool:
    """Say whether it is on, and the session is running."""
    session = project.session
    if not session or session.status != "active" or session.broker_stopped:
        return False
    return is_on(project)


def members(project: Project) -> list[Member]:
    """List the members, the oldest agent first."""
    agents = [agent for agent in _present(project) if not groups.rival_is_chosen(project, agent)]
    refs = project.git.refs("refs/heads", "refs/remotes") if agents else {}
    found = []
    for agent in agents:
        tip = refs.get(f"refs/heads/{agent.branch}")
        head = refs.get(f"refs/heads/{agent.base}") or refs.get(f"refs/remotes/{agent.base}")
        if not tip or not head or tip == head:
            continue
        if tip != agent.start or not agent.created_branch:
            found.append(Member(agent, tip, agent.base, head, groups.is_unpicked(project, agent)))
    return found


def sign(project: Project) -> object:
    """Return a value that changes whenever `members` may have, without starting git."""
    common = str(project.common)
    paths = {f"{common}/packed-refs", f"{common}/reftable/tables.list"}
    facts = []
    for agent in _present(project):
        facts.append((agent.id, agent.uid, agent.base, agent.work.done_tip))
        paths.add(f"{common}/refs/heads/{agent.branch}")
        paths.update(f"{common}/refs/{kind}/{agent.base}" for kind in ("heads", "remotes"))
    return facts, groups.table(project).all(), {path: _stamp(path) for path in paths}


def sign_of_config(project: Project) -> object:
    """Return a value that changes when a config file does."""
    return _stamp(project.root / load.REPO_CONFIG), _stamp(load.global_path())


def _present(project: Project) -> list[Agent]:
    return [agent for agent in project.agents.all() if agent.phase in ("ready", "stopped") and not agent.work.landed]


def _stamp(path: str | Path) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns
