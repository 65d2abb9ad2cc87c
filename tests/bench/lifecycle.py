"""start, add, purge, --version and status, against shell loops and an empty Python."""

import os
import statistics
import time

from tests.bench import kit
from tests.world import PAW, wait_for

LOOP = """
tmux new-session -d -s loop -x 480 -y 140 cat
for name; do
    git worktree add -q -b "$name" "../loop-$name"
    tmux split-window -t loop -c "../loop-$name" cat \\; select-layout -t loop tiled
done
"""
REMOVAL = 'for name; do git worktree remove --force "../loop-$name"; done'


def settle(world):
    """Let one side's deleting and writing end before the other is timed."""
    world.wait_for_deletions()
    os.sync()


def launch(world, names, *command):
    """Seconds until the command has returned and every CLI has its prompt."""
    prompts = [world.records / f"shop-{name}.prompt" for name in names]
    started = time.time()
    kit.command(world, [*PAW, *command, "--prompt", "go"])()
    returned = time.time()
    wait_for(lambda: all(path.exists() and path.read_text().endswith("go") for path in prompts))
    return max(returned, *(path.stat().st_mtime for path in prompts)) - started


def one_round(world, names):
    loop = kit.timed(kit.command(world, ["sh", "-ec", LOOP, "sh", *names]))
    world.tmux("kill-server")
    settle(world)
    removal = kit.timed(kit.command(world, ["sh", "-ec", REMOVAL, "sh", *names]))
    world.git("branch", "-D", *names)
    settle(world)
    start = launch(world, names, "start", "--branches", ",".join(names))
    world.paw("broker", "url")
    settle(world)
    purge = kit.timed(kit.command(world, [*PAW, "purge", "--force"]))
    settle(world)
    return loop, start, removal, purge


def rows():
    for files, count, target, runs in ((200, 5, 2, 5), (200, 25, 1, 5), (10_000, 5, 0.7, 3), (10_000, 25, 0.7, 1)):
        with kit.machine(files) as world:
            rounds = [one_round(world, [f"r{run}-{at}" for at in range(count)]) for run in range(runs)]
        loop, start, removal, purge = map(statistics.median, zip(*rounds, strict=True))
        yield kit.ratio(f"start {count} agents, {files:,} files, with prompts", start, loop, "loop", target)
        if (files, count) == (10_000, 25):
            yield kit.ratio("purge 25 agents, 10,000 files", purge, removal, "loop", 0.25)
    with kit.machine() as world:
        world.start(*(f"n-{at}" for at in range(5)))
        world.wait_state("n-4", "idle")
        yield kit.against_python("--version", world, kit.command(world, [*PAW, "--version"]), 2)
        yield kit.against_python("status, 5 agents", world, kit.command(world, [*PAW, "status"]), 6)
        adds = [launch(world, [f"n-{at}"], "add", f"n-{at}") for at in range(5, 25)]
        yield kit.limit("add, 200 files", statistics.median(adds), 0.3, "s")
        world.wait_state("n-24", "idle")
        yield kit.against_python("status, 25 agents", world, kit.command(world, [*PAW, "status"]), 6)
