"""`list` beside an empty Python, and what the dashboard costs when idle and under a flood of messages."""

import sys
import time

import psutil

from tests.bench import kit
from tests.world import PAW, wait_for

FLOOD = """
import time
from paw.mail import post, protocol
from paw.state.project import Project
project, end = Project.find(), time.monotonic() + 5
while time.monotonic() < end:
    post.publish(project, protocol.message("status", "feat-a0", status="working", message="busy"))
    time.sleep(0.001)
"""


def rows():
    for count in (5, 25):
        with kit.machine() as world:
            trees = world.start(*(f"feat/a{number}" for number in range(count)))
            for number, tree in enumerate(trees):
                world.commit({f"new{number}.py": "committed\n"}, tree)
                world.write({f"draft{number}.py": "uncommitted\n"} if number % 2 else {}, tree)
            wait_for(lambda world=world: {one["state"] for one in world.json("list")["agents"]} == {"idle"}, 90)
            time.sleep(5)  # for the watcher and the dashboard to come to rest
            yield kit.against_python(f"list, {count} agents", world, kit.command(world, [*PAW, "list"]), 6)
            if count == 25:
                yield from _dashboard(world)


def _dashboard(world):
    pid = int(world.tmux("display-message", "-p", "-t", ":0.0", "#{pane_pid}"))
    assert "dashboard" in psutil.Process(pid).cmdline()

    def share(action):
        before = kit.cpu_seconds([pid])
        seconds = kit.timed(action)
        return 100 * (kit.cpu_seconds([pid]) - before) / seconds

    yield kit.limit("dashboard idle, 25 agents", share(lambda: time.sleep(10)), 0.2, "% of a core")
    flood = kit.command(world, [sys.executable, "-c", FLOOD])
    yield kit.limit("dashboard under a flood of messages, 25 agents", share(flood), 10, "% of a core")
