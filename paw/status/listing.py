"""What `list`, `info` and the dashboard say of each agent: the overview, and where its work stands."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from paw.errors import PawError
from paw.mail import board, deliveries
from paw.panes import live
from paw.panes.live import AgentView, Presence
from paw.state import tables
from paw.state.model import Agent
from paw.state.project import Project
from paw.status import overview
from paw.system.git import Git
from paw.system.run import in_parallel

Entry = dict[str, Any]
DOUBT_SECONDS = 5  # how long git's answer stands where the last report disagrees with it


class Spent(NamedTuple):
    tokens: int | None = None
    tokens_approximate: bool = False
    tokens_text: str = ""  # such as 1.2M


class _Counted(NamedTuple):
    tip: str
    base: str
    ahead: int


class _Checked(NamedTuple):
    stamp: str
    dirty: bool
    at: float

    def holds(self, stamp: str, reported_dirty: bool) -> bool:
        return stamp == self.stamp and (reported_dirty == self.dirty or 0 <= time.time() - self.at < DOUBT_SECONDS)


def survey(project: Project, wanted: Callable[[Agent], bool] = lambda _: True) -> tuple[Presence, list[Entry]]:
    """The session and its agents, those that need a person first. What cannot be known is None."""
    seen, ends = list[Presence](), dict[str, tuple[str, str]]()
    in_parallel(
        [
            lambda: seen.append(overview.current(project)),
            lambda: ends.update(_ends(project, [*filter(wanted, project.agents.all())])),
        ]
    )
    return seen[0], _entries(project, [view for view in seen[0].views if wanted(view.agent)], ends)


def _entries(project: Project, views: list[AgentView], ends: Mapping[str, tuple[str, str]]) -> list[Entry]:
    agents = [view.agent for view in views]
    reports, asked = board.roster(project).items(), board.questions(project).all()
    held = mail_held(project, agents)
    ahead, dirty = _ahead(project, ends), _dirty(project, agents, ends, reports)
    found = []
    for agent, entry in zip(agents, overview.entries(project, views), strict=True):
        questions = [question for question in asked if question.agent_id == agent.id]
        report = reports.get(agent.id)
        needs = (entry["state"] == "waiting", entry["interrupted"], questions, agent.id in held)
        entry |= {
            "needs_person": any(needs),
            "questions": [question.text for question in questions],
            "mail_held": agent.id in held,
            "ahead": ahead.get(agent.id),
            "dirty": dirty.get(agent.id),
            "reported": report and report.status,
            "phase": report and report.phase,
            "created_at": agent.created_at,
            "state_since": max(agent.activity.since, agent.created_at, *(first.at for first in questions[:1])),
        }
        found.append(entry)
    return sorted(
        found, key=lambda one: (not one["needs_person"], overview.URGENCY.index(one["state"]), not one["conflicts"])
    )


def mail_held(project: Project, agents: Sequence[Agent]) -> set[str]:
    """The agents that other agents have woken so often that their mail now waits for a person."""
    return {
        agent.id
        for agent in agents
        if agent.activity.relays >= deliveries.MAX_RELAYS
        and any(mail.wakes for mail in deliveries.waiting(project, agent.id))
        and not deliveries.due(agent, deliveries.waiting(project, agent.id), "idle")
    }


def tokens(project: Project) -> dict[str, Spent]:
    """By agent id, where it is known. This reads on in the transcripts, so it is no part of `survey`."""
    from paw.status.tokens import compact, counts

    return {
        agent_id: Spent(count.usage.total, count.approximate, compact(count))
        for agent_id, count in counts(project).items()
        if count.usage
    }


def with_tokens(found: Sequence[Entry], spent: Mapping[str, Spent]) -> list[Entry]:
    return [entry | spent.get(entry["agent_id"], Spent())._asdict() for entry in found]


def _ends(project: Project, agents: Sequence[Agent]) -> dict[str, tuple[str, str]]:
    """Each agent's tip and base, in one git call. The bases are tried in the order of `Project.base_ref`."""
    names = {a.id: (f"refs/heads/{a.branch}", f"refs/heads/{a.base}", a.base, a.start) for a in agents}
    if not (asked := list({name for four in names.values() for name in four if name})):
        return {}
    question = "".join(f"{name}^{{commit}}\n" for name in asked)
    answers = project.git("cat-file", "--batch-check=%(objectname)", input=question).split("\n")
    commits = {name: answer for name, answer in zip(asked, answers, strict=True) if " " not in answer}
    return {
        agent_id: (commits[branch], base)
        for agent_id, (branch, *bases) in names.items()
        if branch in commits and (base := next(filter(None, map(commits.get, bases)), None))
    }


def _ahead(project: Project, ends: Mapping[str, tuple[str, str]]) -> dict[str, int]:
    """A count is made again only when the tip or the base has moved."""
    table = project.table(tables.AHEAD, _Counted)
    counts = {who: kept.ahead for who, kept in table.items().items() if kept[:2] == ends.get(who)}
    counts |= {who: 0 for who, (tip, base) in ends.items() if tip == base}

    def count(agent_id: str) -> None:
        counts[agent_id] = project.git.count(*ends[agent_id])
        table.put(agent_id, _Counted(*ends[agent_id], counts[agent_id]))

    in_parallel([partial(count, agent_id) for agent_id in ends.keys() - counts.keys()])
    return counts


def _dirty(
    project: Project, agents: Sequence[Agent], ends: Mapping[str, tuple[str, str]], reports: Mapping[str, board.Row]
) -> dict[str, bool]:
    """git's answer, which is kept for as long as the broker's watcher reports no change.

    The watcher's list of files is not the answer itself, since an agent's own report overwrites it.
    """
    table, found, jobs = project.table(tables.DIRTY, _Checked), dict[str, bool](), []
    kept = table.items()
    watched = board.reported(project).items() if live.broker_pid(project) else {}

    def ask(agent: Agent, stamp: str | None) -> None:
        with suppress(PawError):  # its worktree is being removed
            found[agent.id] = bool(
                Git(agent.worktree)("status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=dirty")
            )
            if stamp:
                table.put(agent.id, _Checked(stamp, found[agent.id], time.time()))

    for agent in (agent for agent in agents if agent.phase in ("ready", "stopped")):
        report, last = reports.get(agent.id) or board.Row("", 0), kept.get(agent.id)
        with suppress(OSError):
            os.stat(f"{agent.path}/.git")
            stamp = f"{report.seen_at} {ends.get(agent.id, ())[:1]} {os.stat(agent.path).st_mtime_ns}"
            if agent.id not in watched:
                jobs.append(partial(ask, agent, None))
            elif last and last.holds(stamp, bool(report.modified_files)):
                found[agent.id] = last.dirty
            else:
                jobs.append(partial(ask, agent, stamp))
    in_parallel(jobs)
    return found
