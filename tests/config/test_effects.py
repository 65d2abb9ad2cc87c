"""What settings do, for those that no feature's own tests vary. Each goes from a config file to its effect."""

import shlex
import sys
import time

import pytest

from paw.agent import approval, conversation, orchestrator
from paw.ai_clis import registry, screen
from paw.automation.unattended import escalations, permission_log, stuck
from paw.automation.unattended.wave import Wave
from paw.errors import PawError
from paw.mail import board, log, post, protocol
from paw.radar import conflicts
from paw.state.model import Agent, Session, Task
from tests.land.test_conflicts import CLASH
from tests.world import wait_for

SESSION = Session("paw-shop", "active", 0.0, "made-up-secret")


@pytest.fixture
def configure(world, project):
    def write(toml):
        world.configure(toml)
        project.reload()
        return project.config

    return write


@pytest.fixture
def agent(project):
    made = Agent("feat-a", "feat/a", "/", "dummy", "main", "", "ready", created_at=time.time())
    project.agents.put(made.id, made)
    return made


def test_default_spec_cli(world):
    world.configure('default_spec_cli = "typed"\n[specs]\ntype = "markdown"\ndir = "specs"')
    world.commit({"specs/one.md": "---\npaw_status: pending\n---\nDo it.\n"})
    assert "typed" in world.paw("start", "--from-all-specs", "--dry-run").stdout


@pytest.mark.parametrize("on", [True, False])
def test_fetch_on_create_and_border_affordances(world, on):
    value = str(on).lower()
    world.configure(f"fetch_on_create = {value}\n[layout]\nborder_affordances = {value}", broker=False)
    world.git("remote", "add", "origin", world.make_repo("origin"))
    world.start("a")
    assert bool(world.git("for-each-ref", "refs/remotes")) == on
    pane = world.agents()["a"]["pane_id"]
    assert (world.tmux("display-message", "-p", "-t", pane, "#{pane-border-status}") != "off") == on


def test_broker_bind(world):
    world.configure('[broker]\nbind = "localhost"')
    world.start("a")
    assert "localhost:" in world.json("broker", "url")["url"]


def test_a_clis_approval_args_and_fork_args(world, project, configure, agent):
    config = configure(
        '[clis.mine]\ncommand = "dummy"\napproval_args = { auto = "--edit ok" }\n'
        'fork_args = "--copy {{SOURCE_SESSION_ID}}"'
    )
    profile = registry.profile(config, "mine")
    assert list(approval.arguments(project, profile, world.repo, world.env)) == ["--edit", "ok"]
    project.agents.update(agent.id, cli="mine")
    project.agents.update_launch(agent.id, conversation="first")
    project.tasks.put("b", Task("b", fork_of=agent.id))
    fork = agent._replace(id="b", cli="mine")
    assert conversation.opening(project, fork, profile, world.env).args == ["--copy", "first"]


@pytest.mark.parametrize("value", ["true", "false"])
def test_a_clis_mcp(world, value):
    world.configure(f'[clis.mine]\ncommand = "dummy"\nprompt_args = "{{{{PROMPT}}}}"\nmcp = {value}')
    [tree] = world.start("a", args=["--cli", "mine", "--prompt", "Go"])
    assert ("publish_question" in world.launches(tree)[0]["args"][-1]) == (value == "true")


@pytest.mark.slow
def test_a_clis_submit_delay_ms(world):
    """The reader notes how long after the paste the Enter came."""
    reader = (
        "import os, time, tty; tty.setraw(0); os.write(1, b'> '); os.read(0, 999); pasted = time.time(); "
        "os.read(0, 9); open(os.environ['HOME'] + '/gap', 'w').write(str(time.time() - pasted)); os.read(0, 9)"
    )
    world.program("mine", f"exec {shlex.join([sys.executable, '-c', reader])}")
    world.configure('[clis.mine]\ncommand = "mine"\nsubmit_delay_ms = 2000', broker=False)
    world.start("a", args=["--cli", "mine", "--prompt", "Go"])
    gap = world.home / "gap"
    assert float(wait_for(lambda: gap.exists() and gap.read_text())) > 1


def test_a_triggers_model(world):
    action = 'type = "session"\nprompt = "Go"\nagent = "mine"\nmodel = "small"'
    cli = '[clis.mine]\ncommand = "dummy"\nmodel_args = "-m {{MODEL}}"'
    world.configure(f'[[trigger]]\nname = "t"\nschedule.every = "1d"\n[trigger.action]\n{action}\n{cli}', broker=False)
    world.paw("trigger", "run", "t")
    [started] = world.agents().values()
    assert world.launches(started["worktree_path"])[0]["args"] == ["-m", "small"]


def shown(*lines):
    return screen.Screen(lines, (len(lines[-1]), len(lines) - 1))


def looks(configure, setting):
    """Return how a CLI's screen is read without this line of its profile, and with it."""
    table = '[clis.mine]\ncommand = "dummy"\n[clis.mine.prompt_profile]\n'
    return [registry.profile(configure(table + line), "mine").look for line in ("", setting)]


@pytest.mark.parametrize(
    ("setting", "lines", "shows"),
    [
        ('readiness_markers = ["all ears"]', ["All ears"], "prompt"),
        ('approval_markers = ["shall I"]', ["Shall I go on"], "dialog"),
        ('live_prompt_markers = ["shall I"]', ["Shall I go on"], "dialog"),
        ('mid_response_markers = ["pondering"]', ["Pondering"], "busy"),
        ('input_sigils = ["λ"]', ["λ "], "prompt"),
        ("option_line_pattern = '^(ja|nein)'", ["ja bitte", "nein danke"], "dialog"),
    ],
)
def test_markers_decide_how_a_screen_is_read(configure, setting, lines, shows):
    readings = [screen.read(shown(*lines), look, still=False).shows for look in looks(configure, setting)]
    assert readings == ["nothing", shows]


@pytest.mark.parametrize(
    ("setting", "line", "phase"),
    [
        ('stream_error_markers = ["line is dead"]', "The line is dead", "stuck-stream-timeout"),
        (r"context_bloat_pattern = 'holds (\d+)k'", "Memory holds 900k", "context-bloat"),
        ("paste_buffer_pattern = 'clipping'", "One clipping", "stuck-on-prompt"),
    ],
)
def test_markers_decide_who_is_stuck(project, configure, setting, line, phase):
    evidence = stuck.Evidence(shown(line), quiet_for=100)
    phases = [stuck.judge(evidence, None, look, project.config.supervisor)[0] for look in looks(configure, setting)]
    assert phases == ["", phase]


def test_cli_unavailable_markers(configure):
    from paw.ai_clis import failures

    without, marked = looks(configure, 'cli_unavailable_markers = ["out of beans"]')
    assert failures._last_lines(["Out of beans"], without) is None
    assert failures._last_lines(["Out of beans"], marked).kind == "usage-limit"


@pytest.mark.parametrize(
    ("setting", "phase"),
    [
        ("", ""),
        ("context_bloat_threshold_k = 40", "context-bloat"),
        ("blocked_on_supervisor_window_seconds = 5", "blocked-on-supervisor"),
    ],
)
def test_thresholds_for_being_stuck(project, configure, agent, setting, phase):
    configure(f"[supervisor]\n{setting}")
    evidence = stuck.Evidence(shown("/clear to save 50k tokens"), quiet_for=0, blocked_for=10)
    assert stuck.evaluate(project, agent, evidence).phase == phase


def test_each_gate_command_runs_in_its_turn(world):
    keys = ["build_command", "test_command", "doc_tool_command", "security_audit_command"]
    world.configure("[supervisor]\n" + "\n".join(f'{key} = "echo {key} >>{world.base}/ran"' for key in keys[::-1]))
    [tree] = world.start("a")
    world.commit({"work": ""}, tree)
    world.paw("verify", "a")
    assert (world.base / "ran").read_text().split() == keys


def commit(project, agent):
    fields = {"status": "committed", "exports": [], "modified_files": []}
    post.publish(project, protocol.message("artifact", agent.id, **fields))


@pytest.mark.parametrize(("value", "nudges"), [("true", 1), ("false", 0)])
def test_verify_on_commit_nudge(project, configure, agent, value, nudges):
    configure(f"[supervisor]\nverify_on_commit_nudge = {value}")
    commit(project, agent)
    assert len(log.latest(project.db, 9, ["supervisor.verify-now"])) == nudges


@pytest.mark.parametrize(("seconds", "status"), [(60, "working"), (0, "committed")])
def test_republish_working_ttl_seconds(project, configure, agent, seconds, status):
    configure(f"[broker.watcher]\nrepublish_working_ttl_seconds = {seconds}")
    commit(project, agent)
    post.publish(project, protocol.message("status", agent.id, status="working", modified_files=[]))
    assert board.roster(project).get(agent.id).status == status


def test_strict_branch_guard(world):
    world.configure("[supervisor]\nenabled = false\nstrict_branch_guard = false")
    [tree] = world.start("a")
    pane = {"cwd": tree, "env": world.launches(tree)[0]["env"]}
    world.git("switch", "-qc", "stray", **pane)
    world.git("commit", "--allow-empty", "-m", "Astray", **pane)
    assert world.git("log", "-1", "--format=%s", "stray") == "Astray"


@pytest.mark.parametrize(("value", "logged"), [("true", 1), ("false", 0)])
def test_manual_approvals_log(project, configure, agent, value, logged):
    configure(f"[supervisor]\nmanual_approvals_log = {value}")
    project.open_session(SESSION)
    escalations.sync(project, [escalations.Concern(agent, "prompt", "permission: make")])
    assert len(permission_log.tally(project, SESSION.name)) == logged


def test_inventory_max_age_seconds(world, project, configure):
    configure("[supervisor.tell]\ninventory_max_age_seconds = 4321")
    written, _ = orchestrator.write_skills(project)
    assert any("4321 seconds" in (world.repo / path).read_text() for path in written)


@pytest.mark.parametrize(("setting", "cycles"), [("", 0), ('gate_tags = ["style"]', 1)])
def test_gate_tags(project, configure, agent, setting, cycles):
    configure(f"[supervisor.correction]\n{setting}")
    post.publish(project, protocol.message("feedback", agent.id, sender="supervisor", errors=["[style] too long"]))
    corrections = Wave(project, landing=False).corrections
    corrections.catch_up()
    assert corrections.of(agent.id).cycles == cycles


def test_conflict_window_seconds(project, configure, agent):
    configure("[supervisor.conflict]\nwindow_seconds = 7")
    project.agents.put("feat-b", agent._replace(id="feat-b", branch="feat/b"))
    now = time.time()
    for later, questions in ((0, 0), (6, 0), (8, 1)):
        conflicts.detect(project, CLASH, {}, now + later)
        assert len(board.questions(project).all()) == questions


@pytest.mark.slow
@pytest.mark.parametrize(
    ("setting", "rows"),
    [("default_visible = false", [0]), ("max_messages = 2", [2]), ("height_lines = 5", [3, 4, 5])],
)
def test_the_dashboards_broker_log(world, project, setting, rows):
    world.configure(f"[dashboard.broker_log]\n{setting}")
    world.start("a")
    for number in range(12):
        post.publish(project, protocol.message("status", "agent-a", status="working", message=f"lesson-{number}"))
    read = world.terminal("git-paw dashboard", height=50, width=120)
    wait_for(lambda: "dummy" in read(), explain=read)
    assert read().count("lesson-") in rows, read()


@pytest.mark.parametrize(("value", "notified"), [("true", True), ("false", False)])
def test_on_approval(world, project, configure, agent, value, notified):
    from paw.broker.loops import attention

    configure(f"[notifications]\non_approval = {value}\ncommand = 'touch ~/notified'")
    project.open_session(SESSION)
    post.publish(project, protocol.message("question", agent.id, question="Which?"))
    attention.Attention(project).step()
    assert (world.home / "notified").exists() == notified


def test_a_triggers_notify_priority(world, project, configure):
    action = 'type = "command"\ncommand = "true"\nnotify_on_complete = true\nnotify_priority = "high"'
    notifier = "[notifications]\ncommand = 'echo $GIT_PAW_NOTIFY_PRIORITY >~/priority'"
    configure(f'[[trigger]]\nname = "t"\nschedule.every = "1d"\n[trigger.action]\n{action}\n{notifier}')
    world.paw("trigger", "run", "t")
    assert (world.home / "priority").read_text() == "high\n"


def test_a_mutating_command_is_refused(configure):
    action = 'type = "command"\ncommand = "true"\nmutating = true'
    with pytest.raises(PawError, match="use a session action"):
        configure(f'[[trigger]]\nname = "t"\nschedule.every = "1d"\n[trigger.action]\n{action}')


@pytest.mark.parametrize("table", ["sandbox", "trigger.action.sandbox_config"])
@pytest.mark.parametrize(
    ("key", "granted", "writable"),
    [("read_files", "f", False), ("write_files", "f", True), ("read_dirs", "", False), ("write_dirs", "", True)],
)
def test_sandbox_grants(world, project, configure, table, key, granted, writable):
    from paw.sandbox import backends
    from paw.sandbox.grants import Grants

    world.write({"extra/f": "", "other": ""}, world.home)
    trigger = '[[trigger]]\nname = "t"\nschedule.every = "1d"\n[trigger.action]\ntype = "command"\ncommand = "true"'
    config = configure(f'{trigger}\n[{table}]\n{key} = ["~/extra/{granted}"]')
    policy = Grants(project, world.env, config.trigger[0].action.sandbox_config).policy()
    assert backends.why(policy, world.home / "extra/f", write=False).allowed
    assert backends.why(policy, world.home / "extra/f", write=True).allowed == writable
    assert not backends.why(policy, world.home / "other", write=False).allowed
