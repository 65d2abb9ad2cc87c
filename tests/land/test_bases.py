"""With several bases and stacks, work reaches its own base alone, and only once it has been declared or named."""

import os
import random
from contextlib import suppress

import pytest

from paw.branches import history
from paw.errors import PawError, UsageError
from paw.land import landings
from paw.session import removal
from tests.land.crew import Crew

pytestmark = pytest.mark.slow
SEEDS = range(*map(int, os.environ.get("GIT_PAW_SEEDS", "0:2").split(":")))
TRUNKS = ("main", "release")
KINDS = ["add", "stack", "stack", "commit", "done", "done", "done", "sync", "land", "land", "name", "undo", "remove"]


class Play:
    """Each commit adds a new file, so the files of a trunk tell whose work has reached it."""

    def __init__(self, world, project, seed):
        self.world, self.project = world, project
        self.crew = Crew(world, project)
        self.random = random.Random(seed)
        self.squash = seed % 2 == 1
        self.count = 0
        self.stack_of = {}  # by branch: its trunk, the branches between, and itself
        self.written = {}  # by branch
        self.declared = set()
        self.removed = set()
        world.git("branch", "release")

    def step(self):
        agents = self.project.agents.all()
        kind = self.random.choice(KINDS) if agents else "add"
        agent = self.random.choice(agents) if agents else None
        self.count += 1
        print(self.count, kind, agent and agent.branch)
        getattr(self, kind)(agent)
        self.check()

    def check(self):
        for trunk in TRUNKS:
            assert self.crew.files(trunk) <= self.declared & self.files_for(trunk)

    def files_for(self, trunk, without=frozenset()):
        stacks = [stack for stack in self.stack_of.values() if stack[0] == trunk and without.isdisjoint(stack)]
        return {name for stack in stacks for name in self.written[stack[-1]]}

    def add(self, _, below=None):
        below = below or [self.random.choice(["main", *TRUNKS])]
        branch = f"b{self.count}"
        self.crew.add(branch, start=below[-1], base=below[-1], uid=branch, done_tip=None)
        self.stack_of[branch] = [*below, branch]
        self.written[branch] = {f"{branch}.txt"}
        print("  on", below[-1])

    def stack(self, agent):
        self.add(None, self.stack_of[agent.branch])

    def commit(self, agent):
        self.written[agent.branch].add(f"c{self.count}.txt")
        self.world.commit({f"c{self.count}.txt": "work\n"}, cwd=agent.path)
        self.project.agents.update_work(agent.id, landed=False)

    def done(self, agent):
        self.declared |= self.written[agent.branch]
        self.crew.finish(agent)

    def sync(self, agent):
        base = history.base_to_merge(self.project, agent, self.crew.tip(agent.branch))
        self.world.git("merge", "--no-edit", base, cwd=agent.path)

    def land(self, _, *named):
        with suppress(UsageError):  # the bases differ
            landing = self.crew.land(*named, squash=self.squash, no_gates=True)
            print(" ", landing.landed, "onto", landing.target, landing.skipped)
            assert not landing.rejected

    def name(self, agent):
        self.declared |= self.written[agent.branch]
        self.land(None, agent)

    def undo(self, _):
        with suppress(PawError):  # there is no landing, or its target has moved
            print(" ", landings.undo(self.project))

    def remove(self, agent):
        removal.remove(self.project, [agent], force=False)
        self.removed.add(agent.branch)


@pytest.mark.parametrize("seed", SEEDS)
def test_work_reaches_only_its_own_trunk_and_only_when_declared(world, project, seed):
    play = Play(world, project, seed)
    for _ in range(25):
        play.step()
    for agent in reversed(project.agents.all()):
        play.name(project.fresh(agent))
    play.check()
    for trunk in TRUNKS:
        assert play.files_for(trunk, without=play.removed) <= play.crew.files(trunk)
