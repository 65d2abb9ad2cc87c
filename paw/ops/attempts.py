"""Operations on rival attempts at one task. A worker may ask neither, since it could judge itself."""

from paw.land import picking, ranking
from paw.ops.operation import operation
from paw.progress import Progress, quietly
from paw.state import groups
from paw.state.caller import Caller
from paw.state.model import Agent
from paw.state.project import Project


@operation("owner", "writes", "compare attempts")
def compare(
    project: Project, caller: Caller, group: str | None = None, *, progress: Progress = quietly
) -> ranking.Ranking:
    """Rank the attempts of a group, the best first: passing the gates, then merging cleanly, then the smaller change.

    No agent is told. The group's name may be left out if there is only one.
    """
    return ranking.rank(project, groups.require(project, group), progress)


@operation("owner", "destroys", "pick an attempt")
def pick(project: Project, caller: Caller, agent: Agent, *, progress: Progress = quietly) -> picking.Picked:
    """Make this attempt the one that lands, and remove its rivals with their branches. `git paw undo` restores one."""
    return picking.pick(project, agent, progress)
