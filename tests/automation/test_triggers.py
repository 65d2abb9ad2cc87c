"""Triggers at work: their actions, file watches, and the broker that fires them."""

import os
import shutil
import signal
import subprocess
import time

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from paw.automation.triggers import actions, catalogue, engine, ledger, template, watching
from paw.config.automation import Action, Schedule, Trigger, Watch
from paw.mail import topics
from paw.mail.store import Store
from paw.panes import live
from paw.state.model import Agent
from tests.world import PAW, alive, wait_for


def trigger(name, source, action):
    return f'[[trigger]]\nname = "{name}"\n{source}\n[trigger.action]\n{action}\n'


def command(name, text, source='schedule.every = "1d"', more=""):
    return trigger(name, source, f"type = \"command\"\ncommand = '''{text} '''\n{more}")


def run(project, name):
    return engine.run_now(project, catalogue.find(project, name), time.time())


@settings(max_examples=25)
@given(st.text("a $`'\"\\;()*{}\n#", min_size=1, max_size=12))
@example("$(echo ran)'`echo ran`\"; echo ran {name}")
def test_values_reach_a_command_as_data(value):
    values = {"name": value, "changed_files": ""}
    text = """printf '<%s>' {name} "a{name}" 'b{name}' {changed_files} "{changed_files}" {other}"""
    nested = 'printf "<%s>" "$(printf %s. "{name}")"; cat <<END\n"{name}"\nEND'

    def output(text):
        argv = template.shell(text, values, [value, "-rf"])
        return subprocess.check_output(argv, env=template.variables(values), text=True, cwd="/dev/fd")

    assert output(text) == f"<{value}><a{value}><b{value}><{value}><./-rf><{value} ./-rf><{{other}}>"
    assert "\nran" not in output(nested) and f'"{value}"' in output(nested)


@pytest.mark.parametrize(
    ("watch", "expected"),
    [
        (Watch(), "a.py src/b.py src/c.ts docs/x/d.md"),
        (Watch(paths=["*.py"]), "a.py src/b.py"),
        (Watch(paths=["/*.py", "docs/"]), "a.py docs/x/d.md"),
        (Watch(paths=["src/**/*.{py,ts}"], ignore=["b.*"]), "src/c.ts"),
    ],
)
def test_globs(watch, expected):
    paths = ["a.py", "src/b.py", "src/c.ts", "docs/x/d.md", "src/.b.py.swp", "a.py~"]
    assert watching.matching(watch, paths) == set(expected.split())


def test_commands_and_their_delivery(world, project):
    deliver = 'deliver = { inbox = "orchestrator", topic = "news", store = "shared:runs/{name}.txt" }'
    notify = 'notify_on_complete = true\nnotify_message = "{name} is over"'
    world.configure(
        command("loud", "seq 9999; echo broken >&2; exit 3", more=f"{deliver}\n{notify}")
        + command("slow", "sleep 60 & echo $!; wait", more='timeout = "1s"')
        + command("lost", "echo hi", more='deliver.inbox = "nobody"')
        + command("caged", "touch ran", more="sandbox = true")
        + "[notifications]\ncommand = 'echo \"$GIT_PAW_NOTIFY_MESSAGE\" >notified'"
    )
    loud = run(project, "loud")
    assert loud.outcome == "failed" and loud.detail.startswith("[exit 3]") and loud.detail.endswith("9999\nbroken")
    assert len(loud.detail) < actions.MAX_OUTPUT + 50 and Store().get("runs/loud.txt") == loud.detail
    for stream in ("news", "inbox:supervisor"):
        assert [message.body for message in topics.read(project, "supervisor", stream).messages] == [loud.detail]
    assert (world.repo / "notified").read_text() == "loud is over (failed)\n"
    verdict, pid = run(project, "slow").detail.split("\n")
    assert verdict == "[timed out after 1s]" and wait_for(lambda: not alive(int(pid)))
    assert "not delivered: no agent 'nobody'" in run(project, "lost").detail
    assert run(project, "caged").outcome == "failed" and not (world.repo / "ran").exists()


@pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed")
def test_a_command_runs_in_the_sandbox_when_that_is_on(world, project):
    text = "head -1 README.md; echo {name}; touch ran"
    world.configure(
        command("caged", text) + command("free", text, more="sandbox = false") + "[sandbox]\nenabled = true"
    )
    assert "one\ncaged\n" in run(project, "caged").detail and not (world.repo / "ran").exists()
    assert run(project, "free").outcome == "ok" and (world.repo / "ran").exists()


@pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed")
def test_sandbox_config_holds_for_its_own_command(world, project):
    reports = world.home / "reports"
    reports.mkdir()
    text = f"touch {reports}/{{name}}; readlink /proc/self/ns/net"
    additions = f'sandbox_config = {{ write_dirs = ["{reports}"], network.block = true }}'
    triggers = command("wider", text, more=additions) + command("plain", text)
    world.configure(triggers + "[sandbox]\nenabled = true")
    our_network = os.readlink("/proc/self/ns/net")
    assert our_network not in run(project, "wider").detail
    assert our_network in run(project, "plain").detail
    assert [path.name for path in reports.iterdir()] == ["wider"]


def test_a_command_that_must_be_offline_does_not_run_without_the_sandbox(world, project):
    world.configure(command("t", "touch ran", more="sandbox_config.network.block = true"))
    assert "was not run" in run(project, "t").detail and not (world.repo / "ran").exists()


def test_a_tracker_is_refused_with_the_reason(world):
    world.configure('[[trigger]]\nname = "t"\nschedule.every = "5m"\naction.type = "tracker"')
    assert "anyone can write" in world.paw("trigger", "list", code=1).stderr


def test_an_upgrade_does_not_count_as_an_edit():
    trigger = Trigger("t", Action("command", command="true"), schedule=Schedule(every="1h"))
    assert ledger.definition(trigger) == "d11eef8dd6a879b2"  # as 1.1.0 stored it


def test_a_tracked_trigger_needs_consent(world):
    world.commit({".git-paw/config.toml": command("t", "touch ran")})
    assert "config trust" in world.paw("trigger", "run", "t", code=1).stderr
    assert not (world.repo / "ran").exists()


def test_a_watch_waits_for_quiet_and_drops_no_change(world, project):
    world.configure(command("t", "true", 'watch.debounce = "30s"\npolicy.rate_limit = "2/10m"'))
    world.commit({".gitignore": "*.log\n"})
    project.agents.put("a-a", Agent("a-a", "a/a", str(world.repo), "dummy", "main", "", "ready"))
    fires = []
    runner = engine.Engine(project, lambda _, fire, going: fires.append((fire.paths, going)))
    runner.step(0)

    def change(name, now):
        """Move the file in, which is one event. Writing is two, and a late second one would restart the wait."""
        world.write({"noise.log": name})
        world.write({name: "x"}, world.base / "outside")
        top = name.partition("/")[0]
        (world.base / "outside" / top).rename(world.repo / top)
        gathered = runner._watching.gathered
        wait_for(lambda: runner.step(now, False) and any(name in found.paths for found in gathered.values()))

    def fired(now):
        runner.step(now)
        return [paths for paths, _ in fires]

    change("a", 0)
    change("new/b", 20)
    assert (fired(49), fired(51)) == ([], [["a", "new/b"]])
    change("c", 60)
    assert len(fired(100)) == 1  # the first run is still going
    fires[0][1].close()
    assert fired(110)[1:] == [["c"]]
    fires[1][1].close()
    change("d", 120)
    assert (fired(600)[2:], fired(660)[2:]) == ([], [["d"]])
    fires[2][1].close()
    runner.close()


@pytest.mark.slow
def test_the_broker_with_no_agents(world, project):
    ticks, pid = world.repo / "ticks", world.repo / "pid"
    world.paw("broker", "start")
    world.run("curl", "-s", project.session.origin + "/status")  # it is serving
    every = 'schedule.every = "1s"'
    world.configure(
        command("tick", "echo {fire_time} >>ticks", every)
        + command("hang", "test -e pid || { echo $$ >pid; exec sleep 60; }", every)
    )
    world.paw("broker", "reload")
    wait_for(lambda: ticks.exists() and pid.exists() and pid.read_text())
    assert "still going" in world.paw("trigger", "run", "hang", code=1).stderr
    world.paw("trigger", "pause", "hang")

    good = world.config_file.read_text()
    world.config_file.write_text(good.replace('"1s"', '"often"'))
    assert "config.toml: trigger[1].schedule.every: 'often'" in world.paw("broker", "reload", code=1).stderr
    before = ticks.read_text()
    wait_for(lambda: ticks.read_text() != before)

    world.config_file.write_text(good)
    os.kill(live.broker_pid(project), signal.SIGKILL)
    wait_for(lambda: not alive(int(pid.read_text())))
    before = ticks.read_text()
    wait_for(lambda: ticks.read_text() != before)
    hang = world.json("trigger", "status", "hang")
    assert (hang["state"], hang["runs"][-1]["outcome"]) == ("paused", "interrupted")
    assert len(times := ticks.read_text().split()) == len(set(times))


@pytest.mark.slow
def test_sessions_and_scenarios_as_actions(world, project):
    daily = 'schedule.every = "1d"'
    world.configure(
        trigger("review", 'watch.debounce = "0s"', 'type = "session"\nensure = true\nprompt = "See {changed_files}"')
        + trigger("brief", daily, 'type = "session"\nprompt = "Go"\nauto_cleanup = true\nidle_timeout = "1s"')
        + trigger("once", daily, 'type = "session"\nprompt = "Go"\nagent = "quick"\nauto_cleanup = "on_success"')
        + '[clis.quick]\ncommand = "true"\nprompt_args = "{{PROMPT}}"\n'
        + trigger("team", daily, 'type = "scenario"\nscenario = "solo"')
        + trigger("poke", daily, 'type = "message"\nbody = "Poke"\ndeliver = { inbox = "one", wake = true }')
    )
    solo = 'version = 1\nscenario.name = "solo"\n[[sessions]]\nname = "one"'
    world.write({"scenarios/solo.toml": solo}, world.config_file.parent)
    assert run(project, "team").outcome == "ok"
    brief = run(project, "brief").detail.removeprefix("started ")
    tree, briefer = project.agent("one").worktree, project.agent(brief).worktree

    wait_for(lambda: world.write({"a.py": "x"}, tree) or ledger.history(project, "review"))
    wait_for(lambda: ledger.history(project, "review")[0].outcome != "running")
    reviewer = project.agent(ledger.history(project, "review")[0].detail.removeprefix("started "))
    assert world.launches(reviewer.worktree)[0]["args"][-1].endswith("See a.py") and reviewer.base == "solo/one"
    world.write({"b.py": "x"}, tree)
    wait_for(lambda: "b.py" in str(world.events(reviewer.worktree, "input")))
    wait_for(lambda: not briefer.exists() and len(project.agents.all()) == 2)

    once = project.agent(run(project, "once").detail.removeprefix("started ")).worktree
    wait_for(lambda: not once.exists())

    assert "a worker may not" in world.paw("trigger", "pause", "poke", cwd=tree, code=1).stderr
    world.paw("stop", "one")
    assert run(project, "poke").outcome == "ok"
    assert world.inputs(tree) == [
        "[git-paw] Message from scenario: You are one in the scenario solo.\n\n"
        "[git-paw] Message from trigger:poke: Poke"
    ]


def test_a_command_run_by_hand_ends_with_its_caller(world):
    record = world.base / "command.pid"
    world.configure(command("slow", f"echo $$ >{record}; exec sleep 60"))
    with subprocess.Popen([*PAW, "trigger", "run", "slow"], cwd=world.repo, env=world.env) as caller:
        pid = int(wait_for(lambda: record.exists() and record.read_text()))
        caller.terminate()
    wait_for(lambda: not alive(pid), 5)
    assert world.json("trigger", "status", "slow")["runs"][0]["outcome"] == "interrupted"
