"""Answers `scope check` for a path, choosing the spec to judge by where the caller names none."""

from pathlib import Path
from typing import NamedTuple

from paw.caws import authority, scope
from paw.caws.formats import Spec
from paw.caws.store import Store
from paw.state.project import Project

_UNBOUND = scope.Decision(
    "scope.no_authority.unbound",
    "no spec is bound here; pass --spec ID, or run `git paw claim --spec ID` in a worktree",
)


class ScopeAnswer(NamedTuple):
    """The field names are those of CAWS's JSON."""

    decision: str
    rule: str
    path: str
    normalizedPath: str
    bindingState: str  # bound, one_sided or unbound
    mode: str
    source: str | None  # how the spec was chosen
    boundSpecId: str | None
    matchedPattern: str | None
    message: str


class _Choice(NamedTuple):
    """The spec that judges a path, or the refusal that stands in for one."""

    source: str | None
    path: str  # as the spec's worktree sees it
    judge: Spec | scope.Decision | None


def explain(project: Project, path: str, spec_id: str | None = None) -> ScopeAnswer:
    """Decide on a path, given from the root, by the named spec or else by the caller's."""
    store = Store(project)
    refusal = scope.invalid(path)
    if spec_id:
        choice = _Choice("spec", path, store.spec(spec_id))
    elif refusal:
        choice = _Choice(None, path, refusal)
    else:
        choice = _choose_spec(store, scope.normalized(path))

    spec = None
    if isinstance(choice.judge, Spec):
        spec = choice.judge
        decision = scope.decide(choice.path, spec, store.policy())
    else:
        decision = choice.judge or _UNBOUND
    return ScopeAnswer(
        decision=decision.decision,
        rule=decision.rule,
        path=path,
        normalizedPath=scope.normalized(choice.path),
        bindingState=_binding_state(spec, decision),
        mode="authoritative" if spec else "union",
        source=choice.source,
        boundSpecId=spec.id if spec else None,
        matchedPattern=decision.pattern,
        message=decision.message,
    )


def _binding_state(spec: Spec | None, decision: scope.Decision) -> str:
    if spec:
        return "bound"
    if decision.rule.endswith("one_sided"):
        return "one_sided"
    return "unbound"


def _choose_spec(store: Store, path: str) -> _Choice:
    """Try the caller's worktree, then the worktree that holds the path, then the specs that cover it."""
    if store.project.here:
        own = authority.governing(store, store.project.here)
        if own:
            return _Choice("cwd", path, own)

    absolute = store.root / path
    folders = authority.folders(store, store.registry()).values()
    for folder in sorted(map(Path, folders), reverse=True):  # innermost first
        if folder in absolute.parents:
            inner_path = str(absolute.relative_to(folder))
            return _Choice("path", inner_path, authority.governing(store, folder))

    specs = authority.claimants(store, path)
    if not specs:
        return _Choice(None, path, None)
    if len(specs) == 1:
        return _Choice("scope_in", path, specs[0])
    ids = ", ".join(spec.id for spec in specs)
    message = f"{ids} all cover {path}; choose one with --spec"
    return _Choice(None, path, scope.Decision("scope.no_authority.ambiguous_binding", message))
