"""A host speaks only for its own agents, and can make the hub run or write nothing else."""

import json
import os
import threading
from contextlib import suppress
from types import SimpleNamespace

import pytest

from paw.errors import Forbidden, PawError
from paw.link import channel
from paw.link.messages import Ending, Move, Said
from paw.link.outbox import Call
from paw.link.parcels import Part
from paw.link.records import Shot
from paw.mail.protocol import message
from paw.ops import relayed
from paw.state.model import Activity, Launch
from tests.hosts.flaky_box import query, records
from tests.hosts.stand_in import StandIn, seen
from tests.world import World, wait_for

pytestmark = pytest.mark.slow
ESCAPES = "\x1b]52;c;eA==\x07\x1b[2J\x9b\ud800"


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    hub = World(tmp_path_factory.mktemp("guard"))
    host = StandIn(hub)
    try:
        hub.configure(host.table)
        hub.start("near")
        hub.paw("add", "far", "--host", "box")
        near = records(hub, "agents")[0]
        elsewhere = hub.git("commit-tree", "-m", "Elsewhere", "-p", "HEAD", "HEAD^{tree}")
        yield SimpleNamespace(hub=hub, host=host, near=near, far=host.uids["far"], commit=elsewhere)
    finally:
        hub.close()
        host.close()


@pytest.fixture
def scene(shared):
    """One hub for all tests. None of them may change its local agent, its other branches or its checkout."""
    hub = shared.hub

    def protected():
        near = records(hub, "agents")[0]
        refs = hub.git("rev-parse", "main", "near"), hub.git("status", "--porcelain"), hub.git("tag")
        return (
            [near[key] for key in ("uid", "path", "phase", "name", "starred", "launch", "done_tip", "note")],
            refs,
            sorted(os.listdir(hub.base)),
        )

    before = protected()
    yield shared
    shared.host.results.clear()
    assert protected() == before


def test_a_report_of_another_agent_changes_nothing(scene):
    uid = scene.near["uid"]
    scene.host.report(
        present=[scene.far, uid],
        agents=[seen(uid, path="/elsewhere", phase="stopped")],
        moves={uid: [Move(scene.commit, "commit")]},
        shots={uid: Shot(scene.commit, scene.commit)},
    )
    assert len(records(scene.hub, "hosted")) == 1
    assert not records(scene.hub, "hosted.shots")


def test_it_settles_only_its_own_agents_mail(scene):
    scene.host.ask(scene.far, "messages.send_all", member_ids=["near"], text="Hello", quiet=False)
    every = {str(seq): Ending(False, "forged") for seq in range(50)}
    scene.host.report(endings=every)
    assert "forged" not in json.dumps(records(scene.hub, "deliveries.outcomes"))


@pytest.mark.parametrize(
    "name", ["main", "HEAD", "refs/heads/near", "--all", "-d", "", "f" * 40, "HEAD^{tree}", "a\nb"]
)
def test_only_a_whole_commit_can_be_named(scene, name):
    tip = scene.hub.git("rev-parse", "far")
    shots = [Shot(name or "x", tip), Shot(tip, name), Shot(tip, tip, merging=[name])]
    for fields in [{"moves": {scene.far: [Move(name, "commit")]}}, *({"shots": {scene.far: one}} for one in shots)]:
        with pytest.raises(PawError, match="named and not sent"):
            scene.host.report(**fields)
    assert scene.hub.git("rev-parse", "far") == tip
    if name != "f" * 40:
        with pytest.raises(PawError, match="named no commit"):
            scene.host.ask(
                scene.far, "reports.hand_in", message=message("artifact", "agent-far", status="done"), tip=name
            )


def test_a_commit_without_its_files_and_a_parcel_that_is_none_are_refused(scene):
    hub = scene.hub
    tree = hub.git("mktree", "--missing", input=f"100644 blob {'e' * 40}\tabsent\n")
    hollow = hub.git("commit-tree", "-m", "Hollow", tree)
    with pytest.raises(PawError):
        scene.host.report(moves={scene.far: [Move(hollow, "commit")]})
    with pytest.raises(PawError):
        scene.host.report(moves={scene.far: [Move(scene.commit, "")]}, commits=Part("../../../escaped", "AAAA"))
    assert hub.git("rev-parse", "far") == hub.git("rev-parse", "main")
    assert not list(hub.base.rglob("escaped"))


@pytest.mark.parametrize("name", ["..", ".", ".GIT"])
def test_a_path_that_leaves_the_worktree_is_refused(scene, name):
    hub = scene.hub
    tip = hub.git("rev-parse", "far")
    tree = hub.git("mktree", input=f"040000 tree {hub.git('rev-parse', 'HEAD^{tree}')}\t{name}\n")
    commit = hub.git("commit-tree", "-m", "Outside", "-p", tip, tree)
    shots = [{"shots": {scene.far: shot}} for shot in (Shot(commit, tip), Shot(tip, commit, "far"))]
    for fields in ({"moves": {scene.far: [Move(commit, "commit")]}}, *shots):
        with pytest.raises(PawError, match="no worktree can hold"):
            scene.host.report(**fields)
    assert hub.git("rev-parse", "far") == tip


def test_a_branch_that_will_not_move_holds_up_nothing_else(scene):
    hub = scene.hub
    lock = hub.repo / ".git/refs/heads/far.lock"
    lock.touch()
    call = Call("held-up", scene.far, "store.put", {"key": "arrived", "text": "yes"})
    assert scene.host.report(moves={scene.far: [Move(scene.commit, "commit")]}, calls=[call]) == {
        call.id: {"result": None}
    }
    assert "far.lock" in records(hub, "hosted")[0]["trouble"]
    lock.unlink()
    scene.host.report(agents=[seen(scene.far, model="another")])
    wait_for(lambda: hub.git("rev-parse", "far") == scene.commit)


@pytest.mark.parametrize(
    ("operation", "arguments"),
    [
        ("land.land", {}),
        ("session.purge", {}),
        ("hosts.add", {"name": "x", "command": ["true"]}),
        ("prompts.type_raw", {"agents": ["far"], "text": "x", "enter": True}),
        ("store._open", {}),
        ("..system.run.run", {"argv": ["true"]}),
        ("store.put", {"key": "k", "text": "t", "project": None}),
        ("store.put", {"key": "k", "text": "t", "caller": {"member": "supervisor", "role": "owner"}}),
        ("store.put", {"key": "k", "text": "t", "more": 1}),
        ("agents.star", {"agent": "near"}),
        ("agents.note", {"agent": "near", "text": "x"}),
        ("naming.rename", {"agent": "near", "name": "x"}),
        ("lifecycle.remove", {"agents": ["far", "near"], "force": True}),
        ("launch.fork", {"source": "near", "branch": "copy"}),
        ("prompts.tell_all", {"agents": ["near"], "text": "x"}),
        ("coordination.protocol_inbox", {"owner": "agent-near", "since": 0}),
        ("reports.hand_in", {"message": message("artifact", "agent-near", status="done"), "tip": "f" * 40}),
        ("reports.hand_in", {"message": message("verified", "agent-far", verified_by="supervisor"), "tip": ""}),
    ],
)
def test_it_has_only_the_rights_of_its_agent(scene, operation, arguments):
    with pytest.raises(Forbidden):
        scene.host.ask(scene.far, operation, **arguments)


def test_it_cannot_ask_as_another_agent_or_in_another_way(scene):
    for uid in (scene.near["uid"], "", "supervisor"):
        with pytest.raises(Forbidden):
            scene.host.ask(uid, "store.put", key="k", text="t")
    with pytest.raises(Forbidden):
        scene.host.link.call("run", {"module": "os", "function": "getcwd", "arguments": {}})
    call = Call("queued", scene.far, "lifecycle.remove", {"agents": ["far"]})
    assert "cannot be queued" in scene.host.report(calls=[call])[call.id]["error"]


def test_a_repeated_call_is_done_once_and_still_says_if_it_failed(scene):
    good = Call("good", scene.far, "store.append", {"key": "lines", "line": "one"})
    bad = Call("bad", scene.far, "messages.send_all", {"member_ids": ["nobody"], "text": "x"})
    for _ in range(2):
        assert "error" in scene.host.report(calls=[good, bad])[bad.id]
    assert scene.host.ask(scene.far, "store.get", key="lines") == "one\n"


@pytest.mark.parametrize(
    "task",
    [
        {"host": "local"},
        {"host": "another"},
        {"branch": "main"},
        {"branch": "near"},
        {"branch": "../../outside"},
        {"branch": "--force"},
        {"base": "--output=../written"},
        {"fork_of": "agent-near"},
        {"name": "near"},
        {"group": "rivals"},
        {"starred": True},
        {"env": {"PATH": "."}},
    ],
    ids=str,
)
def test_a_task_reaches_nothing_on_the_hub(scene, task):
    with pytest.raises(PawError) as refusal:
        scene.host.ask(scene.far, "launch.add", tasks=[{"branch": "child", **task}], options={"adopt": True})
    assert "Error:" not in str(refusal.value)
    assert len(records(scene.hub, "agents")) == 2


def test_no_operation_gives_away_a_secret_or_is_hurt_by_odd_arguments(scene):
    """Each is given each odd value for each parameter. The fixture then checks what must not have changed."""
    hub = scene.hub
    secrets = [scene.near["secret"], records(hub, "session")[0]["secret"], records(hub, "links")[0]["secret"]]
    odd = [None, "../../x", "--output=../written", ["--output=../written"], {"a": 1}, -1, 10**30, float("nan")]
    usual = {"agent": "far", "stat": False, "colour": False, "since": 0, "topic": "news", "thread": None, "key": "k"}
    usual |= {"text": "t", "line": "l", "timeout_seconds": 0, "owner": "agent-far", "branch_id": "near"}
    waits = {"wait", "timeout_seconds"}  # a long one is granted
    answers = []
    for name in sorted({*relayed.CAN_WAIT, *relayed.NEED_ANSWER}):
        module, _, function = name.partition(".")
        operation = getattr(__import__(f"paw.ops.{module}", fromlist=[function]), function)
        if module in ("launch", "lifecycle"):
            continue
        parameters = operation.function.__annotations__.keys() - {"project", "caller", "return"}
        given = {key: usual[key] for key in parameters & usual.keys()}
        for change in [{}, *({key: value} for key in sorted(parameters - waits) for value in odd)]:
            answers.append(channel.answer(lambda: scene.host.ask(scene.far, name, **given | change)))  # noqa: B023
    assert sum("result" in one for one in answers) > 30
    assert not [one for one in answers if one.get("kind") in ("Fault", "Unreachable")]
    assert not [secret for secret in secrets if secret in json.dumps(answers)]


def test_what_it_says_is_shown_as_text(scene):
    hub = scene.hub
    activity = Activity("waiting", float("inf"), ESCAPES, interrupted="api-error", interruption_detail=ESCAPES)
    launch = Launch(scene.near["launch"], -1e300, ESCAPES, conversation="../../x", conversations=[[]])
    changes = {"path": ESCAPES + str(hub.repo), "cli": ESCAPES + "touch x", "model": ESCAPES, "state": "waiting"}
    changes |= {"reply": Said(ESCAPES, float("inf"), True), "ports": {"A=B\n": 1, "PORT": 2}}
    shot = Shot(scene.commit, scene.commit, ESCAPES, [ESCAPES, "../x"], unreadable=ESCAPES)
    scene.host.report(
        clock=float("inf"),
        agents=[seen(scene.far, activity=activity, launch=launch, **changes)],
        shots={scene.far: shot},
    )
    assert records(hub, "tasks")[1]["env"] == {"PORT": "2"}
    for command in (["status"], ["list"], ["info", "far"], ["radar"], ["diff", "far"], ["land", "--dry-run", "far"]):
        done = hub.paw(*command, code=None)
        assert not {"\x1b", "\x07", "\x9b"} & set(done.stdout + done.stderr)
        assert "unexpected" not in done.stderr
    hub.paw("stop", "far")  # it has named the local agent's launch as its own
    assert hub.agents()["near"]["state"] != "exited"
    scene.host.report(agents=[seen(scene.far)], shots={scene.far: Shot(scene.commit, scene.commit, "far")})


def test_a_result_that_names_other_agents_or_the_hubs_checkpoints_is_not_acted_on(scene):
    hub = scene.hub
    host = scene.host
    hub.paw("add", "brief", "--host", "box")
    host.results["remove_for_hub"] = {"removed": [{"agent": scene.near, "kept": {"folder": str(hub.repo)}}]}
    assert "near" not in hub.paw("remove", "brief", "--force").stdout
    del host.uids["brief"]

    [own] = [
        json.loads(line)
        for line in hub.git(
            "for-each-ref", "--format=%(contents:body)", "refs/paw/checkpoints/agent-brief"
        ).splitlines()
    ]
    host.results |= {
        "on_this_host": [own | {"branch": "far", "agent_id": "agent-brief"}, own | {"id": "../..", "branch": "far"}],
        "forget": 0,
    }
    hub.paw("forget", "far", "--force")
    assert own["id"] in hub.git("for-each-ref", "refs/paw")

    host.results["undo"] = {"checkpoint": "none"}
    assert "sent something" in hub.paw("undo", "far", code=1).stderr


def test_an_agent_that_is_removed_while_its_call_waits_adds_nothing_here(scene):
    hub = scene.hub
    host = scene.host
    hub.paw("add", "leaver", "--host", "box")
    uid = host.uids["leaver"]
    answers = []

    def add():
        answers.append(channel.answer(lambda: host.ask(uid, "launch.add", tasks=[{"branch": "heir"}], options={})))

    def call_during_removal():
        threading.Thread(target=add).start()
        host.ask(uid, "changes.radar")  # by when the first call has been let in
        return {"removed": []}

    host.results["remove_for_hub"] = call_during_removal
    hub.paw("remove", "leaver", "--force")
    del host.uids["leaver"]
    assert "error" in wait_for(lambda: answers)[0]
    assert not query(hub, "SELECT 1 FROM records WHERE key = 'agent-heir'")


@pytest.mark.parametrize("noise", [b"[]\n", b'{"call": "x"}\n', b"[" * 100_000 + b"\n", None], ids=range(4))
def test_noise_or_an_endless_line_only_ends_the_connection(scene, noise):
    host = scene.host
    before = host.connections
    with suppress(PawError):
        host.link._write(noise or b"x" * (channel.MAX_LINE_BYTES + (2 << 20)))
    host.results["on_this_host"] = []
    wait_for(lambda: scene.hub.paw("undo", "--list") and host.connections > before)
