"""How long the person waits at `land` for 16 agents, in gate lengths (G), with a sleeping gate and a real test suite.

Each stands beside landing one branch at a time, and beside version 1.1.0, which is taken from the history.
"""

import json
import shlex
import sys
import time
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from tests.bench.kit import Row, command, limit, machine, median, ratio, timed
from tests.released import release
from tests.world import ROOT, wait_for

BRANCHES = [f"b{number}" for number in range(16)]
BAD = 9
SLEEP = 5
PATIENCE = 600


class Suite(NamedTuple):
    name: str
    command: str
    breaking: dict  # files that make it fail
    is_own: bool = False  # it runs on a copy of this repository


SUITES = [
    Suite("sleeping", f"sleep {SLEEP}; [ ! -e bad ]", {"bad": ""}),
    Suite(
        "pytest",
        f"{shlex.quote(sys.executable)} -m pytest -q tests/land/test_blame.py tests/test_imports.py",
        {"paw/land/probes.py": "def choose(passing, failing, width, suspects):\n    raise NotImplementedError\n"},
        is_own=True,
    ),
]


def wait_patiently(condition):
    """Ask twice a second, since asking takes the processor from what runs at low priority."""
    wait_for(lambda: time.sleep(0.5) or condition(), PATIENCE)


class Wave:
    """Sixteen agents, each with a commit. `paw` runs the version that is being timed."""

    def __init__(self, world, suite, paw, broker):
        self.world, self.suite, self.paw, self.broker = world, suite, paw, broker
        if suite.is_own:
            world.run("sh", "-c", 'git -C "$0" archive HEAD | tar -x && git add -A && git commit -qm Copy', ROOT)
        self.configure("")
        paw("start", "--branches", ",".join(BRANCHES))
        self.trees = self._trees()
        for branch, tree in zip(BRANCHES, self.trees, strict=True):
            world.commit({f"{branch}.txt": "work\n"}, cwd=tree)
        self.moves = 0

    def _trees(self):
        places = self.world.git("for-each-ref", "--format=%(refname:short) %(worktreepath)", "refs/heads")
        by_branch = dict(line.split(" ", 1) for line in places.split("\n"))
        return [by_branch[branch] for branch in BRANCHES]

    def configure(self, land):
        self.world.configure(f"[supervisor]\ntest_command = {json.dumps(self.suite.command)}\n{land}", self.broker)

    def spoil(self):
        self.world.commit(self.suite.breaking, cwd=self.trees[BAD])

    def land(self, *names, bad):
        """Land, check who did, and take it back. Return the seconds and the gate runs."""
        answers = []
        seconds = timed(lambda: answers.append(self.paw("land", "--json", *names, code=int(bad))))
        landing = json.loads(answers[0].stdout)
        assert len(landing["landed"]) == len(BRANCHES) - bad, landing
        self.paw("undo", "--land")
        self.moves += 1
        self.world.commit({"moved": f"{self.moves}\n"})  # so that no pass serves the next
        return seconds, landing["gate_runs"]

    def finish(self):
        for tree in self.trees:
            self.world.run(".git-paw/scripts/broker.sh", "done", cwd=tree)

    def await_verdicts(self):
        def are_in():
            return all(agent["gates"] in ("passed", "failed") for agent in self.world.json("list")["agents"])

        wait_patiently(are_in)


@contextmanager
def wave(suite, old=False, broker=False):
    with machine() as world:
        yield Wave(world, suite, release(world) if old else world.paw, broker)


def in_lengths(work, seconds, length, beside, most):
    met = seconds <= most * length
    return Row(work, f"{seconds:.1f} s = {seconds / length:.2f} G", beside, f"{most} G", met)


def rows():
    for suite in SUITES:
        yield from waits(suite)
    yield breaking_together()


def waits(suite):
    with wave(suite, old=True) as old:
        length = median(command(old.world, ["sh", "-c", suite.command]), runs=3)
        old.paw("verify", BRANCHES[0])  # makes the scratch worktree, which is kept
        old_good, _ = old.land(*BRANCHES, bad=False)
        old.spoil()
        old_bad, old_runs = old.land(*BRANCHES, bad=True)
        loop = f'for b; do git merge -q --no-ff --no-edit "$b"; ({suite.command}) || git reset -q --hard HEAD~; done'
        in_turn = timed(command(old.world, ["sh", "-c", loop, "sh", *BRANCHES]))
    name = f"{suite.name}, G = {length:.1f} s"

    with wave(suite) as new:
        new.configure("[land]\nslots = 4")
        new.land(*BRANCHES, bad=False)  # makes the scratch worktrees
        new.spoil()
        with_four, _ = new.land(*BRANCHES, bad=True)
        new.configure("")
        new.world.commit({"again": ""}, cwd=new.trees[BAD])  # or its verdict would lead the search to it
        with_one, runs = new.land(*BRANCHES, bad=True)
    beside = f"1.1.0 {old_bad / length:.1f} G"
    yield in_lengths(f"16 untested, one bad, 4 slots ({name})", with_four, length, beside, 3.3)
    measured = f"{runs} runs = {with_one / length:.1f} G"
    yield Row(f"The same with one slot ({name})", measured, f"1.1.0 {old_runs} runs", "8 runs", runs <= 8)
    yield ratio(f"The same, beside one at a time ({name})", with_one, in_turn, "loop", 1)

    for bad, old_seconds in ((False, old_good), (True, old_bad)):
        with wave(suite, broker=True) as new:
            if bad:
                new.spoil()
            new.finish()
            new.configure("[land]\nahead = true")
            new.await_verdicts()
            seconds, runs = new.land(bad=bad)
        assert runs == 0
        row = limit(f"Wait at land, tested ahead, {int(bad)} bad ({name})", seconds, 1, "s")
        yield row._replace(baseline=f"1.1.0 {old_seconds:.1f} s")


def breaking_together():
    with machine() as world:
        gate = f'sleep {SLEEP}; [ ! -e left ] || [ ! -e right ]; code=$?; touch "$DUMMY_RECORDS/ran"; exit $code'
        world.configure(f"[supervisor]\ntest_command = {json.dumps(gate)}\n[land]\nahead = true")
        left, right = world.start("left", "right")
        world.commit({"left": ""}, cwd=left)
        wait_for((world.records / "ran").exists, PATIENCE)
        world.commit({"right": ""}, cwd=right)
        seconds = timed(partial(wait_patiently, lambda: world.json("radar", code=None)["breaks_together"]))
    return in_lengths("Two that break only together are flagged", seconds, SLEEP, "1.1.0 at land", 3)
