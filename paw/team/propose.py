"""`pr`: test each branch, push it, and open or update its request. Every step may be repeated."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Literal, NamedTuple
from urllib.parse import quote

from paw.branches import fresh_clone, proposals, remotes, stranded
from paw.branches.proposals import Proposal
from paw.branches.remotes import Branches, RemoteBranch
from paw.errors import PawError
from paw.gates import gate_worktree, gates
from paw.land import candidates, elsewhere, merge, verify
from paw.land.candidates import Reason, Skipped
from paw.land.merge import Work
from paw.land.verify import Verdict
from paw.progress import Progress, quietly
from paw.state.model import Agent
from paw.state.project import Project
from paw.system.text import listed
from paw.team import description, dropped, forges, pushing, signing
from paw.team.stacks import Stacks, retarget


class Options(NamedTuple):
    draft: bool = False
    no_gates: bool = False
    dry_run: bool = False
    unattended: bool = False  # no person is watching, so a sensitive edit that they have not seen waits for them
    only_done: bool = False  # take even a named agent only if it is done, and leave what was asked for it as it is
    at: str | None = None  # the commit of the one named agent that was read; a branch that has moved on is held


class PullRequest(NamedTuple):
    branch: str
    base: str
    url: str | None
    state: Literal["opened", "updated", "pushed"]  # pushed: git-paw cannot open a request on this forge


class Proposed(NamedTuple):
    pull_requests: list[PullRequest]
    rejected: list[Verdict]
    skipped: list[Skipped]
    warnings: list[str]
    dry_run: bool = False

    @property
    def failed(self) -> bool:
        return bool(self.rejected) or any(skip.held for skip in self.skipped)


class _Candidate(NamedTuple):
    work: Work  # all that the branch has and the trunk lacks
    trunk: RemoteBranch
    remote: str  # that takes the branch
    below: Agent | None

    @property
    def branch(self) -> str:
        return self.work.branch

    @property
    def base(self) -> str:
        """The branch that the request asks to be merged into. A fork's branch cannot be one."""
        return self.below.branch if self.below and self.remote == self.trunk.remote else self.trunk.name


def propose(
    project: Project, agents: Sequence[Agent] | None, options: Options, progress: Progress = quietly
) -> Proposed:
    """Put these agents' work forward, or with None that of all who are done."""
    project.require_session()
    project.git.require(merge.OLDEST_GIT, "pr")
    with gate_worktree.turn(project, "team", progress):
        return _Round(project, options, progress).run(agents)


def branches_in_use(project: Project, branches: Branches, agents: Sequence[Agent]) -> list[RemoteBranch]:
    """List the remote branches that are these agents' bases, or that take their own branches."""
    stacks = Stacks(project, branches)
    found = []
    for agent in agents:
        trunk = branches.remote_of(stacks.trunk(agent))
        if trunk:
            found.append(trunk)
            found.append(RemoteBranch(branches.push_remote(agent.branch, trunk), agent.branch))
    for _, left in stranded.agents(project):
        trunk = branches.remote_of(left.trunk)
        if trunk:
            found.append(trunk)
    return found


def catch_up(project: Project, agents: Sequence[Agent], progress: Progress) -> list[str]:
    """Fetch the branches that concern these agents. Return a warning for each remote that is out of reach."""
    in_use = branches_in_use(project, Branches(project), agents)
    if in_use:
        progress(f"Fetching {listed(sorted({branch.remote for branch in in_use}))}…")
    return [failure.text for failure in remotes.fetch_only(project, in_use)]


class _Round:
    """One call of `propose`. Each step passes on the candidates that are still in the running."""

    def __init__(self, project: Project, options: Options, progress: Progress) -> None:
        self._project = project
        self._options = options
        self._progress = progress
        self._records = proposals.table(project)
        self._result = Proposed([], [], [], [], options.dry_run)
        self._gates = [] if options.no_gates or options.dry_run else gates.configured(project)
        self._edits: dict[str, list[str]] = {}  # the sensitive ones, by branch
        self._links: dict[str, str] = {}  # by branch
        self._forge = cache(partial(forges.between, project))

    def run(self, agents: Sequence[Agent] | None) -> Proposed:
        self._catch_up(agents)
        chosen = self._choose(agents)
        if self._options.dry_run:
            for one in self._whole_stacks(chosen):
                known = self._records.get(one.work.agent.id) or Proposal()
                self._result.pull_requests.append(PullRequest(one.branch, one.base, known.url, "pushed"))
            return self._result
        if chosen and not self._gates and not self._options.no_gates:
            raise gates.Ungated(", or push untested with --no-gates")

        passed = self._test(self._whole_stacks(self._still_wanted(chosen)))
        pushed = self._push(self._whole_stacks(passed))
        self._open_all(self._whole_stacks(pushed))
        self._record_tries(agents or [], chosen)
        return self._result

    def _catch_up(self, agents: Sequence[Agent] | None) -> None:
        project = self._project
        concerned = project.agents.all() if agents is None else agents
        self._result.warnings.extend(catch_up(project, concerned, self._progress))
        if not self._options.dry_run:
            with gate_worktree.turn(project, "land", self._progress):
                elsewhere.notice(project)
            self._result.warnings.extend(retarget(project))

    def _choose(self, agents: Sequence[Agent] | None) -> list[_Candidate]:
        """Return the branches that have something to put forward, each after the one that it is built on."""
        project = self._project
        choice = candidates.choose(project, agents, self._options.only_done)
        self._result.skipped.extend(choice.skipped)
        self._result.warnings.extend(choice.warnings)
        branches = Branches(project)
        merged = {arrival.agent.id for arrival in elsewhere.find(project)}
        tips = []
        for agent, tip in choice.tips:
            if agent.id in merged:
                self._result.skipped.append(Skipped(agent.branch, "it has landed already"))
            elif self._options.at not in (None, tip):
                detail = f"it has moved on to {tip[:7]} since the commit that you named; review that, and ask again"
                self._result.skipped.append(Skipped(agent.branch, detail, held=True, reason="review"))
            else:
                tips.append((agent, tip))
        tips = self._signed(tips)

        stacks = Stacks(project, branches)
        chosen = []
        for agent, tip in tips:
            found = self._candidate(branches, stacks, agent, tip)
            if isinstance(found, Skipped):
                self._result.skipped.append(found)
            else:
                chosen.append(found)
        return sorted(chosen, key=lambda one: len(one.work.commits))

    def _signed(self, tips: list[tuple[Agent, str]]) -> list[tuple[Agent, str]]:
        """Sign what was committed on a host, and leave out each branch for which that fails."""
        if self._options.dry_run:
            return tips
        signed = []
        for agent, tip in tips:
            try:
                new_tip = signing.sign(self._project, agent, tip)
            except PawError as error:
                detail = f"its commits could not be signed: {error}"
                self._result.skipped.append(Skipped(agent.branch, detail, held=True, reason="error"))
            else:
                signed.append((self._project.fresh(agent), new_tip))
        return signed

    def _candidate(self, branches: Branches, stacks: Stacks, agent: Agent, tip: str) -> _Candidate | Skipped:
        project = self._project
        base = stacks.trunk(agent)
        trunk = branches.remote_of(base)
        if not trunk:
            return _held(agent.branch, f"its base {base} is on no remote; push that first, or use `git paw land`")
        remote = branches.push_remote(agent.branch, trunk)
        if RemoteBranch(remote, agent.branch) == trunk or agent.branch == project.git.default_branch():
            return _held(agent.branch, "a request needs a branch of its own; `git paw land --push` pushes to a base")

        base = branches.freshest(base)
        head = branches.tip(base)
        if not head:
            return _held(agent.branch, f"its base {base} is gone; to bring it back: git branch {base} {trunk.short}")
        if stacks.trunk(agent) != agent.base:  # as if it had started from the trunk, and done the whole stack
            agent = agent._replace(start=project.git.ask("merge-base", agent.start, head) or agent.start)
        work = merge.work_of(project, agent._replace(base=base), tip, head)
        if not work.commits:
            return candidates.nothing_to_land(agent, base)
        if work.history.dropped:
            what = merge.dropped_in_words(project, work)
            return _held(agent.branch, f"a push would publish {what}; {dropped.remedy(project, work)}")
        unpushed = candidates.unpushed_base_commits(project, tip, head, trunk)
        if unpushed:
            self._result.warnings.append(f"{agent.branch} also holds {unpushed}")
        return _Candidate(work, trunk, remote, stacks.below(work))

    def _still_wanted(self, chosen: Sequence[_Candidate]) -> list[_Candidate]:
        """Leave out each branch whose request has been closed, unless it is the person who asks again."""
        if not self._options.only_done:
            return list(chosen)
        wanted = []
        for one in chosen:
            record = self._records.get(one.work.agent.id)
            forge = self._forge(one.trunk.remote, one.remote) if record and record.url else None
            if forge and not forge.find(one.branch):
                command = f"git paw pr {one.work.agent.argument}"
                self._hold(one, f"its request has been closed; to open another, run `{command}`", "review")
            else:
                wanted.append(one)
        return wanted

    def _whole_stacks(self, chosen: Sequence[_Candidate]) -> list[_Candidate]:
        """Leave out each branch that has another agent's commits, unless those are pushed or about to be."""
        kept: list[_Candidate] = []
        for one in chosen:
            below = one.below
            if not below or below.branch in {other.branch for other in kept} or self._is_pushed(one, below):
                kept.append(one)
            else:
                self._hold(one, f"it builds on {below.branch}, which has not been pushed; name that too", "dependency")
        return kept

    def _is_pushed(self, one: _Candidate, below: Agent) -> bool:
        git = self._project.git
        shared = git.ask("merge-base", one.work.tip, f"refs/heads/{below.branch}")
        return bool(shared and git.is_ancestor(shared, RemoteBranch(one.remote, below.branch).ref))

    def _test(self, chosen: Sequence[_Candidate]) -> list[_Candidate]:
        """Run the gates on each branch, merged with the trunk. A failure goes back to its agent."""
        if not self._gates or not chosen:
            return list(chosen)
        verdicts = verify.verify(self._project, [one.work.agent for one in chosen], self._progress)
        passed = []
        for one, verdict in zip(chosen, verdicts, strict=True):
            self._edits[one.branch] = [edit.text for edit in verdict.sensitive]
            known = self._records.get(one.work.agent.id) or Proposal()
            unseen = [text for text in self._edits[one.branch] if text not in known.accepted]
            if verdict.tip != one.work.tip:
                self._hold(one, "it has committed again since; run `git paw pr` again")
            elif verdict.result in ("conflict", "gate"):
                self._result.rejected.append(verdict)
            elif not verdict.passed:
                self._hold(one, verdict.detail, "target")
            elif unseen and self._options.unattended:
                command = f"git paw pr {one.work.agent.argument}"
                self._hold(one, f"it {listed(unseen)}; review that, then run `{command}`", "review")
            else:
                self._result.warnings.extend(f"{one.branch} {text}" for text in unseen)
                self._mention_generated_conflicts(one)
                passed.append(one)
        return passed

    def _mention_generated_conflicts(self, one: _Candidate) -> None:
        """Warn of a conflict that was settled for the gates, and that the forge will still see."""
        project = self._project
        if not project.config.land.regenerate:
            return
        with fresh_clone.opened(project) as clone:
            step = merge.draft(clone, str(project.git.commit_of(one.trunk.ref)), [], one.work)
        if isinstance(step, merge.Step) and step.regenerated:
            self._result.warnings.append(
                f"{one.branch} conflicts with {one.trunk.short} in {listed(step.regenerated)}, which the forge "
                f"cannot regenerate; `git paw sync {one.work.agent.argument}` settles that"
            )

    def _push(self, chosen: Sequence[_Candidate]) -> list[_Candidate]:
        pushed = []
        for remote in dict.fromkeys(one.remote for one in chosen):
            going = [one for one in chosen if one.remote == remote]
            self._progress(f"Pushing {listed([one.branch for one in going])} to {remote}…")
            offers = {one.branch: pushing.Offer(one.work.tip, one.trunk) for one in going}
            outcome = pushing.push(self._project, remote, offers, attended=not self._options.unattended)
            self._links |= outcome.links
            for one in going:
                if one.branch in outcome.failures:
                    self._hold(one, outcome.failures[one.branch])
                else:
                    self._record_push(one)
                    pushed.append(one)
        return pushed

    def _record_push(self, one: _Candidate) -> None:
        record = self._records.get(one.work.agent.id) or Proposal()
        record = record._replace(
            remote=one.remote, pushed=one.work.tip, target_remote=one.trunk.remote, trunk=one.trunk.name
        )
        if not self._options.only_done:
            record = record._replace(draft=self._options.draft, automatic=bool(self._gates))
        if not self._options.unattended:
            record = record._replace(accepted=self._edits.get(one.branch, []))
        with self._project.db.transaction():
            self._records.put(self._project.fresh(one.work.agent).id, record)

    def _open_all(self, pushed: Sequence[_Candidate]) -> None:
        unavailable = None
        for one in pushed:
            try:
                if unavailable:
                    raise unavailable
                self._result.pull_requests.append(self._open(one))
            except PawError as error:
                self._hold(one, f"it was pushed, but {error}")
                if isinstance(error, forges.Unavailable):
                    unavailable = error

    def _open(self, one: _Candidate) -> PullRequest:
        """Open the branch's request, unless the forge says that there is one. So no repeat opens a second."""
        project = self._project
        agent = one.work.agent
        record = self._records.get(agent.id) or Proposal()
        forge = self._forge(one.trunk.remote, one.remote)
        if not forge:
            url = self._links.get(one.branch) or self._compare_page(one)
            self._records.update(agent.id, base=one.base, url=url)
            return PullRequest(one.branch, one.base, url, "pushed")

        work = one.work
        if one.below and one.base == one.below.branch:
            work = merge.work_of(project, agent, work.tip, RemoteBranch(one.remote, one.base).ref)
        own_part = description.own_part(project, work, self._gates, one.trunk.name)
        request = forge.find(one.branch)
        state: Literal["opened", "updated"] = "updated" if request else "opened"
        base = one.base
        if request:
            if request.base != record.base:  # a person chose it, or the forge has retargeted it
                base = request.base
            body = description.updated(request.body, own_part)
            if (base, body) != (request.base, request.body):
                forge.update(request, base, body)
        else:
            text = description.new(project, work, one.trunk.ref, own_part)
            request = forge.open(one.branch, base, text, record.draft)
        self._records.update(agent.id, base=one.base, url=request.url, watched=isinstance(forge, forges.GitHub))
        return PullRequest(one.branch, base, request.url, state)

    def _compare_page(self, one: _Candidate) -> str | None:
        """Return the page from which GitHub, Gitea and Forgejo open a request."""
        target = forges.repository(self._project, one.trunk.remote)
        source = forges.repository(self._project, one.remote, pushing=True)
        if not target or not source:
            return None
        head = one.branch if source.path == target.path else f"{source.path.partition('/')[0]}:{one.branch}"
        return f"{target.scheme}://{target.host}/{target.path}/compare/{quote(one.base)}...{quote(head, safe='/:')}"

    def _hold(self, one: _Candidate, detail: str, reason: Reason = "error") -> None:
        self._result.skipped.append(Skipped(one.branch, detail, held=True, reason=reason))

    def _record_tries(self, named: Sequence[Agent], chosen: Sequence[_Candidate]) -> None:
        """Note what was tried. Unasked, that is all that was offered, or it would be offered again at once."""
        tried = [(one.work.agent, one.work.tip) for one in chosen]
        if self._options.only_done:
            taken = {agent.id for agent, _ in tried}
            tried += [(agent, str(agent.work.done_tip)) for agent in named if agent.id not in taken]
        troubles = {skip.branch: skip.detail for skip in self._result.skipped if skip.held}
        for agent, tip in tried:
            proposals.record_try(self._project, agent.id, tip, troubles.get(agent.branch, ""))


def _held(branch: str, detail: str) -> Skipped:
    return Skipped(branch, detail, held=True, reason="local")
