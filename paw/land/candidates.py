"""Which branches a landing takes, where to, and in what order."""

import graphlib
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from paw.branches import history, stranded
from paw.branches.remotes import Branches, RemoteBranch
from paw.errors import UsageError
from paw.hosts import host, observed
from paw.hosts.observed import Observed
from paw.land import merge, rivals
from paw.land.merge import Work
from paw.link import records
from paw.mail import log, protocol
from paw.state import names
from paw.state.model import Agent
from paw.state.project import Project
from paw.status import interruptions
from paw.system.text import counted

Reason = Literal[
    "empty",  # it has nothing to land
    "unfinished",  # it has commits, which would land if the person named it
    "unpicked",  # it is one of several attempts at a task, and not the chosen one
    "dependency",  # it builds on a branch that did not land
    "local",  # a file of the person's is in the way
    "review",  # it lacks a required approval, or it edits a gate, guard or test while no person is watching
    "target",  # the target fails the same check, or the gates fail at random
    "error",
]


class Skipped(NamedTuple):
    branch: str
    detail: str
    held: bool = False  # it was to land, and something that is not its fault stopped it
    reason: Reason = "empty"


class Choice(NamedTuple):
    tips: list[tuple[Agent, str]]
    skipped: list[Skipped]
    warnings: list[str]


def choose(project: Project, named: Sequence[Agent] | None, only_done: bool, pinned: Mapping[str, str] = {}) -> Choice:
    """Take the agents that have declared their present tip done, or else the named ones, whatever they are doing.

    Of rival attempts it takes at most one: the one that the person names, or else the one that was picked.
    `pinned` has, by agent id, a commit to take in place of the present tip, provided that the branch still holds it.
    """
    if not only_done:
        host.of(project).catch_up(project.agents.all() if named is None else named)
    agents = list(host.observe(project).values())
    if named is not None:
        wanted = {agent.id for agent in named}
        agents = [one for one in agents if one.agent.id in wanted]
    must_be_done = named is None or only_done
    if not must_be_done:
        rivals.refuse_pairs([one.agent for one in agents])
    refs = project.git.refs("refs/heads")

    choice = Choice([], [], [])
    ready = []
    for agent, seen in agents:
        tip = refs.get(f"refs/heads/{agent.branch}")
        hosted = records.hosted(project).get(agent.id) if agent.host else None
        if hosted and hosted.trouble:
            choice.warnings.append(f"{agent.branch} has newer commits on {agent.host}: {hosted.trouble}")
        objection = rivals.objection(project, agent, is_named=not must_be_done)
        if must_be_done and not objection:
            objection = rivals.objection_to_base(project, agent)
        if objection:
            choice.skipped.append(Skipped(agent.branch, objection, held=not must_be_done, reason="unpicked"))
        elif seen.state == "queued":
            choice.skipped.append(Skipped(agent.branch, "it has not started", held=not must_be_done))
        elif not tip:
            choice.skipped.append(Skipped(agent.branch, "its branch is gone", held=not must_be_done))
        elif must_be_done and agent.work.done_tip != tip:
            choice.skipped.append(_not_done(project, agent, seen, tip))
        elif agent.id in pinned and history.is_withdrawn(project, pinned[agent.id], tip):
            choice.skipped.append(_withdrawn(agent, pinned[agent.id]))
        elif pinned.get(agent.id, tip) != tip:
            commit = pinned[agent.id]
            choice.warnings.append(f"{agent.branch} has moved on from {commit[:7]}; what it did since does not land")
            ready.append((agent, commit))
        else:
            ready.append((agent, tip))

    unsaved = {} if only_done else _unsaved(project, [agent for agent, _ in ready])
    for agent, tip in ready:
        if agent.id in unsaved:
            hint = f'To have it commit: git paw tell {agent.id} "Commit your work"'
            if named is None:
                reason: Reason = "unfinished" if _against_base(project, agent, tip).commits else "empty"
                choice.skipped.append(Skipped(agent.branch, f"it has {unsaved[agent.id]}\n{hint}", reason=reason))
                continue
            choice.warnings.append(f"{agent.branch} has {unsaved[agent.id]}; only its commits land. {hint}")
        choice.tips.append((agent, tip))
    return choice


def nothing_to_land(agent: Agent, target: str) -> Skipped:
    if agent.work.landed:
        return Skipped(agent.branch, "it has landed already")
    return Skipped(agent.branch, f"it has no commit that {target} lacks")


def _withdrawn(agent: Agent, commit: str) -> Skipped:
    detail = (
        f"{commit[:7]} is no longer on it: the branch has been amended, rebased or reset. "
        f"To read what it has now: git paw review {agent.argument}"
    )
    return Skipped(agent.branch, detail, held=True, reason="review")


def _not_done(project: Project, agent: Agent, seen: Observed, tip: str) -> Skipped:
    commits = _against_base(project, agent, tip).commits
    if not commits:
        return nothing_to_land(agent, agent.base)
    state = interruptions.described(*seen.interruption) if seen.interruption else seen.state
    detail = f"it has {counted(len(commits), 'commit')}, but has not said that it is done (its state: {state})"
    return Skipped(agent.branch, detail, reason="unfinished")


def _against_base(project: Project, agent: Agent, tip: str) -> Work:
    return merge.work_of(project, agent, tip, project.base_ref(agent))


def _unsaved(project: Project, agents: Sequence[Agent]) -> dict[str, str]:
    """Say, by agent id, what a worktree holds now that would not land."""
    host.of(project).refresh_worktrees(agents)
    found = {}
    for agent in agents:
        work = observed.uncommitted(project).get(agent.id)
        if work and work.unreadable:
            found[agent.id] = f"a worktree that cannot be read ({work.unreadable})"
        elif work and work.changed:
            found[agent.id] = counted(len(work.changed), "uncommitted change")
    return found


def target_of(
    project: Project, tips: Sequence[tuple[Agent, str]], into: str | None, push: bool, are_named: bool = True
) -> str | None:
    """Return the branch to land on, or None if there is nothing to land and so no way to tell.

    Unless the agents are named, work that could land only on another agent's branch gives way to the rest.
    """
    if into and push:
        return place_of(Branches(project), into.removeprefix("refs/heads/"), push)
    if into:
        name = into.removeprefix("refs/heads/")
        if not project.git.ask("show-ref", "--verify", f"refs/heads/{name}"):
            raise UsageError(f"--into takes a local branch, and '{into}' is not one")
        return name
    branches = Branches(project)
    places = {agent.base: place_of(branches, agent.base, push) for agent, _ in tips}
    bases = set(places.values())
    if len(bases) > 1:  # only those that have something to land have a say, and a stack goes where its lowest does
        with_work = [agent for agent, tip in tips if _against_base(project, agent, tip).commits]
        bases = {places[history.trunk(agent, with_work)] for agent in with_work}
    if len(bases) > 1 and not are_named:
        of_agents = {place_of(branches, agent.branch, push) for agent in project.agents.all()}
        bases = bases - of_agents or bases
    if len(bases) > 1:
        raise UsageError(
            f"these agents have different bases ({', '.join(sorted(bases))}); "
            "name those of one base, or choose the target with --into"
        )
    if not bases:
        return None
    base = bases.pop()
    if push or branches.local_tip(base):
        return base
    if branches.is_remote(base):
        raise UsageError(f"no local branch follows {base}; use `git paw pr`, `git paw land --push` or --into")
    raise UsageError(f"the base {base} is not a local branch; choose the target with --into")


def set_apart_carried(
    project: Project, tips: Sequence[tuple[Agent, str]]
) -> tuple[list[tuple[Agent, str]], list[Skipped]]:
    """Leave out the agents whose work has landed on the branch of another among them, which carries it on."""
    branches = {agent.branch for agent, _ in tips}
    kept = []
    skipped = []
    for agent, tip in tips:
        if agent.base in branches and not _against_base(project, agent, tip).commits:
            skipped.append(nothing_to_land(agent, agent.base))
        else:
            kept.append((agent, tip))
    return kept, skipped


def set_apart_other_bases(
    project: Project, tips: Sequence[tuple[Agent, str]], target: str, push: bool
) -> tuple[list[tuple[Agent, str]], list[Skipped]]:
    """Leave out the agents whose base is not the target, unless they land there with a stack."""
    other_bases = {agent.base for agent, _ in tips} - {target}
    if other_bases:
        branches = Branches(project)
        other_bases = {base for base in other_bases if place_of(branches, base, push) != target}
    agents = [agent for agent, _ in tips]
    kept = []
    skipped = []
    for agent, tip in tips:
        stack = [agent, *history.stack_below(agent, agents)]
        if agent.base in other_bases and not _against_base(project, agent, tip).commits:
            skipped.append(nothing_to_land(agent, agent.base))
        elif all(one.base in other_bases for one in stack):
            detail = f"it builds on {stack[-1].base}, which did not land; to land it on its base, name it"
            skipped.append(Skipped(agent.branch, detail, reason="dependency"))
        else:
            kept.append((agent, tip))
    return kept, skipped


def set_apart_stranded(
    project: Project, tips: Sequence[tuple[Agent, str]]
) -> tuple[list[tuple[Agent, str]], list[Skipped]]:
    """Hold back the work that is built on the branch of an agent which was removed before it landed."""
    kept = []
    skipped = []
    for agent, tip in tips:
        trouble = stranded.trouble(project, agent) if tip != agent.start else None
        if trouble:
            skipped.append(Skipped(agent.branch, trouble, held=True, reason="dependency"))
        else:
            kept.append((agent, tip))
    return kept, skipped


def place_of(branches: Branches, base: str, push: bool) -> str:
    """Return the side of a base on which work lands: the remote one with `push`, and otherwise the local one."""
    if not push:
        return branches.local_of(base) or base
    remote = branches.remote_of(base)
    return remote.short if remote else base


def unpushed_base_commits(project: Project, tip: str, base: str, remote: RemoteBranch) -> str | None:
    """Describe the commits that a branch has from a local base, and that the base's remote branch lacks."""
    shared = project.git.ask("merge-base", tip, base)
    count = project.git.count(shared, remote.ref) if shared else 0
    return f"{counted(count, 'commit')} of its base that {remote.short} lacks" if count else None


def needs(project: Project, works: Sequence[Work]) -> dict[str, list[Agent]]:
    """Return, by agent id, the others that it cannot land without: it waited for them, or is built on them."""
    found: dict[str, list[Agent]] = {}
    for work in works:
        task = project.tasks.get(work.agent.id)
        waited_for = set(task.after if task else ())
        older_commits = set(work.commits) - {work.tip}
        found[work.agent.id] = []
        for other, other_tip, _ in works:
            known_as = {other.id, other.branch, other.name, other.spec_id, other.group}
            is_built_on_it = other_tip in older_commits or other.branch == work.agent.base
            if other != work.agent and (is_built_on_it or waited_for & known_as):
                found[work.agent.id].append(other)
    return found


def ordered(project: Project, works: Sequence[Work], needed: dict[str, list[Agent]]) -> list[Work]:
    """Put the oldest agent first, but each after those that it needs or has said that it is blocked on."""
    by_id = {work.agent.id: work for work in works}
    firm = {name: [other.id for other in needed[name]] for name in by_id}
    wished = {name: list(before) for name, before in firm.items()}
    for entry in log.latest(project.db, log.PAGE, ["agent.blocked"]):
        if entry.sender not in by_id:
            continue
        blocker = names.find([work.agent for work in works], protocol.fields(entry.envelope)["from"])
        if blocker:
            wished[entry.sender].append(blocker.id)
    for graph in (wished, firm):  # agents that wait on each other are tested together, in any order
        try:
            return [by_id[name] for name in graphlib.TopologicalSorter(graph).static_order()]
        except graphlib.CycleError:
            continue
    return list(works)
