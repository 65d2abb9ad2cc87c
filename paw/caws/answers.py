"""Answers `scope check` for a path, choosing the spec to judge by where the caller names none."""

from pathlib import Path
from typing import NamedTuple

from paw.caws import authority, scope
from paw.caws.formats import Spec
from paw.caws.store import Store
from paw.state.project import Project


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


def explain(project: Project, path: str, spec_id: str | None = None) -> ScopeAnswer:
    """The scope decision for a path, given from the root, by the named spec or else the caller's."""
    store, clean = Store(project), scope.normalized(path)
    source, inner, chosen = None, path, scope.invalid(path)
    found: Spec | scope.Decision | None = chosen
    if spec_id:
        source, found = "spec", store.spec(spec_id)
    elif not chosen:
        source, inner, found = _chosen(store, clean)
    unbound = scope.Decision(
        "scope.no_authority.unbound",
        "no spec is bound here; pass --spec ID, or run `git paw claim --spec ID` in a worktree",
    )
    spec = found if isinstance(found, Spec) else None
    decision = scope.decide(inner, found, store.policy()) if isinstance(found, Spec) else found or unbound
    state = "bound" if spec else "one_sided" if decision.rule.endswith("one_sided") else "unbound"
    return ScopeAnswer(
        *(decision.decision, decision.rule, path, scope.normalized(inner), state),
        *("authoritative" if spec else "union", source, spec.id if spec else None),
        *(decision.pattern, decision.message),
    )


def _chosen(store: Store, path: str) -> tuple[str | None, str, Spec | scope.Decision | None]:
    """How the spec was found, the path as its worktree sees it, and the spec."""
    if store.project.here and (found := authority.governing(store, store.project.here)):
        return "cwd", path, found
    folders = [Path(authority.folder_of(store, name, entry)) for name, entry in store.registry().items()]
    for folder in sorted(folders, reverse=True):
        if folder in (store.root / path).parents:
            return "path", str((store.root / path).relative_to(folder)), authority.governing(store, folder)
    if len(specs := authority.claimants(store, path)) > 1:
        message = f"{', '.join(spec.id for spec in specs)} all cover {path}; choose one with --spec"
        return None, path, scope.Decision("scope.no_authority.ambiguous_binding", message)
    return ("scope_in", path, specs[0]) if specs else (None, path, None)
