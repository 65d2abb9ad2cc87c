"""Where an agent's base has been, and which commits it once had and now lacks."""

from collections.abc import Collection, Sequence, Set
from functools import cache, cached_property, partial
from typing import NamedTuple

from paw.branches import reflogs
from paw.branches.reflogs import Move
from paw.branches.remotes import Branches
from paw.state import tables
from paw.state.model import Agent
from paw.state.project import Project
from paw.system import trees


class Past(NamedTuple):
    """Where an agent's base has been, on its local or its remote side."""

    present: Sequence[str]  # as arguments for `git rev-list`, which leave out what still counts as the base's
    former_tips: Collection[str]
    gone: Set[str]  # the commits that it once had and now lacks


class Dropped(NamedTuple):
    """The commits that an agent's branch took from a former base, which then dropped them."""

    commits: Sequence[str]


class Bases:
    """Reads the past of agents' bases, and remembers git's answers."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._git = trees.as_stored(project.git)
        self._refs: dict[tuple[str, str], str] = {}  # by a base's name and an agent's start
        self._reflog = cache(partial(reflogs.read_whole, self._git))
        self._gone = cache(self._find_gone)

    def pasts_of(self, agent: Agent) -> list[Past]:
        """Return the past of the base, and of those that the agent may have had before, such as its other side."""
        key = (agent.base, agent.start)
        if key not in self._refs:
            self._refs[key] = self._project.base_ref(agent)
        base = self._refs[key]
        pasts = [self._past(_former_tips(self._project, agent, self._reflog(base)), base)]
        refs = [base]
        for side in self._branches.both_sides(agent.base)[1:]:
            ref = f"refs/heads/{side}" if self._branches.local_tip(side) else f"refs/remotes/{side}"
            refs.append(ref)
            pasts.append(self._past(_tips_in_lifetime(agent, self._reflog(ref)), base, ref))
        if not _is_new_branch(agent) and any(past.gone for past in pasts):
            brought = self._brought(agent, refs)
            pasts = [past._replace(gone=past.gone - brought) for past in pasts]
        earlier = self._project.table(tables.DROPPED, Dropped).get(agent.id)
        if earlier:
            pasts.append(Past([f"^{base}"], earlier.commits, set(earlier.commits)))
        return pasts

    def _brought(self, agent: Agent, refs: Sequence[str]) -> set[str]:
        """Return the commits that the branch had, and no side of its base had, when the agent took it over."""
        tips_then = []
        for ref in refs:
            earlier = [move.commit for move in self._reflog(ref) if move.at <= agent.created_at]
            tips_then += earlier[:1]
        if not tips_then:
            return set()
        return set(self._git("rev-list", "--ignore-missing", agent.start, "--not", *tips_then, "--").split())

    @cached_property
    def _branches(self) -> Branches:
        return Branches(self._project)

    def _past(self, former_tips: Set[str], *refs: str) -> Past:
        present = tuple(f"^{ref}" for ref in refs)
        return Past(present, former_tips, self._gone(present, frozenset(former_tips)))

    def _find_gone(self, present: tuple[str, ...], former_tips: frozenset[str]) -> frozenset[str]:
        # One line of first parents, since a merge's other parent is a branch's work and not the base's own.
        return frozenset(reflogs.origins_of(self._git, former_tips, "--first-parent", *present))


def _former_tips(project: Project, agent: Agent, moves: Sequence[Move]) -> set[str]:
    """List the commits at which the base is known to have stood. `moves` is its reflog."""
    if _is_new_branch(agent):
        former = {move.commit for move in moves}
        task = project.tasks.get(agent.id)
        # On a host every branch is new, even one that has long had commits on the hub.
        if task and not task.fork_of and not project.is_hosted:
            former.add(agent.start)
        return former

    # A branch that the person made may hold commits that they moved off the base on purpose.
    # So only what the base still had when the agent took the branch over counts.
    return _tips_in_lifetime(agent, moves)


def _is_new_branch(agent: Agent) -> bool:
    """Say whether the branch was made for the agent, and not found here or on a remote."""
    return agent.created_branch and not agent.upstream


def _tips_in_lifetime(agent: Agent, moves: Sequence[Move]) -> set[str]:
    """List the commits at which a ref has stood since the agent was added. `moves` is its reflog."""
    later = [move.commit for move in moves if move.at > agent.created_at]
    earlier = [move.commit for move in moves if move.at <= agent.created_at]
    return {*later, *earlier[:1]}
