"""A spec's life: draft, active, closed, archived. Each step is logged; none is committed."""

import os
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from paw.caws import binding, formats, identity, scope, yamltext
from paw.caws.formats import Spec, stamp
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
    identity.require_owner(project, "create a spec")
    check(formats.SPEC_ID, new.id, "the spec's id")
    _check_entries([*new.scope_in, *new.scope_out])
    store, file = Store(project), f"{SPECS}/{new.id}.yaml"
    with store.changing() as draft:
        _require_free(store, new.id, archived=True)
        spec = draft.put(file, yamltext.render(_document(new, stamp(time.time()))), formats.spec_from)
        facts = {key: spec.data[key] for key in ("title", "risk_tier", "mode", "lifecycle_state")}
        draft.record("spec_created", spec.id, **facts)
    return spec


def activate(project: Project, spec_id: str) -> Spec:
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
    """`add` and `remove` are keyed by `in`, `out` and `support`."""
    with _step(project, spec_id, "amend", "draft", "active") as (_, draft, spec):
        lists: Data = {}
        facts: Data = {}
        for part in ("in", "out", "support"):
            old, dropped = spec.data["scope"].get(part, []), list(dict.fromkeys(remove.get(part, ())))
            if absent := [entry for entry in dropped if entry not in old]:
                raise PawError(f"'{absent[0]}' is not in scope.{part} of {spec_id}")
            _check_entries(added := [entry for entry in dict.fromkeys(add.get(part, ())) if entry not in old])
            result = [entry for entry in old if entry not in dropped] + added
            lists |= {part: result} if result != old else {}
            facts |= {f"added_{part}": added, f"removed_{part}": dropped, f"resulting_scope_{part}": result}
        if not lists:
            return spec
        draft.record("spec_scope_amended", spec_id, **facts, reason=reason or None)
        return _updated(draft, spec, scope=lists)


def close(
    project: Project,
    spec_id: str,
    reason: str | None = None,
    resolution: str = "completed",
    merge_commit: str | None = None,
    superseded_by: str | None = None,
) -> Spec:
    commit = merge_commit and project.git.commit_of(merge_commit)
    if merge_commit and not commit:
        raise PawError(f"'{merge_commit}' is not a commit of this repository")
    with _step(project, spec_id, "close", "active") as (store, draft, spec):
        entries = store.registry()
        if folders := list(binding.holders(store, entries, spec_id).values()):
            raise PawError(
                f"{spec_id} is being worked on in {folders[0]}; land or remove its agent, "
                "or run `git paw claim --release` there"
            )
        successors = [successor["target_spec_id"] for successor in spec.data.get("successors", [])]
        for named in filter(None, (superseded_by, *successors)):
            store.spec(named, archived=True)
        for gone in [name for name, entry in entries.items() if entry.get("specId") == spec_id]:
            binding.forget(store, draft, entries, gone)
        closure = {"closure_notes": reason, "superseded_by": superseded_by, "resolution": resolution}
        facts = closure | {"merge_commit": commit and commit[:40], "prior_worktree": spec.worktree}
        draft.record("spec_closed", spec_id, **facts)
        given = {key: value for key, value in closure.items() if value}
        return _updated(draft, spec, lifecycle_state="closed", worktree=None, **given)


def reopen(project: Project, spec_id: str, reason: str | None = None) -> Spec:
    with _step(project, spec_id, "reopen", "closed") as (_, draft, spec):
        draft.record("spec_reopened", spec_id, previous_lifecycle_state="closed", reason=reason or None)
        return _updated(draft, spec, lifecycle_state="active", **_OPEN_AGAIN)


def archive(project: Project, spec_id: str) -> Spec:
    with _step(project, spec_id, "archive", "closed") as (store, draft, spec):
        if (store.root / (file := f"{ARCHIVE}/{spec_id}.yaml")).exists():
            raise PawError(f"{file} exists already; move it away first")
        changes = {"lifecycle_state": "archived", "updated_at": stamp(time.time())}
        draft.texts[spec.file] = None
        draft.record("spec_archived", spec_id, from_path=spec.file, to_path=file)
        return draft.put(file, yamltext.edited(store.text(spec.file), changes), formats.spec_from)


def retire_draft(project: Project, spec_id: str) -> Spec:
    """Delete a draft. A ref keeps its text, which may never have been committed."""
    with _step(project, spec_id, "retire", "draft") as (store, draft, spec):
        blob = store.blob(store.text(spec.file))
        project.git("update-ref", f"refs/paw/retired/{spec_id}", blob)
        draft.texts[spec.file] = None
        draft.record("spec_retired", spec_id, from_path=spec.file, blob_sha=blob)
        return spec


def recover(project: Project, spec_id: str) -> str:
    """The text of an archived or retired spec."""
    return _former(Store(project), spec_id)[2]


def restore(project: Project, spec_id: str, state: str = "draft") -> Spec:
    identity.require_owner(project, "restore a spec")
    check(formats.SPEC_ID, spec_id, "the spec's id")
    store, file = Store(project), f"{SPECS}/{spec_id}.yaml"
    with store.changing() as draft:
        _require_free(store, spec_id, archived=False)
        event, source, text = _former(store, spec_id)
        changes = _OPEN_AGAIN | {"lifecycle_state": state, "updated_at": stamp(time.time())}
        draft.texts |= {source: None} if source.startswith(f"{ARCHIVE}/") else {}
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


def _former(store: Store, spec_id: str) -> tuple[str, str, str]:
    """How a spec left, from which file, and its text."""
    if spec := next((spec for spec in store.specs(ARCHIVE)[0] if spec.id == spec_id), None):
        return "spec_archived", spec.file, store.text(spec.file)
    logged = [event for event in store.log.newest('"blob_sha"') if event.get("spec_id") == spec_id]
    left = [event for event in logged if event["event"] in ("spec_archived", "spec_retired")]
    how, blob = (left[0]["event"], left[0]["data"].get("blob_sha")) if left else ("spec_retired", None)
    found = store.project.git.run("cat-file", "blob", "--end-of-options", blob or f"refs/paw/retired/{spec_id}")
    if found.code:
        raise Missing(f"no spec {spec_id} was archived or retired")
    return how, f"{SPECS}/{spec_id}.yaml", os.fsencode(found.out).decode()


@contextmanager
def _step(project: Project, spec_id: str, verb: str, *states: str) -> Iterator[tuple[Store, Draft, Spec]]:
    identity.require_owner(project, f"{verb} a spec")
    with (store := Store(project)).changing() as draft:
        if (spec := store.spec(spec_id, archived=True)).lifecycle_state not in states:
            raise PawError(f"cannot {verb} {spec_id}: it is {spec.lifecycle_state}, not {' or '.join(states)}")
        yield store, draft, spec


def _updated(draft: Draft, spec: Spec, **changes: object) -> Spec:
    return draft.edit(spec, **changes, updated_at=stamp(time.time()))


def _require_free(store: Store, spec_id: str, archived: bool) -> None:
    with suppress(Missing):
        raise PawError(f"{spec_id} exists already, in {store.spec(spec_id, archived).file}")
    if (store.root / (file := f"{SPECS}/{spec_id}.yaml")).exists():
        raise PawError(f"{file} exists already, and holds another spec")


def _check_entries(entries: Sequence[str]) -> None:
    for entry in entries:
        if (refusal := scope.invalid(entry)) and not refusal.rule.endswith("empty"):
            raise PawError(f"the scope entry {refusal.message}")


def _document(new: NewSpec, now: str) -> Data:
    contracts = (zip(("name", "type", "path"), text.split(":", 2), strict=False) for text in new.contract)
    return {
        "id": new.id,
        "title": new.title,
        "risk_tier": new.risk_tier,
        "mode": new.mode,
        "lifecycle_state": "draft" if new.draft else "active",
        "created_at": now,
        "updated_at": now,
        "blast_radius": {"modules": list(new.module or new.scope_in) or ["TODO: name the modules"]},
        "scope": {"in": list(new.scope_in) or ["TODO: name the paths"], "out": list(new.scope_out)},
        "invariants": list(new.invariant) or ["TODO: say what must stay true"],
        "acceptance": [_criterion(at, text) for at, text in enumerate(new.acceptance or ["TODO"], 1)],
        "non_functional": {"security": list(new.security)} if new.security else {},
        "contracts": [dict(contract) for contract in contracts],
    } | {key: list(getattr(new, key)) for key in ("observability", "rollback") if getattr(new, key)}


def _criterion(number: int, text: str) -> Data:
    parts = re.fullmatch(r"(?is)given:? (.+?)[;,] *when:? (.+?)[;,] *then:? (.+)", text.strip())
    given, when, then = parts.groups() if parts else ("the work is done", "it is checked", text)
    return {"id": f"A{number}", "given": given, "when": when, "then": then}
