"""Keeps one agent's unfinished commits from landing inside the branch of another, which has merged them."""

from collections.abc import Sequence

from paw.branches import history, reflogs
from paw.land import landings
from paw.land.candidates import Skipped
from paw.land.merge import Work
from paw.state import groups
from paw.state.model import Agent
from paw.state.project import Project
from paw.system.text import counted


def set_apart(project: Project, works: Sequence[Work]) -> tuple[list[Work], list[Skipped]]:
    """Return the works that hold only finished commits, and the reason for leaving out each of the others."""
    if not works:
        return [], []
    tips = project.git.refs("refs/heads")
    undeclared = {}  # by branch
    unpicked = {}  # the attempts that are not to land, by branch
    for agent in project.agents.all():
        tip = tips.get(f"refs/heads/{agent.branch}")
        if tip and groups.is_unpicked(project, agent):
            undeclared[agent.branch] = reflogs.made_on(project, agent.branch)
            unpicked[agent.branch] = agent
        elif tip and tip not in (agent.work.done_tip, agent.start):
            undeclared[agent.branch] = _undeclared_commits(project, agent)

    finished = []
    skipped: dict[str, Skipped] = {}  # by branch
    for work in works:  # the oldest is first, so a base comes before what is built on it
        detail = _objection(project, work, undeclared, unpicked)
        if work.agent.base in skipped:
            detail = f"it builds on {work.agent.base}, which did not land"
        if detail:
            skipped[work.branch] = Skipped(work.branch, detail, reason="unfinished")
        else:
            finished.append(work)
    return finished, list(skipped.values())


def _undeclared_commits(project: Project, agent: Agent) -> set[str]:
    """Return the commits that the agent has made, less those that it has said are done or the person has landed."""
    commits = reflogs.made_on(project, agent.branch)
    tips = landings.tips_landed(project, agent.branch)
    if agent.work.done_tip:
        tips.append(agent.work.done_tip)
    if commits and tips:
        declared = project.git.ask("rev-list", "--ignore-missing", *tips, f"^{agent.start}", "--") or ""
        commits.difference_update(declared.split())
    return commits


def _objection(project: Project, work: Work, undeclared: dict[str, set[str]], unpicked: dict[str, Agent]) -> str | None:
    below = {lower.branch for lower in history.stack_below(work.agent, project.agents.all())}
    for branch, commits in undeclared.items():
        attempt = unpicked.get(branch)
        if branch == work.branch or (attempt and attempt.is_rival_of(work.agent)):
            continue
        # What an agent was started on, as a fork is, was given to it as its own. In a stack it stays the lower one's.
        taken = []
        for commit in commits.intersection(work.commits):
            if branch in below or not project.git.is_ancestor(commit, work.agent.start):
                taken.append(commit)
        if taken and attempt:
            return f"it holds {counted(len(taken), 'commit')} of {branch}, an attempt that has not been picked"
        if taken:
            return f"it holds {counted(len(taken), 'commit')} of {branch}, which has not said that it is done"
    return None
