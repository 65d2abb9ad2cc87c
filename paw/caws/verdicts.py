"""Runs the policy gates on a branch or a checkout. The rules always come from the main checkout."""

import time
from pathlib import Path
from typing import NamedTuple

from paw.caws import authority, changes, gates, identity, scope
from paw.caws.gates import Change, GateResult, Violation
from paw.caws.log import Entry
from paw.caws.schema import Malformed, Missing
from paw.caws.store import Store
from paw.errors import PawError, UsageError
from paw.state.model import Agent
from paw.state.project import Project
from paw.system.git import Git


class Verdict(NamedTuple):
    spec_id: str | None
    base: str  # the commit from which the change was measured
    gates: list[GateResult]

    @property
    def blocked(self) -> bool:
        return any(result.status == "block" for result in self.gates)

    @property
    def text(self) -> str:
        """For the agent: each gate that blocks or warns, and why."""
        failed = [result for result in self.gates if result.violations]
        return "\n\n".join(f"{result.name} ({result.status}):\n{result.text}" for result in failed)


class Unlogged(PawError):
    exit_code = 3


def judge(project: Project, worktree: Agent | Path, base: str, tip: str, record: bool = True) -> Verdict:
    """Judge all that `tip` changed since it parted from `base`. Without `record`, nothing is logged.

    A branch with no spec has no gates, unless it changes `.caws/` or the guard's hook.
    A missing or broken spec blocks. A missing or broken policy raises.
    """
    store = Store(project)
    spec_id = authority.spec_id_at(store, worktree.resolve() if isinstance(worktree, Path) else worktree.worktree)
    start, end = _parting(project, base, tip), _commit(project, tip)
    changed = project.git.names("diff-tree", "-r", "-z", "--name-only", start, end)
    if not spec_id and not any(map(scope.is_rule, changed)):
        return Verdict(None, start, [])
    try:
        spec = store.spec(spec_id, archived=True) if spec_id else None
    except (Missing, Malformed) as error:
        unusable = [Violation("spec_unusable", spec_id or "", str(error))]
        return Verdict(spec_id, start, [GateResult("spec_completeness", "block", "block", unusable)])
    change = changes.between(project.git, start, end)
    results = gates.evaluate(change, spec, store.policy(), store.waivers()[0], time.time())
    return _logged(store, Verdict(spec_id, start, results)) if record else Verdict(spec_id, start, results)


def judge_here(project: Project, head: str, tree: str, spec_id: str | None = None, base: str | None = None) -> Verdict:
    """Judge the caller's checkout as it stands: `tree` is a snapshot of it, on top of `head`."""
    store, here = Store(project), project.here or project.root
    try:
        if not (spec_id := spec_id or authority.spec_id_at(store, here)):
            raise Missing("no spec is bound here; pass --spec ID")
        spec, policy = store.spec(spec_id, archived=True), store.policy()
    except (Missing, Malformed) as error:
        raise UsageError(str(error)) from error
    named = base and (Git(here).commit_of(base) or base)  # HEAD~1 is the caller's, not the main checkout's
    start = _parting(project, named or _base_of(store, here) or head, head)
    change = changes.between(project.git, start, tree)
    if here == project.root:  # where the rules are edited, and where our own commands leave changes
        files = [file for file in change.files if not scope.is_rule(file.renamed_from or file.path)]
        change = Change(files, [marker for marker in change.markers if not scope.under(".caws", marker[0])])
    results = gates.evaluate(change, spec, policy, store.waivers()[0], time.time())
    return _logged(store, Verdict(spec_id, start, results))


def _base_of(store: Store, here: Path) -> str | None:
    project = store.project
    if agent := authority.agent_at(project, here):
        return project.base_ref(agent)
    named = authority.entry_at(store, store.registry(), here)[1].get("baseBranch")
    usual = project.git.default_branch() if here == project.root else project.git.current_branch()
    tips = (project.git.tip(branch) for branch in (named, usual) if branch)
    return next(filter(None, tips), None) or (project.git.commit_of("HEAD") if here != project.root else None)


def _commit(project: Project, revision: str) -> str:
    if commit := project.git.commit_of(revision):
        return commit
    raise UsageError(f"'{revision}' is not a commit of this repository")


def _parting(project: Project, base: str, tip: str) -> str:
    if commit := project.git.ask("merge-base", _commit(project, base), _commit(project, tip)):
        return commit
    raise PawError(f"{tip} shares no history with {base}, so its change cannot be measured")


def _logged(store: Store, verdict: Verdict) -> Verdict:
    if verdict.spec_id:
        entries = [Entry("gate_evaluated", verdict.spec_id, result.event()) for result in verdict.gates]
        try:
            store.log.append(entries, identity.actor())
        except (PawError, OSError) as error:
            raise Unlogged(f"the gates ran, but their results could not be logged: {error}") from error
    return verdict
