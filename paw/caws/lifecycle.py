"""A spec's life: draft, active, closed, archived. Each step is logged; none is committed."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from paw.caws import binding, formats, scope, yamltext
from paw.caws.formats import Spec, caws_time
from paw.caws.schema import Data, Missing, check
from paw.caws.store import ARCHIVE, SPECS, Draft, Store
from paw.errors import PawError
from paw.state.project import Project

_OPEN_AGAIN = dict.fromkeys(("resolution", "closure_notes", "superseded_by", "worktree"))


class NewSpec(NamedTuple):
    id: str
    title: str
    mode: str
    risk_tier: int
    scope_in: Sequence[str] = ()
    scope_out: Sequence[str] = ()
    acceptance: Sequence[str] = ()  # "given …; when …; then …", or only the outcome
    contract: Sequence[str] = ()  # name:type[:path]
    module: Sequence[str] = ()
    invariant: Sequence[str] = ()
    observability: Sequence[str] = ()
    rollback: Sequence[str] = ()
    security: Sequence[str] = ()
    draft: bool = False


def create(project: Project, new: NewSpec) -> Spec:
    """Write a new spec."""
    check(formats.SPEC_ID, new.id, "the spec's id")
    _check_entries([*new.scope_in, *new.scope_out])
    store = Store(project)
    file = f"{SPECS}/{new.id}.yaml"
    with store.changing() as draft:
        _require_free(store, new.id, archived=True)
        text = yamltext.render(_document(new))
        spec = draft.put(file, text, formats.spec_from)
        draft.record(
            "spec_created",
            spec.id,
            title=spec.title,
            risk_tier=spec.risk_tier,
            mode=spec.mode,
            lifecycle_state=spec.lifecycle_state,
        )
    return spec


def activate(project: Project, spec_id: str) -> Spec:
    """Make a draft active."""
    with _step(project, spec_id, "activate", "draft") as (_, draft, spec):
        draft.record("spec_activated", spec_id, previous_lifecycle_state="draft", lifecycle_state="active")
        return _updated(draft, spec, lifecycle_state="active")


def amend_scope(
    project: Project,
    spec_id: str,
    add: Mapping[str, Sequence[str]],
    remove: Mapping[str, Sequence[str]],
    reason: str | None = None,
) -> Spec:
    """Change a spec's scope. `add` and `remove` are keyed by `in`, `out` and `support`."""
    with _step(project, spec_id, "amend", "draft", "active") as (_, draft, spec):
        changed: Data = {}
        facts: Data = {}
        for part in ("in", "out", "support"):
            old = spec.data["scope"].get(part, [])
            removed = list(dict.fromkeys(remove.get(part, ())))
            for entry in removed:
                if entry not in old:
                    raise PawError(f"'{entry}' is not in scope.{part} of {spec_id}")
            added = [entry for entry in dict.fromkeys(add.get(part, ())) if entry not in old]
            _check_entries(added)
            new = [entry for entry in old if entry not in removed] + added
            if new != old:
                changed[part] = new
            facts[f"added_{part}"] = added
            facts[f"removed_{part}"] = removed
            facts[f"resulting_scope_{part}"] = new
        if not changed:
            return spec
        draft.record("spec_scope_amended", spec_id, **facts, reason=reason or None)
        return _updated(draft, spec, scope=changed)


def close(
    project: Project,
    spec_id: str,
    reason: str | None = None,
    resolution: str = "completed",
    merge_commit: str | None = None,
    superseded_by: str | None = None,
) -> Spec:
    """Close an active spec that no worktree is bound to."""
    if merge_commit:
        commit = project.git.commit_of(merge_commit)
        if not commit:
            raise PawError(f"'{merge_commit}' is not a commit of this repository")
        merge_commit = commit[:40]  # the longest that CAWS reads
    with _step(project, spec_id, "close", "active") as (store, draft, spec):
        entries = store.registry()
        folders = list(binding.holders(store, entries, spec_id).values())
        if folders:
            raise PawError(
                f"{spec_id} is being worked on in {folders[0]}; land or remove its agent, "
                "or run `git paw claim --release` there"
            )
        # Reading a spec raises if there is none.
        if superseded_by:
            store.spec(superseded_by, archived=True)
        for successor in spec.data.get("successors", []):
            store.spec(successor["target_spec_id"], archived=True)
        for name in binding.bound_to(entries, spec_id):
            binding.forget(store, draft, entries, name)

        closure = {"closure_notes": reason, "superseded_by": superseded_by, "resolution": resolution}
        draft.record("spec_closed", spec_id, **closure, merge_commit=merge_commit, prior_worktree=spec.worktree)
        given = {key: value for key, value in closure.items() if value}
        return _updated(draft, spec, lifecycle_state="closed", worktree=None, **given)


def reopen(project: Project, spec_id: str, reason: str | None = None) -> Spec:
    """Make a closed spec active again."""
    with _step(project, spec_id, "reopen", "closed") as (_, draft, spec):
        draft.record("spec_reopened", spec_id, previous_lifecycle_state="closed", reason=reason or None)
        return _updated(draft, spec, lifecycle_state="active", **_OPEN_AGAIN)


def archive(project: Project, spec_id: str) -> Spec:
    """Move a closed spec to the archive."""
    with _step(project, spec_id, "archive", "closed") as (store, draft, spec):
        file = f"{ARCHIVE}/{spec_id}.yaml"
        if (store.root / file).exists():
            raise PawError(f"{file} exists already; move it away first")
        changes = {"lifecycle_state": "archived", "updated_at": caws_time()}
        draft.delete(spec.file)
        draft.record("spec_archived", spec_id, from_path=spec.file, to_path=file)
        return draft.put(file, yamltext.edited(store.text(spec.file), changes), formats.spec_from)


def retire_draft(project: Project, spec_id: str) -> Spec:
    """Delete a draft. A ref keeps its text, which may never have been committed."""
    with _step(project, spec_id, "retire", "draft") as (store, draft, spec):
        blob = store.blob(store.text(spec.file))
        project.git("update-ref", f"refs/paw/retired/{spec_id}", blob)
        draft.delete(spec.file)
        draft.record("spec_retired", spec_id, from_path=spec.file, blob_sha=blob)
        return spec


def recover(project: Project, spec_id: str) -> str:
    """Return the text of an archived or retired spec."""
    return _former(Store(project), spec_id).text


class _FormerSpec(NamedTuple):
    event: str  # how it left: spec_archived or spec_retired
    file: str
    text: str


def restore(project: Project, spec_id: str, state: str = "draft") -> Spec:
    """Bring an archived or retired spec back."""
    check(formats.SPEC_ID, spec_id, "the spec's id")
    store = Store(project)
    file = f"{SPECS}/{spec_id}.yaml"
    with store.changing() as draft:
        _require_free(store, spec_id, archived=False)
        event, source, text = _former(store, spec_id)
        changes = _OPEN_AGAIN | {"lifecycle_state": state, "updated_at": caws_time()}
        if source.startswith(f"{ARCHIVE}/"):
            draft.delete(source)
        draft.record(
            "spec_restored",
            spec_id,
            source_event=event,
            from_path=source,
            blob_sha=store.blob(text),
            restored_path=file,
            restored_lifecycle_state=state,
        )
        return draft.put(file, yamltext.edited(text, changes), formats.spec_from)


def _former(store: Store, spec_id: str) -> _FormerSpec:
    """Find a spec in the archive, or else in git, by the log or by the ref that `retire_draft` made."""
    for spec in store.specs(ARCHIVE).valid:
        if spec.id == spec_id:
            return _FormerSpec("spec_archived", spec.file, store.text(spec.file))

    how = "spec_retired"
    blob = f"refs/paw/retired/{spec_id}"
    for event in store.log.newest(containing='"blob_sha"'):
        if event.get("spec_id") == spec_id and event["event"] in ("spec_archived", "spec_retired"):
            how = event["event"]
            blob = event["data"].get("blob_sha") or blob
            break
    result = store.project.git.run("cat-file", "blob", "--end-of-options", blob)
    if result.code:
        raise Missing(f"no spec {spec_id} was archived or retired")
    return _FormerSpec(how, f"{SPECS}/{spec_id}.yaml", os.fsencode(result.out).decode())


@contextmanager
def _step(project: Project, spec_id: str, verb: str, *states: str) -> Iterator[tuple[Store, Draft, Spec]]:
    """Begin a change to a spec, if the caller may make it and the spec is in one of these states."""
    store = Store(project)
    with store.changing() as draft:
        spec = store.spec(spec_id, archived=True)
        if spec.lifecycle_state not in states:
            raise PawError(f"cannot {verb} {spec_id}: it is {spec.lifecycle_state}, not {' or '.join(states)}")
        yield store, draft, spec


def _updated(draft: Draft, spec: Spec, **changes: object) -> Spec:
    return draft.edit(spec, **changes, updated_at=caws_time())


def _require_free(store: Store, spec_id: str, archived: bool) -> None:
    """Raise if the id, or the file that it would get, is taken."""
    with suppress(Missing):
        raise PawError(f"{spec_id} exists already, in {store.spec(spec_id, archived).file}")
    file = f"{SPECS}/{spec_id}.yaml"
    if (store.root / file).exists():
        raise PawError(f"{file} exists already, and holds another spec")


def _check_entries(entries: Sequence[str]) -> None:
    for entry in entries:
        refusal = scope.invalid(entry)
        if refusal and not refusal.rule.endswith("empty"):
            raise PawError(f"the scope entry {refusal.message}")


def _document(new: NewSpec) -> Data:
    """Lay out a new spec's file, with a TODO for each required part that was not given."""
    now = caws_time()
    acceptance = new.acceptance or ["TODO"]
    document: Data = {
        "id": new.id,
        "title": new.title,
        "risk_tier": new.risk_tier,
        "mode": new.mode,
        "lifecycle_state": "draft" if new.draft else "active",
        "created_at": now,
        "updated_at": now,
        "blast_radius": {"modules": list(new.module or new.scope_in) or ["TODO: name the modules"]},
        "scope": {
            "in": list(new.scope_in) or ["TODO: name the paths"],
            "out": list(new.scope_out),
        },
        "invariants": list(new.invariant) or ["TODO: say what must stay true"],
        "acceptance": [_criterion(number, text) for number, text in enumerate(acceptance, 1)],
        "non_functional": {},
        "contracts": [_contract(text) for text in new.contract],
    }
    if new.security:
        document["non_functional"]["security"] = list(new.security)
    if new.observability:
        document["observability"] = list(new.observability)
    if new.rollback:
        document["rollback"] = list(new.rollback)
    return document


def _contract(text: str) -> Data:
    """Read `name:type[:path]`."""
    return dict(zip(("name", "type", "path"), text.split(":", 2), strict=False))


def _criterion(number: int, text: str) -> Data:
    """Read "given …; when …; then …", or take the whole text for the outcome."""
    parts = re.fullmatch(r"(?is)given:? (.+?)[;,] *when:? (.+?)[;,] *then:? (.+)", text.strip())
    if not parts:
        return {"id": f"A{number}", "given": "the work is done", "when": "it is checked", "then": text}
    given, when, then = parts.groups()
    return {"id": f"A{number}", "given": given, "when": when, "then": then}
