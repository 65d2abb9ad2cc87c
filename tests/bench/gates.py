"""What git-paw itself adds to each gate run: the checkout, the cleaning, and the search for links and processes."""

import statistics

from tests.bench.kit import limit, machine, timed
from tests.world import PAW

# As pnpm lays them out: 1,500 packages of 20 files, each with a link.
INSTALL = """
import os
for package in range(1500):
    folder = f"node_modules/.pnpm/p{package}/node_modules/p{package}"
    os.makedirs(f"{folder}/lib")
    os.symlink(folder.removeprefix("node_modules/"), f"node_modules/p{package}")
    for number in range(20):
        open(f"{folder}/lib/f{number}.js", "w").close()
"""


def rows():
    with machine(10_000) as world:
        world.commit({".gitignore": "node_modules\nbuild\n", "install.py": INSTALL})
        gate = '[supervisor]\ntest_command = "mkdir build"\n[worktree.hooks]\non_create = "python3 install.py"'
        world.configure(gate, broker=False)
        [tree] = world.start("work")

        def verify():
            world.run(*PAW, "verify", "work")

        costs = []
        for number in range(8):
            world.commit({"changed.py": f"{number}\n"}, cwd=tree)
            with_run = timed(verify)
            remembered = timed(verify)
            costs.append(with_run - remembered)
        # The first run makes the worktree and installs.
        yield limit("A gate run, 10,000 files and 30,000 in dependencies", statistics.median(costs[1:]), 0.5, "s")
