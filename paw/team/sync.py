"""`sync`: fetch, notice what was merged, bring agents up to date, and start those that waited."""

from collections.abc import Sequence
from typing import NamedTuple

from paw.branches import fresh_clone, history, merged, regenerated, remotes
from paw.branches.remotes import Branches, RemoteBranch
from paw.errors import PawError
from paw.gates import gate_worktree, gates
from paw.hosts import catching_up, host, observed
from paw.hosts.observed import ObservedAgent
from paw.land import elsewhere, follow_up, merge
from paw.land.candidates import Skipped
from paw.land.regenerate import Regenerator
from paw.link import records
from paw.link.calls import Remote
from paw.mail import deliveries
from paw.progress import Progress, quietly
from paw.review import reading
from paw.state import groups, tables
from paw.state.database import Table
from paw.state.model import Agent
from paw.state.project import Project
from paw.system import trees
from paw.system.text import listed
from paw.team import dropped, propose, pushing, rewritten
from paw.team.stacks import Stacks, retarget

_TAG = "sync"
_HUB = "git-paw"  # on a host, the remote under whose name an agent finds what the person has committed
_SCRIPT = ".git-paw/scripts/broker.sh"


class Conflict(NamedTuple):
    branch: str
    against: str
    files: Sequence[str]


class Synced(NamedTuple):
    landed: list[str]
    updated: list[str]
    conflicts: list[Conflict]
    started: list[str]
    skipped: list[Skipped]
    warnings: list[str]
    dry_run: bool = False

    @property
    def failed(self) -> bool:
        return bool(self.conflicts) or any(skip.held for skip in self.skipped)


class Deferred(NamedTuple):
    """An update that waits for its agent's turn to end."""


def deferred(project: Project) -> Table[Deferred]:
    """Return the table of waiting updates, by agent id."""
    return project.table(tables.DEFERRED_SYNCS, Deferred)


def sync(project: Project, agents: Sequence[Agent] | None, dry_run: bool, progress: Progress = quietly) -> Synced:
    """Catch up with the remotes, and update these agents, or with None all of them."""
    project.require_session()
    project.git.require(merge.OLDEST_GIT, "sync")
    result = Synced([], [], [], [], [], [], dry_run)
    with gate_worktree.turn(project, "team", progress):
        in_use = propose.branches_in_use(project, Branches(project), project.agents.all())
        names = sorted({branch.remote for branch in in_use})
        if names:
            progress(f"Fetching {listed(names)}…")
        result.warnings.extend(failure.text for failure in remotes.fetch(project, names, in_use))
        with gate_worktree.turn(project, "land", progress):
            if dry_run:
                landed = [arrival.agent for arrival in elsewhere.find(project)]
            else:
                landed = elsewhere.notice(project)
            result.landed.extend(agent.branch for agent in landed)
            _Updater(project, result, progress).update_all(agents)
        if not dry_run:
            result.warnings.extend(retarget(project))
    if not dry_run:
        result.started.extend(follow_up.release(project, progress, result.warnings))
    return result


def update(project: Project, agents: Sequence[Agent]) -> Synced:
    """Update these agents with what has been fetched already. The caller holds the team and landing locks."""
    result = Synced([], [], [], [], [], [])
    _Updater(project, result, quietly).update_all(agents)
    return result


def is_busy(project: Project, one: ObservedAgent) -> bool:
    """Say whether the agent may be using its files, or is about to."""
    if not one.seen.running:
        return False
    if any(delivery.wakes for delivery in deliveries.waiting(project, one.agent.id)):
        return True
    return one.seen.state != "idle" or project.fresh(one.agent).activity.state != "idle"


def _tip_left_behind(project: Project, agent: Agent, tip: str) -> str | None:
    """Return a remote agent's tip on its host, if the person has made commits here which that lacks."""
    hosted = records.hosted(project).get(agent.id) if agent.host else None
    if not hosted or hosted.state == records.GONE or tip == (hosted.mirrored or agent.start):
        return None
    hosts_tip = hosted.tip or agent.start
    return None if project.git.is_ancestor(tip, hosts_tip) else hosts_tip


class _Updater:
    def __init__(self, project: Project, result: Synced, progress: Progress) -> None:
        self._project = project
        self._result = result
        self._progress = progress
        self._host = host.of(project)
        self._branches = Branches(project)
        self._stacks = Stacks(project, self._branches)

    def update_all(self, agents: Sequence[Agent] | None) -> None:
        project = self._project
        chosen = list(host.observe(project).values())
        if agents is not None:
            wanted = {agent.id for agent in agents}
            chosen = [one for one in chosen if one.agent.id in wanted]
        for one in chosen:
            agent = one.agent
            landed = agent.work.landed or agent.branch in self._result.landed
            if not self._result.dry_run:
                deferred(project).delete(agent.id)
            if landed or agent.phase not in ("ready", "stopped") or not project.git.tip(agent.branch):
                continue
            if groups.has_lost(project, agent):  # it could only conflict with its rival's work
                continue
            try:
                self._update(one)
            except PawError as error:
                self._result.skipped.append(Skipped(agent.branch, str(error), held=True, reason="error"))
        if self._result.conflicts and not self._result.dry_run:
            self._host.deliver()

    def _update(self, one: ObservedAgent) -> None:
        project = self._project
        agent = one.agent._replace(base=self._branches.freshest(one.agent.base))
        tip = str(project.git.tip(agent.branch))
        news = self._pushed_by_others(agent, tip)
        hosts_tip = _tip_left_behind(project, agent, tip)
        holds_base = project.git.is_ancestor(project.base_ref(agent), tip)
        if not news and not hosts_tip and holds_base and not dropped.should_leave_out(project, agent, tip):
            return
        if is_busy(project, one):
            self._defer(one)
            return
        if not self._result.dry_run:
            project.agents.update(agent.id, base=agent.base)

        if hosts_tip and not self._send_commits(agent, tip, hosts_tip):
            return
        if news and not self._take(agent, news):
            return
        if self._take(agent, None):
            self._result.updated.append(agent.branch)

    def _pushed_by_others(self, agent: Agent, tip: str) -> RemoteBranch | None:
        """Return the agent's own branch on the remote, if someone has added to it there."""
        trunk = self._branches.remote_of(self._stacks.trunk(agent))
        if not trunk:
            return None
        there = RemoteBranch(self._branches.push_remote(agent.branch, trunk), agent.branch)
        offer = pushing.Offer(tip, trunk)
        if not self._branches.tip(there.short) or not pushing.has_news(self._project, there, offer):
            return None
        return there if pushing.shares_work(self._project, there, offer) else None

    def _defer(self, one: ObservedAgent) -> None:
        project = self._project
        agent = one.agent
        obstacle = "it is busy"
        moment = "its turn has ended"
        if one.seen.state == "unreachable":
            obstacle = f"{agent.host} is out of reach"
            moment = "that is back"
        if not project.brokered:
            detail = f"{obstacle}; run `git paw sync` again when {moment}"
        else:
            detail = f"{obstacle}; it will be updated when {moment}"
            if not self._result.dry_run:
                deferred(project).put(agent.id, Deferred())
        self._result.skipped.append(Skipped(agent.branch, detail, reason="unfinished"))

    def _send_commits(self, agent: Agent, tip: str, hosts_tip: str) -> bool:
        """Merge what the person has committed here into a remote agent's worktree. Return False for a conflict."""
        yours = RemoteBranch(_HUB, agent.id)
        if not self._result.dry_run:
            Remote(self._project, str(agent.host), [tip]).run(catching_up.offer, yours, tip)
        with self._project.lock(f"agents/{agent.id}/commit", 120):
            return self._bring_in(agent, hosts_tip, tip, yours)

    def _take(self, agent: Agent, other: RemoteBranch | None) -> bool:
        """Bring a remote branch, or with None its base, into the agent's branch. Return False for a conflict."""
        project = self._project
        with project.lock(f"agents/{agent.id}/commit", 120):
            before = str(project.git.tip(agent.branch))
            if not other:
                return self._bring_in(agent, before, history.base_to_merge(project, agent, before), None)
            stand_in = rewritten.stand_in(project, other, before)
            if stand_in and agent.host and not self._result.dry_run:
                Remote(project, agent.host, [stand_in]).run(catching_up.receive)
            source = stand_in or str(project.git.commit_of(other.ref))
            return self._bring_in(agent, before, source, other, stand_in)

    def _bring_in(
        self, agent: Agent, before: str, source: str, other: RemoteBranch | None, stand_in: str | None = None
    ) -> bool:
        """Update a worktree that is at `before` with `source`, which it knows as `other`, or else as its base.

        `stand_in` is the source, where that is not the tip of `other`.
        Return False for a conflict. The caller holds the agent's commit lock.
        """
        project = self._project
        conflicted = merged.conflicts(project.git, before, source)
        if conflicted and not self._regenerate(agent, before, source):
            self._hand_back(agent, other, stand_in, conflicted)
            return False
        self._require_clean(agent)
        if self._result.dry_run:
            return True

        self._move_branch(agent, before, other, stand_in)
        hosted = records.hosted(project).get(agent.id)
        if hosted and hosted.trouble:  # the branch here has not followed
            raise PawError(hosted.trouble)
        reading.carry_over(project, agent, before)
        if before in (project.fresh(agent).work.done_tip, agent.work.done_tip):
            project.agents.update_work(agent.id, done_tip=project.git.tip(agent.branch))
        deliveries.withdraw(project, agent.id, _TAG)
        return True

    def _move_branch(self, agent: Agent, before: str, other: RemoteBranch | None, stand_in: str | None) -> None:
        """Rebase the branch where that is safe, and otherwise merge."""
        project = self._project
        if not other and dropped.should_leave_out(project, agent, before):
            self._progress(self._host.merge(agent, None))
            self._progress(dropped.leave_out(project, agent))
            return
        built_on = any(one.base == agent.branch for one in project.agents.all())
        # A rebase declines a branch that has been pushed, and anything else that only a merge does safely.
        if other or built_on or self._host.rebase(agent, self._progress):
            self._progress(self._host.merge(agent, other, stand_in))

    def _regenerate(self, agent: Agent, tip: str, source: str) -> bool:
        """Settle a merge that conflicts only in generated files, for the host to take. Say whether that worked."""
        project = self._project
        if not project.config.land.regenerate:
            return False
        with fresh_clone.opened(project) as clone:
            result = clone.merge(source, tip)
        if isinstance(result, str) or not regenerated.can_settle(project, result.merge):
            return False
        if self._result.dry_run:
            return True
        self._require_clean(agent)
        runner = gates.Runner(project, gates.configured(project), self._progress)
        settled = Regenerator(runner).settle(source, result.merge)
        if isinstance(settled, str):
            if agent.host:
                commit = trees.commit(trees.as_stored(project.git), settled, [tip])
                Remote(project, agent.host, [commit]).run(catching_up.receive)
            return True
        self._result.warnings.append(f"{agent.branch}: {settled.unsettled}")
        return False

    def _require_clean(self, agent: Agent) -> None:
        self._host.refresh_worktrees([agent])
        work = observed.uncommitted(self._project).get(agent.id) or observed.Uncommitted()
        if work.unreadable:
            raise PawError(work.unreadable)
        if work.changed:
            raise PawError(f"it has uncommitted changes ({listed(work.changed, 3)}); have it commit, then sync again")

    def _hand_back(self, agent: Agent, other: RemoteBranch | None, stand_in: str | None, files: Sequence[str]) -> None:
        """Leave the worktree as it is, and ask the agent to do the merge."""
        against = other.short if other else agent.base
        self._result.conflicts.append(Conflict(agent.branch, against, files))
        if self._result.dry_run:
            return
        command = f"git merge {stand_in or other.short}" if other else f"{_SCRIPT} sync"
        text = (
            f"Your branch conflicts with {against} in {listed(files, 20)}. Run `{command}`, resolve the conflicts, "
            f'then run `{_SCRIPT} commit "message"`, and `{_SCRIPT} done` once your task is finished.'
        )
        with self._project.db.transaction():
            deliveries.withdraw(self._project, agent.id, _TAG)
            deliveries.queue(self._project, agent.id, text, tag=_TAG)
