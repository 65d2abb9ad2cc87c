"""`land --watch`, as a process beside a session."""

import json
import signal
import subprocess
from contextlib import contextmanager

import pytest

from paw.automation.landing_tries import Finished, Tries
from paw.land.land import Options
from paw.progress import quietly
from tests.land.crew import NO_BAD, Crew
from tests.world import PAW, wait_for

GATE = f'[supervisor]\ntest_command = "{NO_BAD}"\n'


@contextmanager
def watching(world, *args):
    """Yield the process, and a way to read all that it has printed."""
    log = world.base / "watch.log"
    with open(log, "w") as errors:
        command = [*PAW, "land", "--watch", "--json", *args]
        process = subprocess.Popen(command, cwd=world.repo, env=world.env, stdout=subprocess.PIPE, stderr=errors)
    try:
        yield process, log.read_text
    finally:
        process.kill()
        process.communicate()


def finish(world, tree, files):
    world.commit(files, cwd=tree)
    world.run(tree / ".git-paw/scripts/broker.sh", "done", cwd=tree, env=world.launches(tree)[-1]["env"])


def ending(process):
    report = json.loads(process.communicate(timeout=30)[0])
    return process.returncode, report["ended"], report["landed"], [one["branch"] for one in report["rejected"]]


@pytest.mark.parametrize("broker", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.slow
def test_each_lands_as_it_finishes_and_a_rejection_stops_nothing(world, broker):
    world.configure(GATE, broker=broker)
    first, second = world.start("first", "second")
    with watching(world, "--squash") as (process, said):
        finish(world, first, {"bad": ""})
        wait_for(lambda: "Rejected first" in said(), explain=said)
        finish(world, second, {"second": ""})
        wait_for(lambda: "Landed second" in said(), explain=said)
        world.git("rm", "-q", "bad", cwd=first)
        finish(world, first, {"first": ""})
        wait_for(lambda: "Landed first" in said(), explain=said)
        process.send_signal(signal.SIGINT)

        assert ending(process) == (0, "interrupted", ["second", "first"], [])
        assert said().count("Rejected") == 1
    assert world.git("ls-files").split() == ["README.md", "first", "second"]


@pytest.mark.slow
@pytest.mark.parametrize("command", [["stop", "--force"], ["purge", "--force"]])
def test_it_ends_with_the_session_and_says_what_is_left(world, command):
    world.configure(GATE)
    [tree] = world.start("a")
    with watching(world) as (process, said):
        finish(world, tree, {"bad": ""})
        wait_for(lambda: "Rejected a" in said(), explain=said)
        world.paw(*command)
        assert ending(process) == (1, "session-ended", [], ["a"])


@pytest.mark.slow
def test_the_work_of_a_removed_agent_is_not_left_to_mend(world):
    world.configure(GATE)
    tree, _ = world.start("a", "other")
    with watching(world, "a") as (process, said):
        finish(world, tree, {"bad": ""})
        wait_for(lambda: "Rejected a" in said(), explain=said)
        world.paw("remove", "a")
        assert ending(process) == (0, "completed", [], [])


@pytest.mark.slow
def test_it_pushes_and_removes_the_named_agent_and_then_ends(world):
    world.configure(GATE)
    origin = world.base / "origin.git"
    world.git("clone", "-q", "--bare", ".", origin)
    world.git("remote", "add", "-f", "origin", origin)
    world.git("branch", "-u", "origin/main")
    named, other = world.start("named", "other")
    with watching(world, "named", "--push", "--remove") as (process, _):
        finish(world, other, {"other": ""})
        finish(world, named, {"named": ""})
        assert ending(process) == (0, "completed", ["named"], [])
    assert world.git("ls-tree", "--name-only", "main", cwd=origin).split() == ["README.md", "named"]
    assert not named.exists()


@pytest.mark.slow
def test_a_sensitive_edit_waits_for_the_person(world, project):
    crew = Crew(world, project)
    crew.add("plain")
    crew.add("edits", {".github/workflows/ci.yml": ""})
    report = world.json("land", "--watch", code=1)
    assert report["landed"] == ["plain"]
    assert [(one["branch"], one["reason"]) for one in report["skipped"]] == [("edits", "review")]


def test_what_could_never_land_is_refused_at_once(world, project):
    crew = Crew(world, project)
    for flags in (["--dry-run"], ["--into", "nowhere"]):
        world.paw("land", "--watch", *flags, code=2)
    crew.gate("")
    assert "no gate" in world.paw("land", "--watch", code=2).stderr


@pytest.mark.slow
def test_held_work_is_tried_again_only_when_that_may_help(world, project):
    crew = Crew(world, project)
    agent = crew.add("a")
    tries = Tries(project, Options(), quietly)

    def held():
        return [Finished(agent, crew.tip("a"), crew.tip(), is_held=True)]

    world.write({"a.txt": "mine\n"})
    assert [skip.reason for skip in tries.land(held()).skipped] == ["local"]
    assert not tries.due(held())
    tries.reconsider()
    assert tries.due(held())

    (world.repo / "a.txt").unlink()
    world.commit({"bad": ""})
    assert [skip.reason for skip in tries.land(held()).skipped] == ["target"]
    tries.reconsider()
    assert not tries.due(held())
    world.commit({"more": ""})
    assert tries.due(held())


def test_a_squashed_branch_is_not_ahead(world, project):
    crew = Crew(world, project)
    agent = crew.add("a")
    crew.land(squash=True)
    assert world.json("list")["agents"][0]["ahead"] == 0
    world.commit({"more": ""}, cwd=agent.worktree)
    assert world.json("list")["agents"][0]["ahead"] == 1
