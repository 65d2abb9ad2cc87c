"""`remove` and `undo` of a worktree with 50,000 ignored files, which are kept or are a cache."""

import os
import statistics

from tests.bench import kit
from tests.world import PAW

FILES = 50_000


def fill(folder):
    for number in range(FILES):
        if number % 100 == 0:
            (subfolder := folder / str(number)).mkdir(parents=True)
        (subfolder / f"{number}.bin").write_text(str(number))
    os.sync()


def rows():
    for name, rounds in (("data", 3), ("node_modules", 1)):
        with kit.machine() as world:
            world.commit({".gitignore": f"{name}/\n"})
            _, tree = world.start("other", "a")
            fill(tree / name)
            times = []
            for _ in range(rounds):
                removal = kit.timed(kit.command(world, [*PAW, "remove", "a"]))
                times.append((removal, kit.timed(kit.command(world, [*PAW, "undo", "a"]))))
                world.paw("add", "a")
                world.wait_for_deletions()
        for command, seconds in zip(("remove", "undo"), zip(*times, strict=True), strict=True):
            yield kit.limit(f"{command}, {FILES:,} ignored files in {name}/", statistics.median(seconds), 0.5, "s")
