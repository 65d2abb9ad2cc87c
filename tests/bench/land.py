"""Gate runs for a batch, and what `land` itself costs beside merging and testing one branch at a time."""

import json

from tests.bench.kit import command, limit, machine, ratio, timed
from tests.world import PAW

GATE = "! ls bad* 2>/dev/null"
LOOP = f'for branch; do git merge -q --no-ff --no-edit "$branch"; {GATE}; done'


def rows():
    branches = [f"b{number}" for number in range(16)]
    with machine(10_000) as world:
        world.configure(f'[supervisor]\ntest_command = "{GATE}"', broker=False)
        trees = world.start(*branches)
        for tree in trees:
            world.commit({tree.name: "work\n"}, cwd=tree)
        world.paw("verify", branches[0])  # makes the scratch worktree, which is kept
        before = world.git("rev-parse", "main")
        by_hand = timed(command(world, ["sh", "-c", LOOP, "sh", *branches]))
        world.git("reset", "-q", "--hard", before)
        answers = []
        seconds = timed(lambda: answers.append(world.run(*PAW, "land", "--json", *branches).stdout))
        yield limit("Gate runs to land 16 good branches", json.loads(answers[0])["gate_runs"], 1, "runs")
        yield ratio("Land 16 branches, 10,000 files, with an instant gate", seconds, by_hand, "merges", 3)
        world.paw("undo", "--land")
        world.commit({"bad": "x\n"}, cwd=trees[6])
        answer = world.json("land", *branches, code=1)
        assert len(answer["landed"]) == 15
        yield limit("Gate runs to land 16 branches, one of them bad", answer["gate_runs"], 8, "runs")
