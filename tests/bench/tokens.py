"""`tokens` over 25 transcripts of 50 MB, shaped as Claude Code writes them."""

import json
import os
import random
import subprocess

from tests.bench.kit import command, limit, machine, median, timed
from tests.world import PAW

AGENTS, BYTES = 25, 50_000_000


def exchange(rng):
    """A response, a line for each of its blocks, and then the tool's output, which is written twice."""

    def text(size):
        return 'def f(x):\n    return "some text" + x\n' * (int(rng.expovariate(1 / size)) // 37 + 1)

    about = {"parentUuid": "p" * 36, "cwd": "/home/me/shop-a", "sessionId": "s" * 36, "uuid": "u" * 36}
    usage = {"input_tokens": 1, "output_tokens": 2, "cache_read_input_tokens": 3, "cache_creation_input_tokens": 4}
    blocks = [{"type": "text", "text": text(400)}, {"type": "tool_use", "input": {"content": text(1200)}}]
    lines = [
        about
        | {"type": "assistant", "message": {"id": "msg_@", "role": "assistant", "content": [block], "usage": usage}}
        for block in blocks
    ]
    output = text(3000)
    lines.append(about | {"type": "user", "message": {"content": output}, "toolUseResult": {"stdout": output}})
    return "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)


def fill(path, rng, exchanges):
    """Returns how many responses it wrote."""
    count = size = 0
    with path.open("w") as file:
        while size < BYTES:
            size += file.write(rng.choice(exchanges).replace("@", rng.randbytes(12).hex()))
            count += 1
    return count


def rows():
    rng = random.Random(1)
    exchanges = [exchange(rng) for _ in range(500)]
    with machine() as world:
        world.program("claude", "exec cat")
        world.start(*(f"a{number}" for number in range(AGENTS)), args=["--cli", "claude"])
        agents = world.agents().values()
        world.paw("stop")  # or the dashboard would do the reading
        (folder := world.home / ".claude/projects/p").mkdir(parents=True)
        responses = sum(fill(folder / f"{agent['cli_session_id']}.jsonl", rng, exchanges) for agent in agents)
        used = []

        def first():
            with subprocess.Popen([*PAW, "tokens"], cwd=world.repo, env=world.env, stdout=subprocess.DEVNULL) as child:
                used.append(os.wait4(child.pid, 0)[2])

        seconds = timed(first)
        assert world.json("tokens")["total"]["total"] == 10 * responses
        work = f"tokens, {AGENTS} transcripts of 50 MB"
        yield limit(f"{work}, at first", seconds, 5, "s")
        yield limit(f"{work}, at first, CPU", used[0].ru_utime + used[0].ru_stime, 5, "s")
        yield limit(
            f"{work}, memory", used[0].ru_maxrss / (2**20 if os.uname().sysname == "Darwin" else 2**10), 100, "MB"
        )
        yield limit(f"{work}, afterwards", median(command(world, [*PAW, "tokens"]), 7), 0.2, "s")
