"""Runs the policy gates on a branch or a checkout. The rules always come from the main checkout."""

import time
from pathlib import Path
from typing import NamedTuple

from paw.caws import authority, changes, gates, identity, scope
from paw.caws.gates import GateResult, MeasuredChange, Violation
from paw.caws.log import NewEvent
from paw.caws.schema import Malformed, Missing
from paw.caws.store import Store
from paw.errors import PawError, UsageError
from paw.state.model import Agent
from paw.state.project import Project
from paw.system.git import Git


class GateRun(NamedTuple):
    spec_id: str | None
    base: str  # the commit from which the change was measured
    gates: list[GateResult]

    @property
    def blocked(self) -> bool:
        return any(result.status == "block" for result in self.gates)

    @property
    def text(self) -> str:
        """Tell the agent of each gate that blocks or warns, and why."""
        failed = [result for result in self.gates if result.violations]
        return "\n\n".join(f"{result.name} ({result.status}):\n{result.text}" for result in failed)


class Unlogged(PawError):
    """The gates ran, and the audit log could not be written."""

    exit_code = 3


def judge(project: Project, worktree: Agent | Path, base: str, tip: str, record: bool = True) -> GateRun:
    """Judge all that `tip` changed since it parted from `base`. Without `record`, nothing is logged.

    A branch with no spec has no gates, unless it changes `.caws/` or the guard's hook.
    A missing or broken spec blocks. A missing or broken policy raises.
    """
    store = Store(project)
    checkout = worktree.resolve() if isinstance(worktree, Path) else worktree.worktree
    spec_id = authority.spec_id_at(store, checkout)
    start = _merge_base(project, base, tip)
    end = _commit(project, tip)
    changed = project.git.names("diff-tree", "-r", "-z", "--name-only", start, end)
    if not spec_id and not any(map(scope.is_rule, changed)):
        return GateRun(None, start, [])
    try:
        spec = store.spec(spec_id, archived=True) if spec_id else None
    except (Missing, Malformed) as error:
        unusable = [Violation("spec_unusable", spec_id or "", str(error))]
        return GateRun(spec_id, start, [GateResult("spec_completeness", "block", "block", unusable)])
    change = changes.between(project.git, start, end)
    results = gates.evaluate(change, spec, store.policy(), store.waivers().valid, time.time())
    verdict = GateRun(spec_id, start, results)
    if record:
        _log(store, verdict)
    return verdict


def judge_here(project: Project, head: str, tree: str, spec_id: str | None = None, base: str | None = None) -> GateRun:
    """Judge the caller's checkout as it stands: `tree` is a snapshot of it, on top of `head`."""
    store = Store(project)
    here = project.here or project.root
    try:
        spec_id = spec_id or authority.spec_id_at(store, here)
        if not spec_id:
            raise Missing("no spec is bound here; pass --spec ID")
        spec = store.spec(spec_id, archived=True)
        policy = store.policy()
    except (Missing, Malformed) as error:
        raise UsageError(str(error)) from error

    if base:
        base = Git(here).commit_of(base) or base  # HEAD~1 is the caller's, not the main checkout's
    start = _merge_base(project, base or _base_of(store, here) or head, head)
    change = changes.between(project.git, start, tree)
    if here == project.root:  # where the rules are edited, and where our own commands leave changes
        change = _without_rules(change)
    results = gates.evaluate(change, spec, policy, store.waivers().valid, time.time())
    verdict = GateRun(spec_id, start, results)
    agent = authority.agent_at(project, here) if project.is_hosted else None
    if agent:
        _log_on_hub(project, agent, verdict)
    else:
        _log(store, verdict)
    return verdict


def _log_on_hub(project: Project, agent: Agent, verdict: GateRun) -> None:
    from paw.link import outbox

    for result in verdict.gates:
        evidence = {"kind": "gate", "spec_id": verdict.spec_id, "data": result.event()}
        outbox.leave(project, agent.uid, "caws.record_evidence", **evidence, actor_kind=None, actor=None)


def _without_rules(change: MeasuredChange) -> MeasuredChange:
    files = [file for file in change.files if not scope.is_rule(file.renamed_from or file.path)]
    markers = [marker for marker in change.markers if not scope.under(".caws", marker.place)]
    return MeasuredChange(files, markers)


def _base_of(store: Store, here: Path) -> str | None:
    """Find what a checkout's work is measured from, when the caller names nothing."""
    project = store.project
    agent = authority.agent_at(project, here)
    if agent:
        return project.base_ref(agent)
    in_main_checkout = here == project.root
    registered = authority.entry_at(store, store.registry(), here).entry.get("baseBranch")
    usual = project.git.default_branch() if in_main_checkout else project.git.current_branch()
    for branch in filter(None, (registered, usual)):
        tip = project.git.tip(branch)
        if tip:
            return tip
    if in_main_checkout:
        return None
    return project.git.commit_of("HEAD")


def _commit(project: Project, revision: str) -> str:
    commit = project.git.commit_of(revision)
    if not commit:
        raise UsageError(f"'{revision}' is not a commit of this repository")
    return commit


def _merge_base(project: Project, base: str, tip: str) -> str:
    commit = project.git.ask("merge-base", _commit(project, base), _commit(project, tip))
    if not commit:
        raise PawError(f"{tip} shares no history with {base}, so its change cannot be measured")
    return commit


def _log(store: Store, verdict: GateRun) -> None:
    """Log each gate's result under the spec, if there is one."""
    if not verdict.spec_id:
        return
    entries = [NewEvent("gate_evaluated", verdict.spec_id, result.event()) for result in verdict.gates]
    try:
        store.log.append(entries, identity.actor())
    except (PawError, OSError) as error:
        raise Unlogged(f"the gates ran, but their results could not be logged: {error}") from error
