"""Typed evidence about a spec, recorded in the audit log and read back from it."""

from collections.abc import Iterator
from itertools import islice

from paw.caws import formats, identity
from paw.caws.log import Log, NewEvent
from paw.caws.schema import COUNT, TEXT, Data, check, matching, some
from paw.caws.store import Store
from paw.errors import PawError
from paw.state.project import Project

EVENTS = {"test": "test_recorded", "gate": "gate_evaluated", "ac": "ac_recorded"}
ACTOR_KINDS = ("human", "agent", "system", "automation")
_SHAPES = {
    "test": {
        "command": TEXT,
        "exit_code": int,
        "nodeids?": [TEXT],
        "log_path?": str,
        "passed?": COUNT,
        "failed?": COUNT,
        "skipped?": COUNT,
        "duration_ms?": COUNT,
    },
    "gate": {
        "gate_id": formats.GATES,
        "mode": formats.GATE_MODES,
        "result": ("pass", "fail", "skipped"),
        "violations?": [{"rule": TEXT, "subject": TEXT, "details?": str}],
        "metrics?": dict,
        "duration_ms?": COUNT,
        "waived_count?": COUNT,
        "waiver_ids?": some(TEXT),
    },
    "ac": {
        "criterion_id": formats.CRITERION,
        "status": ("pass", "fail", "unchecked", "waived"),
        "evidence_ref": TEXT,
        "test_nodeid?": TEXT,
        "command?": TEXT,
        "exit_code?": int,
        "artifact_path?": TEXT,
        "commit_sha?": matching(r"[0-9a-f]{7,40}", "7 to 40 hexadecimal digits"),
    },
}


def record(project: Project, kind: str, spec_id: str, data: Data, actor: Data | None = None) -> Data:
    """Append one piece of evidence, and return its event."""
    source = f"{kind} evidence"
    check(tuple(EVENTS), kind, "the type of evidence")
    check(dict, data, source)
    if kind == "test":
        data = _in_long_form(data, source)
    check(_SHAPES[kind], data, source)
    if "waiver_ids" in data:
        data = data | {"waiver_ids": sorted(set(data["waiver_ids"]))}

    store = Store(project)
    spec = store.spec(spec_id, archived=True)
    criteria = [criterion["id"] for criterion in spec.data["acceptance"]]
    if kind == "ac" and data["criterion_id"] not in criteria:
        raise PawError(f"{spec_id} has no criterion {data['criterion_id']}; it has {', '.join(criteria)}")
    [event] = store.log.append([NewEvent(EVENTS[kind], spec_id, data)], actor or identity.actor())
    return event


def _in_long_form(data: Data, source: str) -> Data:
    """Turn `name` and `status`, which CAWS documents and does not read, into `command` and `exit_code`."""
    if "command" in data or "exit_code" in data:
        return data
    rest = dict(data)
    short = {key: rest.pop(key) for key in ("name", "status") if key in data}
    if not short:
        return data
    check({"name": TEXT, "status": ("pass", "fail")}, short, source)
    exit_code = 1 if short["status"] == "fail" else 0
    return {"command": short["name"], "exit_code": exit_code, **rest}


def listed(
    project: Project, spec_id: str | None = None, kind: str | None = None, limit: int | None = None
) -> list[Data]:
    """List evidence events, oldest first; with `limit`, the newest so many. The kind `all` gives every event."""
    check(("all", *EVENTS), kind or "all", "the type of evidence")
    events = list(islice(_newest(project, spec_id, kind), limit))
    events.reverse()
    return events


def _newest(project: Project, spec_id: str | None, kind: str | None) -> Iterator[Data]:
    name = EVENTS.get(kind or "", "")
    wanted_names = [name] if name else list(EVENTS.values())
    for event in Log(project.root).newest(containing=spec_id or name):
        if kind != "all" and event["event"] not in wanted_names:
            continue
        if spec_id in (None, event.get("spec_id")):
            yield event
