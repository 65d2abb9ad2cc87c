"""What an agent's own changes are measured from, so that nobody else's are shown as its."""

from collections.abc import Sequence

from paw.branches import squashes
from paw.branches.remotes import Branches
from paw.state.model import Agent
from paw.state.project import Project
from paw.system.git import INERT, Git


def starting_point(project: Project, agent: Agent, heads: Sequence[str], store: Git) -> str:
    """Return the commit or tree that holds all that `heads` took from others. A new tree is written to `store`.

    They may have taken from the base, from the base's other side, and from a branch that has since been squashed.
    """
    git = project.git
    base = project.base_ref(agent)
    point = git.ask("merge-base", "--end-of-options", base, *heads) or agent.start
    for squashed in squashes.held(project, heads[0], base):
        if git.is_ancestor(point, squashed):
            point = squashed

    branches = Branches(project)
    for side in branches.both_sides(agent.base)[1:]:
        taken = git.ask("merge-base", str(branches.tip(side)), *heads)
        if not taken or git.is_ancestor(taken, point):
            continue
        if git.is_ancestor(point, taken):
            return taken
        return store.ask(*INERT, "merge-tree", "--write-tree", point, taken) or point
    return point
