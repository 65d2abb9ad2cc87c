"""What comes after the target has moved. Nothing that fails here may hide that it has, so each only warns."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from paw.errors import PawError
from paw.hosts import host
from paw.land import rejections
from paw.land.rejections import Rejection
from paw.mail import deliveries
from paw.progress import Progress
from paw.review import reading
from paw.session import launch, removal
from paw.session.removed import kept_notes
from paw.state import groups
from paw.state.project import Project


def hand_back(project: Project, rejected: Sequence[Rejection], warnings: list[str]) -> None:
    """Tell each agent why its work was rejected."""
    with _only_warning(warnings):
        for rejection in rejected:
            complaint = rejections.hand_back(project, rejection)
            if complaint:
                warnings.append(complaint)
        host.of(project).deliver()


def refresh(
    project: Project, target: str, rejected: Sequence[Rejection], progress: Progress, warnings: list[str]
) -> list[str]:
    """Rebase the agents that are idle, and that nothing is about to wake. Return the branches that moved."""
    refreshed = []
    about_to_wake = {rejection.branch for rejection in rejected}
    with _only_warning(warnings):
        for one in host.observe(project).values():
            agent = project.fresh(one.agent)
            idle = one.seen.state == agent.activity.state == "idle" and not deliveries.waiting(project, agent.id)
            if not idle or agent.base != target or agent.branch in about_to_wake or groups.has_lost(project, agent):
                continue
            with project.lock(f"agents/{agent.id}/commit", 120):
                before = project.git.tip(agent.branch)
                complaint = host.of(project).rebase(agent, progress)
                after = project.git.tip(agent.branch)
                if complaint:
                    warnings.append(f"{agent.branch} was not rebased onto {agent.base}: {complaint}")
                elif after != before:
                    refreshed.append(agent.branch)
                    reading.carry_over(project, agent, before)
                    if agent.work.done_tip == before:
                        project.agents.update_work(agent.id, done_tip=after)
    return refreshed


def release(project: Project, progress: Progress, warnings: list[str]) -> list[str]:
    """Start the agents that waited for the landed ones, and return their branches. Warn of those that never will."""
    for agent in project.agents.all():
        in_vain = groups.wait_in_vain(project, agent)
        if in_vain:
            warnings.append(f"{agent.branch} {in_vain}")
    with _only_warning(warnings):
        outcome = launch.release(project, progress)
        if outcome:
            return [agent.branch for agent in outcome.agents]
    return []


def remove(project: Project, landed: Sequence[str], warnings: list[str]) -> list[str]:
    """Remove the agents that landed, and return the branches of those that went."""
    removed = []
    for branch in landed:
        with _only_warning(warnings):
            agent = project.agent(branch)
            if not agent.work.landed:
                raise PawError(f"{branch} was not removed: it has committed again")
            report = removal.remove(project, [agent], force=False)
            warnings += report.warnings
            warnings += kept_notes(report)
            if report.starred:
                warnings.append(f"{branch} was not removed: it is starred")
            removed += [one.agent.branch for one in report.removed]
    return removed


@contextmanager
def _only_warning(warnings: list[str]) -> Iterator[None]:
    try:
        yield
    except (PawError, OSError) as error:
        warnings.append(str(error))
