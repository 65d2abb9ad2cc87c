"""Tells an agent's own commits from the others that its branch holds and its target lacks.

Those others are commits that have landed as a squash, and commits that the base had until someone amended,
rebased or reset it. A plain merge would bring both kinds back.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from paw.branches import committer, reflogs, skipped_hooks, squashes, unsigned
from paw.branches.pasts import Bases, Dropped, Past
from paw.branches.reflogs import Move
from paw.state import tables
from paw.state.model import Agent
from paw.state.project import Project
from paw.system import trees
from paw.system.git import OWN_IDENTITY, Git
from paw.system.run import parallel_map


class Part(NamedTuple):
    """A stretch of the agent's own commits: those up to `tip` that come after all of `since`."""

    tip: str
    since: Sequence[str]


class History(NamedTuple):
    commits: Sequence[str] = ()  # the agent's own that the target lacks, newest first
    # What to merge, oldest first. There are several parts only if the agent synced with a landing
    # of its own work, which was then taken back.
    parts: Sequence[Part] = ()
    dropped: Collection[str] = ()  # what the base once had
    must_replay: bool = False  # the branch holds a commit that may not enter the person's history
    must_squash: bool = False  # such a commit is the agent's own: a hook refused it, and a later one mends it


class _Commit(NamedTuple):
    tree: str
    parents: Sequence[str]
    by_git_paw: bool
    origin: str  # what a rebase keeps of it


class _Inherited(NamedTuple):
    """The commits that a fork took from its source, whose own work they were."""

    commits: Sequence[str]


_Graph = Mapping[str, _Commit]


def read(project: Project, agent: Agent, tip: str, head: str) -> History:
    """Sort the commits that `tip` has and `head` lacks."""
    return read_all(project, [(agent, tip)], head)[0]


def read_all(project: Project, tips: Sequence[tuple[Agent, str]], head: str) -> list[History]:
    """Do as `read` does for several agents. What they share is asked of git once."""
    git = trees.as_stored(project.git)
    graphs = parallel_map(lambda tip: _graph(git, tip, head), [tip for _, tip in tips])
    bases = Bases(project)
    everyone = project.agents.all()
    tips = [(_in_its_stack(agent, everyone), tip) for agent, tip in tips]
    pasts = {}  # by the place of each agent that has commits
    for place, (agent, _) in enumerate(tips):
        graph, _ = graphs[place]
        if graph:
            pasts[place] = bases.pasts_of(agent)

    def read_one(place: int) -> History:
        if place not in pasts:
            return History()
        agent, tip = tips[place]
        graph, boundary = graphs[place]
        dropped = _dropped(project, agent, tip, graph, pasts[place])
        below = stack_below(agent, everyone)
        dropped |= _dropped_below(project, agent, tip, graph, map(bases.pasts_of, below))
        for depth, lower in enumerate(below, start=1):
            shared = git.ask("merge-base", tip, f"refs/heads/{lower.branch}")
            if shared and shared in graph:
                lower_graph, _ = _graph(git, shared, head)
                dropped -= lower_graph.keys()  # of what the lower still has, only its own base can tell
                dropped |= _dropped(project, lower, shared, lower_graph, bases.pasts_of(lower))
                dropped |= _dropped_below(project, lower, shared, lower_graph, map(bases.pasts_of, below[depth:]))
        return _sorted(project, tip, head, graph, boundary, dropped)

    return parallel_map(read_one, range(len(tips)))


def _in_its_stack(agent: Agent, everyone: Sequence[Agent]) -> Agent:
    """Give a stacked agent the base that it has on record, although a caller aims it at the trunk.

    Only the past of each branch's own base tells which of its commits were dropped.
    """
    for recorded in everyone:
        if recorded.id == agent.id and stack_below(recorded, everyone):
            return agent._replace(base=recorded.base, start=recorded.start)
    return agent


def remember_dropped(project: Project, agent: Agent, head: str) -> None:
    """Note what the agent's base has dropped, before it gets a new one at `head`, whose past does not tell of that."""
    tip = project.git.tip(agent.branch)
    dropped = read(project, agent, tip, head).dropped if tip else ()
    if dropped:
        project.table(tables.DROPPED, Dropped).put(agent.id, Dropped(sorted(dropped)))


def remember_inherited(project: Project, fork: Agent, source: Agent) -> None:
    """Note which of the commits that a fork starts with are its source's work, while the source is there to tell."""
    commits = read(project, source, fork.start, project.base_ref(source)).commits
    project.table(tables.INHERITED, _Inherited).put(fork.id, _Inherited(commits))


def _sorted(project: Project, tip: str, head: str, graph: _Graph, boundary: _Graph, dropped: set[str]) -> History:
    """Sort the commits of one branch's graph into the agent's own and the others."""
    squashed = squashes.held(project, tip, head)
    if dropped:  # a branch that was this one's base may have been squashed into the target
        dropped -= _reachable(graph, squashed.whole)
    others = dropped | _reachable(graph, squashed.tips)
    others |= _stand_ins(graph, boundary, others)
    own = [commit for commit in graph if commit not in others]

    ends = {tip} | _parents(graph, dropped)
    parts = []
    for end in reversed(own):
        if end in ends:
            stretch = _reachable(graph, [end], stops=others)
            since = _parents(graph, stretch) & others
            parts.append(Part(end, sorted(since)))

    by_git_paw = any(commit.by_git_paw for commit in graph.values())
    refused = graph.keys() & skipped_hooks.refusals(project).items().keys()
    if tip in refused:  # nothing mends it yet, so the hooks will be asked again
        refused = set()
    from_hosts = graph.keys() & unsigned.table(project).items().keys()
    must_replay = bool(dropped or refused or by_git_paw or from_hosts)
    return History(own, parts, dropped, must_replay, must_squash=not refused.isdisjoint(own))


def is_withdrawn(project: Project, commit: str, tip: str) -> bool:
    """Say whether a branch, now at `tip`, has lost a commit to an amend, a rebase or a reset."""
    return commit != tip and not project.git.is_ancestor(commit, tip)


def base_to_merge(project: Project, agent: Agent, tip: str) -> str:
    """Return what the agent's branch should merge in order to catch up with its base.

    That is the base itself, or a commit with the base's content that also has the squashed and dropped
    commits as parents. It becomes part of the branch, so it is made as the person's.
    """
    git = trees.as_stored(project.git)
    base = git("rev-parse", f"{project.base_ref(agent)}^{{commit}}")
    history = read(project, agent, tip, base)
    since: Sequence[str] = ()
    if history.parts:
        since = history.parts[0].since
    elif not git.is_ancestor(tip, base):
        since = [tip]
    # Behind a dropped commit may lie the agent's own work, which such a merge would take out.
    if not since or any(part.tip != tip for part in history.parts):
        return base
    if git.is_ancestor(base, tip) and any(_stands_for(git, commit, base) for commit in since):
        return base
    message = f"Mark earlier commits of {agent.branch} as settled in {agent.base}\n"
    return committer.commit_tree(git, f"{base}^{{tree}}", [base, *since], message)


def stack_below(agent: Agent, everyone: Iterable[Agent]) -> list[Agent]:
    """List the agent whose branch is this one's base, then the one whose branch is that one's, and so on."""
    others = {one.branch: one for one in everyone}
    below = []
    while agent.base in others:
        agent = others.pop(agent.base)
        below.append(agent)
    return below


def trunk(agent: Agent, everyone: Iterable[Agent]) -> str:
    """Return the base of the lowest branch of the agent's stack."""
    stack = [agent, *stack_below(agent, everyone)]
    return stack[-1].base


def _stands_for(git: Git, commit: str, base: str) -> bool:
    """Say whether an earlier call of `base_to_merge` made this commit for the same base."""
    return git.commit_of(f"{commit}^") == base and not trees.changes(git, base, commit)


def _graph(git: Git, tip: str, head: str) -> tuple[_Graph, _Graph]:
    """Return the commits that only `tip` has, newest first, and those of their parents that `head` has too."""
    layout = f"--format=%m%x00%H%x00%T%x00%P%x00{reflogs.ORIGIN}%x00%ae%x00%ce"
    listing = git("rev-list", "--topo-order", "--boundary", "--no-commit-header", layout, tip, "--not", head, "--")
    graph = {}
    boundary = {}
    for line in filter(None, listing.split("\n")):
        mark, name, tree, parents, origin, *emails = line.split("\0")
        commit = _Commit(tree, parents.split(), OWN_IDENTITY["GIT_AUTHOR_EMAIL"] in emails, origin)
        if mark == "-":
            boundary[name] = commit
        else:
            graph[name] = commit
    return graph, boundary


def _dropped(project: Project, agent: Agent, tip: str, graph: _Graph, pasts: Sequence[Past]) -> set[str]:
    """Find the commits that the branch took from its base, and that the base no longer has."""
    dropped = set()
    for past in pasts:
        dropped |= _dropped_by(project, agent, tip, graph, past)
    return dropped


def _dropped_below(
    project: Project, agent: Agent, tip: str, graph: _Graph, below: Iterable[Sequence[Past]]
) -> set[str]:
    """Find the commits that a stacked branch took straight from a base further down, which no longer has them."""
    dropped = set()
    for pasts in below:
        dropped |= _dropped(project, agent, tip, graph, pasts)
    return dropped - _reachable(graph, [agent.start])


def _dropped_by(project: Project, agent: Agent, tip: str, graph: _Graph, past: Past) -> set[str]:
    """Do as `_dropped` does for one past."""
    git = trees.as_stored(project.git)
    present, former_tips, gone = past
    if not gone:
        return set()

    # The agent's work stays its own, even if the base had it for a while.
    moves = reflogs.read(git, f"refs/heads/{agent.branch}")
    own_tips = {move.commit for move in moves}
    own_tips.add(tip)
    own = _own_commits(project, moves, own_tips)
    inheritance = project.table(tables.INHERITED, _Inherited).get(agent.id)
    if inheritance:
        own.update(inheritance.commits)
    stops = set(gone) - own

    if any(map(reflogs.is_rebase, moves)):
        # A rebase has copied the agent's commits, and perhaps dropped ones along with them, in any order.
        inherited = set(reflogs.origins_of(git, [agent.start], "--first-parent", *present)) - gone
        own_origins = set(reflogs.origins_of(git, own | inherited, "--no-walk").values())
        former_origins = set(reflogs.origins_of(git, former_tips, *present).values())
        own |= _with_origins(graph, own_origins)
        stops |= _with_origins(graph, former_origins)
        stops -= own

    if stops.isdisjoint(graph):
        return set()
    added = reflogs.added_to_branch(project, agent, moves)
    for name, commit in reversed(list(graph.items())):
        # What was put on top of the branch's work is its work too. The base's own commits stand on the base.
        if name in added and commit.parents and commit.parents[0] in graph and commit.parents[0] not in stops:
            own.add(name)
            stops.discard(name)
    kept = _reachable(graph, own_tips | own, stops)
    return set(graph) - kept


def _own_commits(project: Project, moves: Sequence[Move], own_tips: Collection[str]) -> set[str]:
    """Return the commits that were made on a branch, and the squashes as which it has landed."""
    own = {move.commit for move in moves if move.reason.startswith(reflogs.MADE_HERE)}
    for landed, squash in squashes.known(project):
        if squash.tip in own_tips:
            own.add(landed)
    return own


def _with_origins(graph: _Graph, origins: Collection[str]) -> set[str]:
    """Find the commits that are, or are copies of, those with these origins."""
    return {name for name in graph if graph[name].origin in origins}


def _stand_ins(graph: _Graph, boundary: _Graph, others: Collection[str]) -> set[str]:
    """Find the commits that `base_to_merge` made. They hold the base's content and nothing of the agent's."""
    found: set[str] = set()
    for name, commit in reversed(list(graph.items())):
        if len(commit.parents) < 2:
            continue
        first, *rest = commit.parents
        if first in graph and first not in others:
            continue
        same_content = commit.tree == (graph.get(first) or boundary[first]).tree
        if same_content and all(parent in others or parent in found for parent in rest):
            found.add(name)
    return found


def _parents(graph: _Graph, commits: Iterable[str]) -> set[str]:
    parents: set[str] = set()
    for commit in commits:
        parents.update(graph[commit].parents)
    return parents


def _reachable(graph: _Graph, starts: Iterable[str], stops: Collection[str] = ()) -> set[str]:
    """Return the starts and their ancestors within the graph, without entering any of the stops."""
    found = set()
    waiting = list(starts)
    while waiting:
        commit = waiting.pop()
        if commit in graph and commit not in found and commit not in stops:
            found.add(commit)
            waiting += graph[commit].parents
    return found
