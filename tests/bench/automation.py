"""What the broker costs while 50 triggers wait and 25 pull requests are watched."""

import time

import psutil

from tests.automation.github import GH, GitHub
from tests.bench.kit import cpu_seconds, limit, machine
from tests.world import wait_for

SECONDS = 60  # two looks at GitHub, at the pace that pending checks set
SOURCES = ('schedule.cron = "0 3 * * *"', 'schedule.every = "6h"', 'watch.paths = ["*.py"]')
TRIGGERS = "".join(
    f'[[trigger]]\nname = "t{number}"\n{SOURCES[number % 3]}\naction = {{ type = "command", command = "true" }}\n'
    for number in range(50)
)


def rows():
    if not GH:
        return
    with machine(10_000) as world:
        hub, branches = GitHub(world), [f"feat/{number}" for number in range(25)]
        for branch in branches:
            hub.open(branch).checks = {"unit": "PENDING"}
        world.start(*branches)
        world.paw("broker", "start")
        [lock] = world.home.glob("**/repos/*/broker.lock")
        broker = psutil.Process(int(lock.read_text()))
        yield limit("Idle broker, 25 agents, no automation", idle(broker), 1, "% of a core")

        world.configure(f"{TRIGGERS}[pr_watch]\nenabled = true")
        world.paw("broker", "reload")
        wait_for(lambda: world.paw("list").stdout.count("CI:pending") == 25, 120)
        yield limit("Idle broker, 50 triggers, 25 pending pull requests", idle(broker), 1, "% of a core")
        yield limit("Its memory", broker.memory_info().rss / 1e6, 60, "MB")
        hub.close()


def idle(broker):
    """Its share of a core, children included, once the work of starting is over."""
    wait_for(lambda: share(broker, 10) < 2, 300)
    return share(broker, SECONDS)


def share(broker, seconds):
    before = cpu_seconds([broker.pid])
    time.sleep(seconds)
    return (cpu_seconds([broker.pid]) - before) / seconds * 100
