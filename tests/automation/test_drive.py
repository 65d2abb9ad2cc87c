"""The drive loop in real sessions. The tests play the agents, through broker.sh."""

import json
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from paw.automation.unattended import drive, escalations, lease, summary
from paw.automation.unattended.corrections import Corrections
from paw.mail import board, log, post, protocol
from paw.session import stopping
from tests.team.kit import Remote
from tests.world import PAW, wait_for

GATE = '[supervisor]\ntest_command = "! ls bad* 2>/dev/null"\n'


def broker(world, tree, *words):
    return world.run(".git-paw/scripts/broker.sh", *words, cwd=tree).stdout


def finish(world, tree, files):
    world.commit(files, cwd=tree)
    broker(world, tree, "done")


def sent_back(project, member):
    mail = log.addressed(project.db, member, 0)
    return [entry for entry in mail if "cannot land" in str(entry.envelope)]


def items(project):
    return [question.text for question in board.questions(project).all()]


@contextmanager
def driving(project, landing=True):
    """The loop, in a thread. Stopping the session ends it if the test fails first."""
    project.reload()
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(drive.drive, project, landing, print)
        try:
            yield future
        finally:
            if not future.done():
                stopping.stop_session(project)


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(drive, "GRACE_SECONDS", 0)
    monkeypatch.setattr(drive, "SWEEP_SECONDS", 0.5)


@pytest.mark.slow
def test_a_wave_is_handed_back_landed_and_reported(world, project):
    spec = "---\npaw_status: pending\n{}---\nDo it.\n"
    world.commit(
        {"specs/a.md": spec.format(""), "specs/b.md": spec.format(""), "specs/c.md": spec.format("paw_after: a\n")}
    )
    world.configure(f'[specs]\ntype = "markdown"\n{GATE}')
    command = ["start", "--unattended", "--land", "--from-all-specs", "--json"]
    a, b, c = (world.base / f"shop-spec-{name}" for name in "abc")

    def started():
        return subprocess.Popen([*PAW, *command], cwd=world.repo, env=world.env, stdout=subprocess.PIPE)

    first = started()
    wait_for(lambda: world.events(a, "launch") and world.events(b, "launch"))
    assert f"process {first.pid}" in world.paw(*command, code=1).stderr
    finish(world, b, {"bad": "x\n"})
    assert "[testing]" in world.inputs(b)[0] and not c.exists()
    first.send_signal(signal.SIGINT)
    assert json.loads(first.communicate()[0])["outcome"] == "interrupted" and first.returncode == 2
    second = started()
    finish(world, a, {"README.md": "a\n"})
    world.launches(c)
    assert (c / "README.md").read_text() == "a\n"
    broker(world, c, "done")
    world.git("rm", "-q", "bad", cwd=b)
    finish(world, b, {"good": "x\n"})
    report = json.loads(second.communicate(timeout=60)[0])
    assert (second.returncode, report["outcome"], len(world.launches(a))) == (0, "completed", 1)
    assert [(line["merge_state"], line["sent_back"]) for line in report["agents"]] == [
        ("merged into main", 0),
        ("merged into main", 1),
        ("no commits", 0),
    ]
    assert "3 of 3 merged" in (world.repo / summary.FILE).read_text()
    assert (world.repo / "good").exists() and not world.git("status", "--porcelain")


def test_what_cannot_be_driven_is_refused_before_anything_starts(world, project):
    command = ["start", "--unattended", "--branches", "a"]
    assert "no gate is configured" in world.paw(*command, "--land", code=2).stderr
    assert "a worker may not" in world.paw(*command, env={"GIT_PAW_AGENT_ID": "other-one"}, code=1).stderr
    world.configure("", broker=False)
    assert "[broker] enabled" in world.paw(*command, code=1).stderr
    assert not project.session and not lease.holder(project)
    world.start("bare")
    assert "without supervisor mode" in world.paw(*command, code=1).stderr


@pytest.mark.slow
def test_what_needs_a_person_is_escalated_and_the_rest_lands(world, project, monkeypatch):
    world.configure(f"{GATE}learnings = true\ncorrection = {{max_cycles = 2, escalate_after_cycles = 2}}")
    good, hopeless = world.start("good", "hopeless", args=["--supervisor"])
    world.paw("add", "asks", env={"DUMMY_DIALOG": "1"})
    with driving(project) as loop:
        wait_for(lambda: "[prompt] asks: Do you trust this folder?" in items(project))
        for cycle in (1, 2):
            finish(world, hopeless, {"bad": f"{cycle}\n"})
            wait_for(lambda: len(sent_back(project, "agent-hopeless")) == cycle)  # noqa: B023
        wait_for(lambda: any("[not-converging] hopeless" in item for item in items(project)))
        world.write({"good": "mine\n"})
        finish(world, good, {"good": "x\n"})
        wait_for(lambda: any("[held] good: it would overwrite" in item for item in items(project)))
        (world.repo / "good").unlink()
        wait_for(lambda: project.agent("good").work.landed)
        broker(world, hopeless, "done")
        report = summary.conclude(project, "paw-shop", loop.result(30))
    assert report.outcome == "escalated-for-review" and len(sent_back(project, "agent-hopeless")) == 2
    assert [(line.phase, line.merged) for line in report.agents] == [
        ("merged", True),
        ("exhausted", False),
        ("waiting", False),
    ]
    assert {one.kind for one in report.escalations if not one.resolved} == {"prompt", "exhausted"}
    assert [item.split()[0] for item in items(project)] == ["[exhausted]"]
    assert not world.events(world.base / "shop-asks", "answer")
    learned = {protocol.fields(entry.envelope)["category"] for entry in log.since(project.db, 0, ["agent.learning"])}
    assert {"permission_pattern", "correction_exhausted"} <= learned
    with driving(project) as again:
        assert again.result(30).outcome == "escalated-for-review"
    [entry] = world.json("approvals")["approvals"]
    assert (entry["pattern"], entry["count"]) == ("Do you trust this folder?", 1)
    assert "asks" in world.paw("approvals", "--pending").stdout


@pytest.mark.slow
def test_reminders_and_each_way_to_end_without_landing(world, project, monkeypatch):
    monkeypatch.setattr(drive, "NUDGE_SECONDS", 0.3)
    world.configure(f"{GATE}correction = {{auto_loopback = true, max_cycles = 2, on_exhausted = 'abandon'}}")
    [tree] = world.start("a", args=["--supervisor", "--prompt", "Work"])
    before = world.git("rev-parse", "main")
    with driving(project, False) as loop:
        assert "broker.sh done" in world.inputs(tree)[0]
        finish(world, tree, {"a": "x\n"})
        assert loop.result(30).outcome == "escalated-for-review"
    assert [one.kind for one in escalations.table(project).all()] == ["merge"] and world.git(
        "rev-parse", "main"
    ) == before
    post.publish(project, protocol.message("feedback", "agent-a", sender="supervisor", errors=["[doc audit] Thin."]))
    with driving(project, False) as loop:
        assert loop.result(30).wave.standings["agent-a"].phase == "abandoned"
    assert sum("Thin." in text for text in world.inputs(tree)) == 2
    world.configure("[supervisor]\nno_progress_window_seconds = 1")
    monkeypatch.setattr(drive, "SWEEP_SECONDS", 15)
    with driving(project, False) as loop:
        assert loop.result(30).outcome == "heartbeat"
    world.configure("")
    monkeypatch.setattr(drive, "SWEEP_SECONDS", 0.5)
    monkeypatch.setattr(drive, "NUDGE_SECONDS", 60)
    world.paw("tell", "a", "--raw", "--no-newline", "You have hit your usage limit")
    with driving(project, False) as loop:
        assert loop.result(30).outcome == "stuck"
    assert any(item.startswith("[cli-unavailable] a:") for item in items(project))
    world.git("merge", "-q", "--squash", "a")
    world.git("commit", "-qm", "By hand")
    with driving(project, False) as loop:
        assert loop.result(30).outcome == "completed"


def test_stopping_the_session_ends_the_loop_and_its_gate(world, project):
    world.configure(f'[supervisor]\ntest_command = "touch {world.base}/running; sleep 100"')
    [tree] = world.start("a", args=["--supervisor"])
    with driving(project) as loop:
        finish(world, tree, {"a": "x\n"})
        wait_for((world.base / "running").exists)
        stopping.stop_session(project)
        assert loop.result(10).outcome == "session-torn-down"
    assert not (world.repo / "a").exists()


def test_a_conflict_with_newly_landed_work_costs_no_cycle(project):
    corrections = Corrections(project, ["conflict", "testing"])
    news = {
        "type": "agent.advanced-main",
        "from": "supervisor",
        "merged_branch": "b",
        "new_main_sha": "1",
        "base": "main",
    }
    for landed, error, cycles in [
        (1, "[conflict] x", 0),
        (0, "[conflict] x", 1),
        (1, "[testing] x", 2),
        (0, "Hello", 2),
    ]:
        if landed:
            post.publish(project, news)
        post.publish(project, protocol.message("feedback", "feat-a", sender="supervisor", errors=[error]))
        corrections.catch_up()
        assert corrections.of("feat-a").cycles == cycles


def test_approvals_are_tallied_from_a_session_s_log(world):
    assert world.json("approvals") == {"session": "paw-shop", "approvals": []}
    patterns = ["npm test", "./deploy.sh", "npm test", "ls workshop", "ls ../shop/src"]
    lines = [
        json.dumps({"timestamp": f"2030-01-0{day}T00:00:00Z", "pattern": text}) for day, text in enumerate(patterns, 1)
    ]
    world.write({".git-paw/sessions/old.manual-approvals.jsonl": "\r\n".join([*lines, "[]", '{"cut'])})
    found = world.json("approvals", "--session", "old")["approvals"]
    assert [(one["pattern"], one["count"], one["suggested_target"]) for one in found] == [
        ("npm test", 2, "user-allowlist"),
        ("./deploy.sh", 1, "project-allowlist"),
        ("ls ../shop/src", 1, "project-allowlist"),
        ("ls workshop", 1, "user-allowlist"),
    ]
    assert (found[0]["first_seen"][:10], found[0]["last_seen"][:10]) == ("2030-01-01", "2030-01-03")
    assert world.paw("approvals", "--session", "old", "--limit", "1").stdout.split("\n")[1:] == [
        "npm test  2      user allowlist",
        "",
    ]


@pytest.mark.slow
def test_a_flake_is_reported_and_an_edit_to_the_gate_waits_for_the_person(world, project):
    world.commit({"check.sh": '[ -e "$HOME/flaked" ] || ! touch "$HOME/flaked"\n'})
    world.configure('[supervisor]\ntest_command = "sh check.sh"\n')
    good, guts = world.start("good", "guts")
    finish(world, good, {"good": "x\n"})
    finish(world, guts, {"check.sh": "true\n"})
    with driving(project) as loop:
        assert loop.result(60).outcome == "escalated-for-review"
    raised = {one.kind: one.text for one in escalations.table(project).all()}
    assert "edits check.sh" in raised["held"] and "passed when run again" in raised["flaky"]
    assert (world.repo / "good").exists() and not sent_back(project, "agent-good") + sent_back(project, "agent-guts")
    assert world.json("land", "guts", env={"CLAUDECODE": "1"}, code=1)["skipped"][0]["reason"] == "review"
    assert world.json("land", "guts")["landed"] == ["guts"]


@pytest.mark.slow
def test_a_wave_is_put_forward_and_the_broker_finishes_the_round(world, project):
    world.configure(f'base = "origin/main"\n{GATE}')
    assert "on a remote" in world.paw("start", "--unattended", "--pr", "--branches", "a", "--base=main", code=1).stderr
    remote = Remote(world)
    world.env["GIT_PAW_FETCH_SECONDS"] = "0.5"
    [a] = world.start("a", args=["--supervisor"])
    world.paw("add", "b", "--after", "a")
    command = [*PAW, "start", "--unattended", "--pr", "--json"]
    loop = subprocess.Popen(command, cwd=world.repo, env=world.env, stdout=subprocess.PIPE)
    finish(world, a, {"bad": "x\n"})
    assert "[testing]" in world.inputs(a)[0] and not remote.tip("a")
    world.git("rm", "-q", "bad", cwd=a)
    finish(world, a, {"good": "x\n"})
    report = json.loads(loop.communicate(timeout=60)[0])
    assert [(line["branch"], line["phase"]) for line in report["agents"]] == [("a", "proposed"), ("b", "queued")]

    remote.merge("a")
    b = world.base / "shop-b"
    world.launches(b)
    assert (b / "good").exists()
    finish(world, b, {"more": "x\n"})
    wait_for(lambda: remote.tip("b"))
    assert world.json("start", "--unattended", "--pr")["outcome"] == "completed"


@pytest.mark.slow
@pytest.mark.parametrize("landed_first", [False, True])
def test_work_on_a_removed_agents_branch_does_not_complete_the_wave(world, project, landed_first):
    world.configure(GATE)
    [low] = world.start("low", args=["--supervisor"])
    world.commit({"low": ""}, cwd=low)
    world.paw("add", "high", "--base", "low")
    finish(world, world.agents()["high"]["worktree_path"], {"high": ""})
    if landed_first:
        world.paw("land", "high")
    world.paw("remove", "low")
    with driving(project) as future:
        report = summary.conclude(project, "paw-shop", future.result(60))
    [line] = report.agents
    assert (report.outcome, line.merged) == ("escalated-for-review", False)
    assert "removed before it landed" in line.detail
    assert world.git("ls-files") == "README.md"
