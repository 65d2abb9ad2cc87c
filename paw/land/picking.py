"""`pick`: keeps one attempt of a group, and removes the others."""

from typing import NamedTuple

from paw.branches import proposals
from paw.errors import PawError
from paw.gates import gate_worktree
from paw.land import elsewhere, follow_up, landings, rivals
from paw.progress import Progress, quietly
from paw.session import removal
from paw.session.removed import Report
from paw.state import groups
from paw.state.model import Agent
from paw.state.project import Project


class Picked(NamedTuple):
    agent: Agent
    report: Report  # of its rivals


def pick(project: Project, agent: Agent, progress: Progress = quietly) -> Picked:
    """Make this attempt the one that lands, and remove its rivals with their branches, each after a checkpoint."""
    if agent.group is None:
        raise PawError(f"{agent.label} has no rivals; start some with `git paw add BRANCH --attempts 3`")
    if agent.phase == "removing":
        raise PawError(f"{agent.label} is being removed; finish that with `git paw remove {agent.argument}`")
    with gate_worktree.turn(project, "land", progress):  # a rival may be landing right now
        landings.settle(project)
        elsewhere.notice(project, [agent])
        if groups.has_lost(project, agent):
            raise PawError(f"{agent.branch} cannot be picked: {rivals.why_too_late(project, agent)}")
        pushed = rivals.pushed_rivals(project, agent)
        report = removal.remove_rivals(project, agent)

    warnings = list(report.warnings)
    for rival in pushed:
        proposals.table(project).delete(rival.id)  # a starred one is still there, and must be pushed no more
        warnings.append(f"{rival.branch} was pushed; close its pull request, which git-paw leaves as it is")
    follow_up.release(project, progress, warnings)
    return Picked(agent, report._replace(warnings=warnings))
