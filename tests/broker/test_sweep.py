import json
from functools import partial

import pytest

from paw.delivery.allow_once import one_time_yes
from tests.world import wait_for

# A CLI whose menu has the broad grant first, and that records each line that it is sent.
ASKER = """printf 'Do you want to proceed?\\n1. Yes, and do not ask again\\n2. Yes\\n3. No\\n'
while read -r key; do echo "$key" >>"$DUMMY_RECORDS/keys"; printf 'got it\\n> '; done"""


def helper(world, name, *words, cwd=None, **options):
    done = world.run(f"{cwd or world.repo}/.git-paw/scripts/{name}", *words, cwd=cwd, **options)
    return done.stdout + done.stderr


@pytest.mark.slow
def test_a_supervised_session_through_the_scripts(world):
    world.program("asker", ASKER)
    world.configure('[clis.asker]\ncommand = "asker"')
    [a] = world.start("feat/a", args=["--supervisor"])
    world.paw("add", "feat/b", "--cli", "asker")
    sweep, broker = partial(helper, world, "sweep.sh"), partial(helper, world, "broker.sh", cwd=a)
    world.wait_state("feat/b", "waiting")
    pane = world.tmux("display", "-p", "-t", world.agents()["feat/b"]["pane_id"], "#{pane_index}")

    assert f"=== pane {pane} ===\nDo you want to proceed?" in sweep("snapshot")
    assert "a worker may not" in sweep("approve", pane, cwd=a, code=1)
    assert "a worker may not" in sweep("verified", "feat-a", "mine", cwd=a, code=1)
    assert "skipped" in sweep("approve", "0")
    assert sweep("approve", pane) == f"approved pane {pane} (option 2)\n"
    assert sweep("approve", pane) == f"cleared before send, no keys sent (pane {pane})\n"
    assert (world.records / "keys").read_text() == "2\n"
    assert "got it" in sweep("capture", "feat/b")

    broker("question", "Which port?")
    assert sweep("inbox") == "--- agent.question from feat-a ---\nWhich port?\n"
    seq = json.loads(sweep("events", "0"))["last_seq"]
    assert sweep("answer", "feat/a", "8080") == "answer -> feat-a\n"
    broker("msg", "send", "--parent", "thanks")
    assert sweep("inbox").endswith("(answered) Which port?\n--- paw.msg from feat-a ---\nthanks\n")
    assert sweep("feedback-gate", "feat-a", "testing", "--all", "fails") == "feedback (testing) -> feat-a\n"
    assert "no agent" in sweep("feedback-gate", "feat-z", "testing", "x", code=1)
    assert sweep("verified", "feat-a", "fine") == "verified: feat-a\n"
    sweep("advanced-main", "feat/a", "merged")
    sweep("conflict-ack", "feat/a", "feat/b", "README.md", "both add")
    assert sweep("status-publish", "--phase", "audit", "--detail", "{}", "hi") == "supervisor status published\n"
    assert sweep("learn", "doc_gap", "t", "{}") == "learning published (doc_gap)\n"
    sweep("learn", "doc_gap", "t", "[]", code=6)
    sweep("capture", code=2)
    said = [entry["message"] for entry in json.loads(sweep("events", seq, "0"))["entries"]]
    assert [one["new_main_sha"] for one in said if "new_main_sha" in one] == [world.git("rev-parse", "main")]
    assert json.dumps(said).count("[conflict-ack]") == 2
    assert f"{'supervisor':40} working" in sweep("status")

    world.write({"new/one": "", "new/two": ""}, a)
    assert f"feat/a: 2 uncommitted files ({a})" in sweep("worktrees-status")
    assert sweep("detect-stuck").count("not-stuck: feat-") == 2
    stalled = partial(sweep, "stuck-eval", "feat-b", "5", input="API Error: Request timed out\n")
    assert stalled() == "stuck: feat-b published (phase=stuck-stream-timeout)\n"
    assert stalled() == "stuck: feat-b (stuck-stream-timeout, deduped)\n"

    broker("store", "put", "k", input="two\nlines\n")
    assert broker("store", "get", "k") == "two\nlines\n"
    world.paw("msg", "send", "feat/a", "by the way")
    wait_for(lambda: all(text in "".join(world.inputs(a)) for text in ("8080", "--all fails", "by the way")))


@pytest.mark.slow
def test_without_a_broker(world):
    world.configure("", broker=False)
    world.paw("init")
    sweep = partial(helper, world, "sweep.sh")
    assert json.loads(sweep("events", "0"))["no_session"] is True
    assert "no session" in sweep("verified", "feat-a", "x", code=3)
    [a] = world.start("feat/a")
    sweep("feedback-gate", "feat-a", "scope", "too wide")
    assert "[scope] too wide" in world.inputs(a)[0]
    assert "dummy is ready" in sweep("capture", "0")
    helper(world, "broker.sh", "msg", "send", "feat/a", "also this")
    assert "also this" in world.inputs(a, 2)[1]


@pytest.mark.parametrize(
    ("screen", "option"),
    [
        ("Proceed?|❯ 1. Yes|2. Yes, and always allow|3. No|esc to cancel", "1"),
        ("› 1. Yes, proceed (y)|2. Yes, and don't ask again (p)|3. No", "1"),
        ("If you do not trust this project, stop.|Allow?|1. Allow for this session|● 2. Allow once|3. No", "2"),
        ("1. Yes|2. No|Again?|1. No|2. Yes|3. Quit", "2"),
        ("❯ 1. Yes|and do not ask again|2. No", None),
        ("1. Yes, and auto-accept edits|2. No", None),
        ("Do you trust the files in this folder?|1. Yes, proceed|2. No, exit", None),
        ("Allow once   Allow always   Reject", None),
    ],
)
def test_only_a_one_time_yes_is_chosen(screen, option):
    found = one_time_yes(screen.split("|"))
    assert (found and found.number) == option
