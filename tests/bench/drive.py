"""How soon the drive loop reacts, and what it costs while nothing happens."""

import statistics
import subprocess
import time

from tests.bench.kit import cpu_seconds, limit, machine
from tests.world import PAW

IDLE_SECONDS = 30  # two sweeps


def rows():
    with machine() as world:
        world.configure('[supervisor]\ntest_command = "true"')
        branches = [f"b{number}" for number in range(25)]
        trees = world.start(*branches, args=["--supervisor"])
        for branch in branches:
            world.wait_state(branch, "idle")
        argv = [*PAW, "start", "--unattended", "--land"]
        loop = subprocess.Popen(argv, cwd=world.repo, env=world.env, stdout=subprocess.PIPE, text=True)

        def until(text):
            started = time.perf_counter()
            assert any(text in line for line in loop.stdout), f"the loop ended without saying {text}"
            return time.perf_counter() - started

        until("Driving")
        commits, landings = [], []
        for branch, tree in zip(branches[:7], trees, strict=False):
            time.sleep(1)  # so that each commit meets a loop at rest
            world.commit({branch: "work\n"}, cwd=tree)
            commits.append(until(f"{branch}: committed"))
            world.run(".git-paw/scripts/broker.sh", "done", cwd=tree)
            landings.append(until(f"{branch}: ready"))
            until(f"{branch}: merged")
        yield limit("Drive loop: commit to reaction, 25 agents", statistics.median(commits), 1, "s")
        yield limit("Drive loop: done to start of landing, 25 agents", statistics.median(landings), 1, "s")
        before = cpu_seconds([loop.pid])
        time.sleep(IDLE_SECONDS)
        share = 100 * (cpu_seconds([loop.pid]) - before) / IDLE_SECONDS
        yield limit("Drive loop: idle, 25 agents", share, 1, "% of a core")
        loop.terminate()
        loop.communicate()
