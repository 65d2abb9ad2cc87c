"""Says how far each agent is from its base and whether its worktree is dirty, asking git as seldom as it can."""

import os
import time
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

from paw.branches import proposals, squashes
from paw.errors import PawError
from paw.mail import board
from paw.panes import live
from paw.state import tables
from paw.state.model import Agent
from paw.state.project import Project
from paw.system.git import Git
from paw.system.run import in_parallel

DOUBT_SECONDS = 5  # how long git's answer stands where the last report disagrees with it


class Ends(NamedTuple):
    """The commits at an agent's branch and at its base."""

    tip: str
    base: str
    pushed: bool  # the remote's branch of the same name was last seen at the tip


class Counted(NamedTuple):
    tip: str
    base: str
    ahead: int
    behind: int | None = None  # None in a record from before this was counted
    last_squash: str = ""  # that was known then; one may be noticed after the base has moved


class _Checked(NamedTuple):
    stamp: str
    dirty: bool
    at: float

    def holds(self, stamp: str, reported_dirty: bool) -> bool:
        if stamp != self.stamp:
            return False
        return reported_dirty == self.dirty or 0 <= time.time() - self.at < DOUBT_SECONDS


def read_ends(project: Project, agents: Sequence[Agent]) -> dict[str, Ends]:
    """Find each agent's tip and base in one git call. An agent that lacks either is left out."""
    remotes = {agent_id: proposal.remote for agent_id, proposal in proposals.table(project).items().items()}

    def remote_branch(agent: Agent) -> str:
        return f"refs/remotes/{remotes.get(agent.id) or 'origin'}/{agent.branch}"

    names = set()
    for agent in agents:
        names.add(remote_branch(agent))
        names.add(f"refs/heads/{agent.branch}")
        names.update(_base_names(agent))
    commits = _resolve(project, list(names))

    found = {}
    for agent in agents:
        tip = commits.get(f"refs/heads/{agent.branch}")
        bases = [commits[name] for name in _base_names(agent) if name in commits]
        if tip and bases:
            found[agent.id] = Ends(tip, bases[0], pushed=commits.get(remote_branch(agent)) == tip)
    return found


def _base_names(agent: Agent) -> list[str]:
    """List what may stand for an agent's base, in the order of `Project.base_ref`."""
    names = (f"refs/heads/{agent.base}", agent.base, agent.start)
    return [name for name in names if name]


def _resolve(project: Project, names: Sequence[str]) -> dict[str, str]:
    """Return the commit of each name that has one."""
    if not names:
        return {}
    question = "".join(f"{name}^{{commit}}\n" for name in names)
    answers = project.git("cat-file", "--batch-check=%(objectname)", input=question)
    commits = {}
    for name, answer in zip(names, answers.split("\n"), strict=True):
        if " " not in answer:  # as in "NAME missing"
            commits[name] = answer
    return commits


def count_commits(project: Project, ends: Mapping[str, Ends]) -> dict[str, Counted]:
    """Count how far each agent is ahead and behind. Commits that the base holds as a squash are not ahead.

    A count is made again only when the tip or the base has moved.
    """
    last_squash = next(reversed(squashes.table(project).items()), "")
    table = project.table(tables.AHEAD, Counted)
    kept = table.items()
    counts = {}

    def count(agent_id: str, tip: str, base: str) -> None:
        ahead, behind = map(int, project.git("rev-list", "--left-right", "--count", f"{tip}...{base}", "--").split())
        squashed = squashes.held(project, tip, base).tips if ahead else ()
        if squashed:
            ahead = project.git.count(tip, base, *squashed)
        counts[agent_id] = Counted(tip, base, ahead, behind, last_squash)
        table.put(agent_id, counts[agent_id])

    jobs = []
    for agent_id, (tip, base, _) in ends.items():
        last = kept.get(agent_id)
        if tip == base:
            counts[agent_id] = Counted(tip, base, 0, 0)
        elif last and (last.tip, last.base, last.last_squash) == (tip, base, last_squash) and last.behind is not None:
            counts[agent_id] = last
        else:
            jobs.append(partial(count, agent_id, tip, base))
    in_parallel(jobs)
    return counts


def find_dirty(project: Project, agents: Sequence[Agent], ends: Mapping[str, Ends]) -> dict[str, bool]:
    """Ask git which worktrees are dirty. An answer is kept for as long as the broker's watcher reports no change.

    The watcher's list of files is not the answer itself, since an agent's own report overwrites it.
    """
    table = project.table(tables.DIRTY, _Checked)
    kept = table.items()
    reports = board.roster(project).items()
    watched = board.reported(project).items() if live.broker_pid(project) else {}
    found = {}

    def ask(agent: Agent, stamp: str) -> None:
        try:
            status = Git(agent.worktree)(
                "status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=dirty"
            )
        except PawError:  # its worktree is being removed
            return
        found[agent.id] = bool(status)
        if agent.id in watched:
            table.put(agent.id, _Checked(stamp, bool(status), time.time()))

    jobs = []
    for agent in agents:
        report = reports.get(agent.id) or board.Row("", 0)
        stamp = _stamp(agent, report, ends.get(agent.id))
        if not stamp:
            continue
        last = kept.get(agent.id)
        if agent.id in watched and last and last.holds(stamp, bool(report.modified_files)):
            found[agent.id] = last.dirty
        else:
            jobs.append(partial(ask, agent, stamp))
    in_parallel(jobs)
    return found


def _stamp(agent: Agent, report: board.Row, ends: Ends | None) -> str | None:
    """Return text that changes whenever a watched worktree does, or None if the agent has no worktree."""
    if agent.host or agent.phase not in ("ready", "stopped"):
        return None
    try:
        os.stat(f"{agent.path}/.git")
        changed_at = os.stat(agent.path).st_mtime_ns
    except OSError:
        return None
    tip = ends.tip if ends else ""
    return f"{report.seen_at} {tip} {changed_at}"
