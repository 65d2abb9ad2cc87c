"""Typed evidence about a spec, recorded in the audit log and read back from it."""

from itertools import islice

from paw.caws import formats, identity
from paw.caws.log import Entry, Log
from paw.caws.schema import COUNT, TEXT, Data, check, matching, some
from paw.caws.store import Store
from paw.errors import PawError
from paw.state.project import Project

EVENTS = {"test": "test_recorded", "gate": "gate_evaluated", "ac": "ac_recorded"}
ACTOR_KINDS = ("human", "agent", "system", "automation")
_SHAPES = {
    "test": {"command": TEXT, "exit_code": int, "nodeids?": [TEXT], "log_path?": str}
    | dict.fromkeys(("passed?", "failed?", "skipped?", "duration_ms?"), COUNT),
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
    source, store = f"{kind} evidence", Store(project)
    check(tuple(EVENTS), kind, "the type of evidence")
    check(dict, data, source)
    if kind == "test" and {"name", "status"} & data.keys() and not {"command", "exit_code"} & data.keys():
        data = dict(data)  # the short form, which CAWS documents and does not read
        short = {key: data.pop(key) for key in ("name", "status") if key in data}
        check({"name": TEXT, "status": ("pass", "fail")}, short, source)
        data = {"command": short["name"], "exit_code": int(short["status"] == "fail"), **data}
    check(_SHAPES[kind], data, source)
    if "waiver_ids" in data:
        data = data | {"waiver_ids": sorted(set(data["waiver_ids"]))}
    criteria = [criterion["id"] for criterion in store.spec(spec_id, archived=True).data["acceptance"]]
    if kind == "ac" and data["criterion_id"] not in criteria:
        raise PawError(f"{spec_id} has no criterion {data['criterion_id']}; it has {', '.join(criteria)}")
    return store.log.append([Entry(EVENTS[kind], spec_id, data)], actor or identity.actor())[0]


def listed(
    project: Project, spec_id: str | None = None, kind: str | None = None, limit: int | None = None
) -> list[Data]:
    """Evidence events, oldest first; with `limit`, the newest so many. The kind `all` gives every event."""
    check(("all", *EVENTS), kind or "all", "the type of evidence")
    names = [EVENTS[kind]] if kind in EVENTS else list(EVENTS.values())
    events = Log(project.root).newest(spec_id or EVENTS.get(kind or "", ""))
    wanted = (event for event in events if kind == "all" or event["event"] in names)
    return list(islice((event for event in wanted if spec_id in (None, event.get("spec_id"))), limit))[::-1]
