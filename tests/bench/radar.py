"""From an edit to its conflict warning, and what watching costs, with 25 agents and 10,000 files."""

import os
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager
from unittest import mock

import psutil

from paw.mail import board, deliveries
from paw.state.project import Project
from paw.system import files
from tests.bench import kit
from tests.world import wait_for

AGENTS, IDLE_SECONDS = 25, 20
# 50,000 files in 500 folders, over and over, at about the pace of a package manager.
WRITER = """
import itertools, os, time
for n in itertools.cycle(range(50_000)):
    if not n % 100:
        os.makedirs(f"node_modules/p{n // 100}", exist_ok=True)
        time.sleep(0.02)
    with open(f"node_modules/p{n // 100}/f{n}.js", "w") as file:
        file.write("x")
"""


def rows():
    with kit.machine(10_000) as world, mock.patch.dict(os.environ, world.env, clear=True):
        world.commit({".gitignore": "node_modules/\n"})
        trees = world.start(*(f"feat/a{number}" for number in range(AGENTS)))
        project = Project.find(world.repo)
        for number, tree in enumerate(trees):
            world.write({_name(number * 20 + at): f"{number}\n" for at in range(3)}, tree)
        wait_for(lambda: len(board.roster(project).all()) >= AGENTS, 120)
        broker = files.lock_holder(project.folder / "broker.lock")
        time.sleep(45)  # the checkpoints that those edits earn are not idleness
        yield _idle(broker, "")
        with _writing(trees[0]):
            yield _idle(broker, ", ignored writes")
            yield _warning(world, project, trees, ", ignored writes")
        yield _warning(world, project, trees, "")
        memory = psutil.Process(broker).memory_info().rss / 1e6
        yield kit.limit("Broker memory, 25 agents, 10,000 files", memory, 60, "MB")
        ours = kit.timed(lambda: world.paw("radar"))
        loop = kit.timed(lambda: [world.git("--no-optional-locks", "status", cwd=tree) for tree in trees])
        yield kit.ratio("radar on demand, 25 agents, 10,000 files", ours, loop, "status loop", 2)


def _idle(broker, label):
    before = kit.cpu_seconds([broker])
    time.sleep(IDLE_SECONDS)
    used = (kit.cpu_seconds([broker]) - before) / IDLE_SECONDS * 100
    return kit.limit(f"Idle broker, 25 agents, 10,000 files{label}", used, 1, "% of a core")


def _warning(world, project, trees, label):
    delays = []
    with project.db.listen() as bell:
        for peer in range(1, 12):
            name, member = _name(peer * 20), f"feat-a{peer}"
            original, started = (trees[0] / name).read_text(), time.perf_counter()
            world.write({name: "mine\n"}, trees[0])
            assert bell.until(lambda member=member: deliveries.waiting(project, member), 30)
            delays.append(time.perf_counter() - started)
            time.sleep(0.5)
            world.write({name: original}, trees[0])
            assert bell.until(lambda member=member: not deliveries.waiting(project, member), 30)
            time.sleep(0.5 + peer * 0.01)
    return kit.limit(f"Edit to warning, 25 agents, 10,000 files{label}", statistics.median(delays), 0.5, "s")


@contextmanager
def _writing(tree):
    with subprocess.Popen([sys.executable, "-c", WRITER], cwd=tree) as writer:
        try:
            wait_for((tree / "node_modules/p499").exists, 120)
            yield
        finally:
            writer.kill()


def _name(number):
    return f"src/p{number // 400}/m{number // 20}/f{number}.py"
