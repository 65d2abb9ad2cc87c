"""What the benchmarks share. Each figure stands beside a baseline taken in the same run."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple

import psutil

from tests.world import World


class Row(NamedTuple):
    work: str
    measured: str
    baseline: str
    target: str
    met: bool


def ratio(work, seconds, baseline, name, most):
    measured = f"{seconds * 1000:.0f} ms = {seconds / baseline:.2f}x"
    return Row(work, measured, f"{name} {baseline * 1000:.0f} ms", f"{most}x", seconds / baseline <= most)


def limit(work, value, most, unit):
    return Row(work, f"{value:.3g} {unit}", "", f"{most} {unit}", value <= most)


def timed(action):
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def median(action, runs=15):
    return statistics.median(timed(action) for _ in range(runs))


def command(world, argv, cwd=None, env=None, input=b""):
    """A function that runs the program and checks that it succeeded. It has no timeout, which would poll."""
    options = {"cwd": cwd or world.repo, "env": world.env | (env or {}), "stdout": subprocess.DEVNULL}
    return lambda: subprocess.run(argv, input=input, check=True, **options)


def against_python(work, world, action, most, runs=25):
    """Taken in turn with `python -I -S -c pass`, so that both meet the same load."""
    empty = command(world, [os.path.realpath(sys.executable), "-I", "-S", "-c", "pass"])
    pairs = [(timed(action), timed(empty)) for _ in range(runs)]
    ours, python = map(statistics.median, zip(*pairs, strict=True))
    return ratio(work, ours, python, "Python", most)


def cpu_seconds(pids):
    """Of these processes and the children that they have waited for."""
    return sum(sum(psutil.Process(pid).cpu_times()[:4]) for pid in pids)


@cache
def _template(files):
    """A packed repository to clone, 20 files to a folder."""
    folder = tempfile.TemporaryDirectory(prefix="paw-bench-")
    world = World(folder.name)
    stream = ["commit refs/heads/main\ncommitter Test <test@example.invalid> now\ndata 9\nAdd files\nfrom main^0\n"]
    for number in range(files):
        text = "".join(f"value_{number}_{line} = {line}\n" for line in range(40))
        stream.append(f"M 644 inline src/p{number // 400}/m{number // 20}/f{number}.py\ndata {len(text)}\n{text}")
    world.git("fast-import", "--quiet", "--date-format=now", "--depth=0", input="".join(stream))
    world.close()
    return folder, world.repo


@contextmanager
def machine(files=200):
    """A World whose repository has this many files. Its `dummy` CLI costs next to nothing: it writes
    its last argument to `$DUMMY_RECORDS/<worktree>.prompt`, shows a prompt and reads on."""
    with tempfile.TemporaryDirectory(prefix="paw-bench-", ignore_cleanup_errors=True) as folder:
        world = World(folder, "unused")
        world.git("clone", "-q", str(_template(files)[1]), str(world.base / "shop"))
        shutil.rmtree(world.repo)
        world.repo = world.base / "shop"
        record = 'for last; do :; done; printf %s "$last" >"$DUMMY_RECORDS/${PWD##*/}.prompt"'
        world.program("dummy", f"{record}; printf '> '; exec cat >/dev/null")
        try:
            world.paw("status")  # a built file unpacks itself on its first run
            yield world
        finally:
            world.close()
