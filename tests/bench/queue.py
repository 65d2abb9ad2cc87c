"""A long queue under `ulimit -n 256`. GIT_PAW_BENCH_TASKS sets its length."""

import os
import resource
import time

import psutil

from tests.bench import kit
from tests.world import wait_for

TASKS = int(os.environ.get("GIT_PAW_BENCH_TASKS", 2000))
WORKER = """
echo "$PWD" >"${PWD##*/}.txt"; git add -A; git commit -qm Work
.git-paw/scripts/broker.sh done >/dev/null
echo >>"$DUMMY_RECORDS/finished"; printf '> '; exec cat >/dev/null
"""


def rows():
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    with kit.machine(20) as world:
        world.program("dummy", WORKER)
        finished = world.records / "finished"
        finished.touch()
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
        began = time.monotonic()
        try:
            world.paw("start", "--max-agents", "8", "--branches", ",".join(f"t{number}" for number in range(TASKS)))
        finally:
            resource.setrlimit(resource.RLIMIT_NOFILE, limits)
        broker = psutil.Process(int(wait_for(lambda: read_broker_pid(world))))
        samples = []
        for count in (TASKS // 10, TASKS):
            wait_for(lambda count=count: finished.stat().st_size >= count, 2 * TASKS + 60)
            samples.append((broker.num_fds(), broker.memory_info().rss / 1e6))
        seconds = time.monotonic() - began
    (early_files, early_memory), (files, memory) = samples
    yield kit.Row(f"a queue of {TASKS:,} tasks, all started", f"{seconds:.0f} s", "", "all", True)
    for what, early, late in (("open files", early_files, files), ("MB", early_memory, memory)):
        row = f"the broker's {what} at the end of that queue"
        yield kit.Row(row, f"{late:.0f}", f"{early:.0f} at a tenth", "1.25x", late <= 1.25 * early)


def read_broker_pid(world):
    return "".join(path.read_text() for path in world.home.glob(".local/share/git-paw/repos/*/broker.lock"))
