import hashlib
import json
import os
import random
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from paw.caws import chain, evidence, locks, report
from paw.caws.log import Log, NewEvent
from paw.errors import PawError
from tests.world import PAW

ACTOR = {"kind": "human", "id": "tester"}


def filled(root, count):
    (root / ".caws").mkdir(exist_ok=True)
    log = Log(root)
    log.append([NewEvent("test_recorded", "A-1", {"command": f"é{n}", "exit_code": 0}) for n in range(count)], ACTOR)
    return log


def test_an_event_is_sealed_as_javascript_would_spell_it():
    data = {"～": 2.0, "🐾": [1e-7, 1e-5, 1e21, 1e20, -0.0, 2**60], "9": "\ud800\u2028\n", "10": None}
    canonical = (
        '{"data":{"10":null,"9":"\\ud800\u2028\\n",'
        '"🐾":[1e-7,0.00001,1e+21,100000000000000000000,0,1152921504606847000],"～":2},"prev_hash":null,"seq":1}'
    )
    digest = hashlib.sha256(b"caws.events.v1\0" + canonical.encode()).hexdigest()
    assert chain.sealed({"data": data}, None)["event_hash"] == f"sha256:{digest}"


@pytest.mark.parametrize("piece", [1, 7, 500, 1 << 20])
def test_reading_backwards_gives_every_event_whatever_the_piece(tmp_path, monkeypatch, piece):
    monkeypatch.setattr("paw.caws.log.PIECE", piece)
    assert [event["seq"] for event in filled(tmp_path, 5).newest()] == [5, 4, 3, 2, 1]


@given(st.dictionaries(st.text(), st.text() | st.integers() | st.floats(allow_nan=False, allow_infinity=False)))
def test_whatever_is_written_verifies(data):
    line = chain.encoded(chain.spelt(chain.sealed({"event": "e", "ts": "t", "data": data}, None)))
    assert chain.verify([line]) == (1, 1, [])


def resealed(lines, at):
    event = json.loads(lines[at])
    body = {key: event[key] for key in ("event", "ts", "actor")} | {"data": {}}
    return chain.spelt(chain.sealed(body, json.loads(lines[at - 1]))).encode() + b"\n"


@pytest.mark.parametrize(
    ("tamper", "named"),
    [
        (lambda x: [*x[:2], x[2].replace(b":0", b":1"), *x[3:]], "event 3 (test_recorded) was edited"),
        (lambda x: x[:2] + x[3:], "event 3 was removed"),
        (lambda x: x[2:], "events 1 to 2 were removed"),
        (lambda x: [x[0], x[2], x[1], *x[3:]], "event 2 (test_recorded) is out of order"),
        (lambda x: x[:4], "the log ends at event 4: events up to 6 were removed"),
        (lambda x: [*x[:2], resealed(x, 2), *x[3:]], "event 3 was replaced"),
        (lambda x: [*x[:5], resealed(x, 5)], "event 6 is not the one that was written"),
    ],
)
def test_tampering_is_named_and_later_events_do_not_hide_it(tmp_path, tamper, named):
    log = filled(tmp_path, 6)
    log.path.write_bytes(b"".join(tamper(log.path.read_bytes().splitlines(keepends=True))))
    [problem] = log.health().problems
    assert named in problem
    assert filled(tmp_path, 5).health().problems


def test_a_torn_line_is_set_aside(tmp_path):
    log = filled(tmp_path, 2)
    log.path.write_bytes(log.path.read_bytes() + b'{"seq":3,"eve')
    assert "torn" in log.health().problems[0]
    health = filled(tmp_path, 1).health()
    assert (health.events, health.problems) == (3, [])
    assert [(tmp_path / file).read_bytes() for file in health.set_aside] == [b'{"seq":3,"eve']


@pytest.mark.parametrize("ending", [b"", b"\r\n", b"\n\n \n"])
def test_a_whole_last_event_is_kept_however_its_line_ends(tmp_path, ending):
    log = filled(tmp_path, 2)
    log.path.write_bytes(log.path.read_bytes().rstrip() + ending)
    assert filled(tmp_path, 1).health() == (True, 3, 3, [], None, [])


def test_a_deleted_log_is_noticed_and_a_rotated_one_is_not(tmp_path):
    log = filled(tmp_path, 3)
    log.path.unlink()
    assert log.health()[3:5] == ([], ".caws/events.jsonl had 3 events, and was deleted or replaced")
    log.path.write_text(chain.spelt(chain.sealed({"event": "chain_rotated", "ts": "t", "data": {}}, None)))
    assert filled(tmp_path, 1).health() == (True, 2, 2, [], None, [])


def test_fuzzed_logs_never_pass_crash_or_lose_a_byte(tmp_path):
    log, chance = filled(tmp_path, 8), random.Random(7)
    good, head = log.path.read_bytes(), (tmp_path / ".caws/state/head.json").read_bytes()
    junk = [b"", b"\n", b"\xff", b"\0", b'"', b"[" * 5000, b"1e999", b"9" * 5000, b"null", b"{}\n", b"-"]
    for _ in range(300):
        bad = good
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(bad) + 1)
            bad = bad[:at] + chance.choice(junk) + bad[at + chance.choice([0, 1, 9, 400, 9999]) :]
        log.path.write_bytes(bad)
        (tmp_path / ".caws/state/head.json").write_bytes(head)
        health = log.health()
        if not health.problems and not health.replaced:
            assert [json.loads(line) for line in bad.split()] == [json.loads(line) for line in good.split()]
        log.health(newest_bytes=700)
        try:
            [event] = log.append([NewEvent("test_recorded", "A-1", {})], ACTOR)
        except PawError:
            assert log.path.read_bytes() == bad
            continue
        kept, _, last = log.path.read_bytes().rstrip().rpartition(b"\n")
        assert json.loads(last) == event
        for aside in (tmp_path / ".caws/state").glob("torn-*"):
            kept += aside.read_bytes()
            aside.unlink()
        assert b"".join(kept.split()) == b"".join(bad.split())


def test_32_at_once_make_one_chain(world, governed):
    evidence.record(governed, "test", "AUTH-1", {"name": "first", "status": "pass"})
    command = [*PAW, "evidence", "record", "--type", "test", "--spec", "AUTH-1", "--data"]
    running = [
        subprocess.Popen([*command, json.dumps({"name": f"t{n}", "status": "pass"})], cwd=world.repo, env=world.env)
        for n in range(32)
    ]
    assert [process.wait(60) for process in running] == [0] * 32
    assert Log(world.repo).health() == (True, 33, 33, [], None, [])
    assert len({event["data"]["command"] for event in evidence.listed(governed)}) == 33
    assert world.git("status", "--porcelain") == ""


def test_the_lock_of_caws_is_respected_until_it_is_stale(tmp_path, monkeypatch):
    monkeypatch.setattr(locks, "PATIENCE_SECONDS", 0.05)
    filled(tmp_path, 1)
    (lock := tmp_path / ".caws/events.jsonl.lock").write_text('{"pid": 1}')
    with pytest.raises(PawError, match="another command holds"):
        filled(tmp_path, 1)
    os.utime(lock, (0, 0))
    assert filled(tmp_path, 1).health().events == 2
    assert not lock.exists()


def test_evidence_is_stored_as_caws_reads_it_or_refused(world, governed):
    event = evidence.record(governed, "test", "AUTH-1", {"name": "unit", "status": "fail", "failed": 2})
    assert event["data"] == {"command": "unit", "exit_code": 1, "failed": 2}
    gate = {"gate_id": "god_object", "mode": "warn", "result": "pass"}
    for kind, spec_id, data, why in [
        ("test", "NO-1", {"command": "x", "exit_code": 0}, "no spec NO-1"),
        ("test", "AUTH-1", {"command": "x", "exit_code": True}, "exit_code must be a whole number"),
        ("test", "AUTH-1", {"command": "x", "exit_code": 0, "note": ""}, "note is not a known key"),
        ("ac", "AUTH-1", {"criterion_id": "A2", "status": "pass", "evidence_ref": "x"}, "no criterion A2"),
        ("gate", "AUTH-1", gate | {"metrics": {"x": float("nan")}}, "not a JSON number"),
    ]:
        with pytest.raises(PawError, match=why):
            evidence.record(governed, kind, spec_id, data)
    assert world.json("evidence", "list", "--spec", "AUTH-1") == {"events": [event]}


def test_status_says_how_much_of_a_long_log_it_verified(world, governed, monkeypatch):
    monkeypatch.setattr(report, "STATUS_LOG_BYTES", 2000)
    log = filled(world.repo, 30)
    log.path.write_bytes(log.path.read_bytes().replace(b":0", b":1", 1))
    assert "30, chain ok in the newest" in "\n".join(report.status_lines(report.status(governed)))
    assert "event 1 (test_recorded) was edited" in report.findings(governed)[0].detail
    world.paw("evidence", "verify", code=1)
