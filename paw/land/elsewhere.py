"""Notices work that was merged without git-paw: on a forge or by hand, by merge, squash or rebase.

From then on it counts as landed. Only git is asked, so this holds for every forge.
"""

from collections.abc import Sequence
from typing import NamedTuple

from paw.branches import history, merged, proposals, reflogs, squashes, stranded
from paw.branches.remotes import Branches
from paw.state import groups, tables
from paw.state.model import Agent
from paw.state.project import Project

MAX_EARLIER = 30  # commits of a branch that are searched for one that was squashed


class Arrival(NamedTuple):
    agent: Agent
    base: str  # that holds its work
    commit: str  # from which on it does


class Look(NamedTuple):
    """The last search for an agent's work, which holds until one of the commits that it read changes."""

    commits: Sequence[str]
    base: str = ""  # that holds the work, if one does
    holder: str = ""


def notice(project: Project, agents: Sequence[Agent] | None = None) -> list[Agent]:
    """Count as landed the agents whose work has been merged, and return them. The caller holds the landing lock."""
    from paw.land import arrivals, rejections  # `remove` calls `find`, and should not wait for these

    _free_stranded(project)
    found = find(project, agents)
    for agent, base, commit in found:
        arrivals.prepare_unstacking(project, [agent.branch], commit)
        with project.db.transaction():
            arrivals.record(project, [agent], base, commit)
            rejections.withdraw(project, agent.id)
            arrivals.unstack(project, agent.branch, base)
            arrivals.announce(project, agent.branch, base, commit)
    return [arrival.agent for arrival in found]


def _free_stranded(project: Project) -> None:
    """Give the trunk as their base to the agents that are built on a removed agent's work, once it holds that."""
    for agent, left in stranded.agents(project):
        way_out = stranded.way_out(project, agent, left)
        if not way_out:
            continue
        holder = merged.holder(project, way_out.commit, way_out.head)
        if holder and holder != way_out.commit:
            squashes.record(project, holder, squashes.Squash(way_out.commit, elsewhere=True))
        stranded.change_base(project, agent, way_out.side, way_out.head)


def find(project: Project, agents: Sequence[Agent] | None = None) -> list[Arrival]:
    """List the agents that have not landed although their work is merged.

    Each squash that turns up is recorded, so that no later merge brings its commits a second time.
    A landed agent that has committed again stops counting as landed, which otherwise only a broker would notice.
    """
    branches = Branches(project)
    looks = project.table(tables.MERGE_LOOKS, Look)
    everyone = project.agents.all()
    found: list[Arrival] = []
    concerned = _concerned(project, agents)
    settled = _settled(project, [agent for agent in concerned if agent.work.landed], branches)
    for agent in concerned:
        tip = branches.tip(agent.branch)
        if agent.id in settled or agent.phase not in ("ready", "stopped") or not tip:
            continue
        # An attempt may have made the very same change as the rival that was merged.
        if groups.has_lost(project, agent) or any(agent.is_rival_of(one.agent) for one in found):
            continue
        heads = _heads(agent, everyone, branches)
        if not heads or (tip == agent.start and agent.created_branch):
            continue
        published = _published(project, agent, branches)
        commits = [tip, agent.work.done_tip or "", *published, *heads.values()]
        look = looks.get(agent.id)
        if not look or list(look.commits) != commits:
            look = Look(commits, *_search(project, agent, tip, published, heads))
            looks.put(agent.id, look)
        if look.base and not agent.work.landed:
            found.append(Arrival(agent, look.base, look.holder))
        elif agent.work.landed and not look.base:
            _notice_new_work(project, agent, tip)
    return found


def _notice_new_work(project: Project, agent: Agent, tip: str) -> None:
    """Take `landed` back from an agent whose base lacks its tip, unless that tip was landed on another branch."""
    from paw.land import landings

    if tip not in landings.tips_landed(project, agent.branch):
        project.agents.update_work(agent.id, landed=False)


def _settled(project: Project, landed: Sequence[Agent], branches: Branches) -> set[str]:
    """Return the ids of the landed agents whose tip, or its recorded squash, is still in their base.

    The others have gone on, or an amend or `git pull --rebase` has copied their landing, which must be found again.
    """
    if not landed:
        return set()
    everyone = project.agents.all()
    tips = {agent.id: branches.tip(agent.branch) or agent.start for agent in landed}
    forms = {tip: {tip} for tip in tips.values()}  # the commits as which each tip may have landed
    for commit, squash in squashes.known(project):
        if squash.tip in forms:
            forms[squash.tip].add(commit)
    asked = set().union(*forms.values())
    bases = {history.trunk(agent, everyone) for agent in landed}
    heads = {branches.tip(side) for base in bases for side in branches.both_sides(base)}
    lines = [*asked, *(f"^{head}" for head in heads if head)]
    lacking = set(project.git("rev-list", "--ignore-missing", "--stdin", input="\n".join(lines) + "\n").split())
    return {agent_id for agent_id, tip in tips.items() if forms[tip] - lacking}


def _concerned(project: Project, agents: Sequence[Agent] | None) -> list[Agent]:
    """List these agents, or all, with their rivals and those that they are built on. Chosen attempts come first."""
    everyone = project.agents.all()
    wanted = everyone
    if agents is not None:
        ids = {agent.id for agent in agents}
        for agent in agents:
            ids.update(lower.id for lower in history.stack_below(agent, everyone))
        names = {agent.group for agent in agents if agent.group}
        wanted = [other for other in everyone if other.id in ids or other.group in names]
    return sorted(wanted, key=lambda agent: groups.is_unpicked(project, agent))


def _heads(agent: Agent, everyone: Sequence[Agent], branches: Branches) -> dict[str, str]:
    """Return the tips of the branches that may have taken the agent's work since it started, by name."""
    base = history.trunk(agent, everyone)  # in a stack, work is home only once it is there
    heads = {name: branches.tip(name) for name in branches.both_sides(base) if name != agent.branch}
    # A base that stands at the start of a landed agent has been reset, and has lost that work again.
    unmoved = agent.start if agent.created_branch and not agent.work.landed else None
    return {name: head for name, head in heads.items() if head and head != unmoved}


def _published(project: Project, agent: Agent, branches: Branches) -> list[str]:
    """List the commits at which the branch is known to stand, or to have stood, on a remote."""
    proposal = proposals.table(project).get(agent.id)
    commits = [proposal.pushed if proposal else None, branches.tip(f"origin/{agent.branch}")]
    return [commit for commit in dict.fromkeys(commits) if commit]


def _search(
    project: Project, agent: Agent, tip: str, published: Sequence[str], heads: dict[str, str]
) -> tuple[str, str]:
    """Return the branch that holds all of the agent's work and the commit that brought it, or two empty strings."""
    git = project.git
    for head in dict.fromkeys(heads.values()):
        _record_earlier_squash(project, agent, tip, published, head)
    for name, head in heads.items():
        for commit in dict.fromkeys([tip, *published]):
            holder = merged.holder(project, commit, head)
            if not holder:
                continue
            # A reviewer may have added to the branch on the forge before merging it.
            covers_tip = commit == tip or git.is_ancestor(tip, commit)
            if holder != commit and (covers_tip or git.is_ancestor(commit, tip)):
                squashes.record(project, holder, squashes.Squash(tip if covers_tip else commit, elsewhere=True))
            nothing_left = covers_tip or not history.read(project, agent, tip, head).commits
            if nothing_left and _has_worked(project, agent, tip, head):
                return name, holder
    return "", ""


def _record_earlier_squash(project: Project, agent: Agent, tip: str, published: Sequence[str], head: str) -> None:
    """Record a squash that was made before the branch moved on.

    Someone else may happen to have made the same change as an early commit, which the agent has since taken back.
    So a commit counts only if it was pushed or declared done, or if that explains a conflict.
    """
    git = project.git
    conflicted = merged.conflicts(git, tip, head)
    offered = {agent.work.done_tip, *published} - {None, tip}
    if not conflicted and not offered:
        return
    for commit in history.read(project, agent, tip, head).commits[1:MAX_EARLIER]:
        holder = merged.holder(project, commit, head) if conflicted or commit in offered else None
        if not holder:
            continue
        remaining = merged.conflicts(git, tip, squashes.grafted(project, head, [commit]))
        if commit in offered or set(remaining) < set(conflicted):
            squashes.record(project, holder, squashes.Squash(commit, elsewhere=True))
            return


def _has_worked(project: Project, agent: Agent, tip: str, head: str) -> bool:
    """Tell a branch whose work is merged from one that has none, having only followed its base or been reset."""
    proposal = proposals.table(project).get(agent.id)
    if proposal and proposal.pushed and merged.merged(project, proposal.pushed, head):
        return True
    if tip == agent.start:
        return tip == agent.work.done_tip
    if not project.git.is_ancestor(tip, head):
        # It may have followed a base that was then squashed or rewritten.
        return tip == agent.work.done_tip or not agent.created_branch or bool(reflogs.made_by(project, agent))
    last = reflogs.last_made(project, agent)
    return bool(last and merged.merged(project, last, head))
