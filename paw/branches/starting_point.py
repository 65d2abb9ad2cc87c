"""What an agent's own changes are measured from, so that nobody else's are shown as its."""

from collections.abc import Sequence

from paw.branches import history, squashes
from paw.branches.remotes import Branches
from paw.state.model import Agent
from paw.state.project import Project
from paw.system.git import INERT, Git


def starting_point(project: Project, agent: Agent, heads: Sequence[str], store: Git) -> str:
    """Return the commit or tree that holds all that `heads` took from others. A new tree is written to `store`.

    They may have taken from the base, even what it has dropped since, from the base's other side, and from a branch
    that has since been squashed.
    """
    git = project.git
    base = project.base_ref(agent)
    point = git.ask("merge-base", "--end-of-options", base, *heads) or agent.start
    for taken_earlier in [*squashes.held(project, heads[0], base).tips, *_dropped_tips(project, agent, heads[0], base)]:
        if git.is_ancestor(point, taken_earlier):
            point = taken_earlier

    branches = Branches(project)
    for side in branches.both_sides(agent.base)[1:]:
        taken = git.ask("merge-base", str(branches.tip(side)), *heads)
        if not taken or git.is_ancestor(taken, point):
            continue
        if git.is_ancestor(point, taken):
            return taken
        return store.ask(*INERT, "merge-tree", "--write-tree", point, taken) or point
    return point


def _dropped_tips(project: Project, agent: Agent, tip: str, base: str) -> Sequence[str]:
    """List the commits on which the agent's own stand, if its base has been rewritten and no longer has them."""
    found = history.read(project, agent, tip, base)
    if not found.dropped:
        return []
    return found.parts[0].since if found.parts else [tip]
