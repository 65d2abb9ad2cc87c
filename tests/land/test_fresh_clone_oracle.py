"""Seeded sequences of landings with leftovers, flakes and changed set-up, judged by a fresh clone.

GIT_PAW_SEEDS=0:100 runs that range of seeds in place of those that run by default.
"""

import os
import random
import shutil
import signal
import subprocess

import psutil
import pytest

from paw.land import landings
from paw.land.ahead import worker
from paw.land.verify import verify
from paw.state.project import Project
from tests.land.crew import Crew
from tests.world import PAW, wait_for

SEEDS = range(*map(int, os.environ.get("GIT_PAW_SEEDS", "0:1").split(":")))
SLOTS_SEEDS = range(*map(int, os.environ.get("GIT_PAW_SEEDS", "0:4").split(":")))
ROUNDS = 3
# Builds into an ignored folder without cleaning it, and is strict or lenient as the copied .env and a variable say.
CHECK = """\
. ./.env
[ ! -e litter ] || exit 1
mkdir -p out && cp src/* out/ && [ -e out/core ] || exit 2
! ls bad-* 2>/dev/null || exit 3
[ "$IN_FILE$IN_SHELL" = lenientlenient ] || ! ls sloppy-* 2>/dev/null
"""
# Fails on the run whose number is in the file `flake`, and leaves a process behind that spoils later runs.
GATE = """\
! rm "$HOME/move" 2>/dev/null || meddle
run=1; until mkdir "$HOME/runs/$run" 2>/dev/null; do run=$((run + 1)); done
[ $run != "$(cat "$HOME/flake")" ] && sh check; code=$?
(while touch litter; do sleep 0.05; done) >/dev/null 2>&1 &
exit $code"""


class Run:
    def __init__(self, world, project, monkeypatch, seed, land=""):
        self.world = world
        self.monkeypatch = monkeypatch
        self.random = random.Random(seed)
        self.crew = Crew(world, project)
        self.kinds = {}  # by branch
        world.commit({"check": CHECK, "src/core": "x\n", "src/extra": "x\n", ".gitignore": "out\n.env\n"})
        self.crew.gate(GATE, f'[worktree]\nenv.copy = [".env"]\n[land]\n{land}')
        (world.home / "runs").mkdir()
        self.set_up("lenient", "lenient")
        self.flake_at(0)

    def set_up(self, in_file, in_shell):
        self.in_shell = in_shell
        self.strict = "strict" in (in_file, in_shell)
        self.world.write({".env": f"IN_FILE={in_file}\n"})
        self.monkeypatch.setenv("IN_SHELL", in_shell)

    def flake_at(self, run):
        (self.world.home / "flake").write_text(str(self.runs() + run))

    def runs(self):
        return len(os.listdir(self.world.home / "runs"))

    def add(self):
        kind = self.random.choice(["good", "good", "good", "bad", "sloppy", "stale"])
        branch = f"{kind}-{len(self.kinds)}"
        self.kinds[branch] = kind
        agent = self.crew.add(branch, {branch: "x\n"}, created_branch=True)
        if kind == "stale":  # passes only on what an earlier run built
            self.world.git("rm", "-q", "src/core", cwd=agent.path)
            self.world.git("commit", "-qm", "Remove the core", cwd=agent.path)
        return agent

    def is_good(self, branch):
        return self.kinds[branch] == "good" or (self.kinds[branch] == "sloppy" and not self.strict)

    def passes_in_a_fresh_clone(self):
        clone = self.world.base / "clone"
        shutil.rmtree(clone, ignore_errors=True)
        self.world.git("clone", "-q", "--no-local", ".", clone)
        shutil.copy(self.world.repo / ".env", clone)
        return not self.world.run("sh", "check", cwd=clone, env={"IN_SHELL": self.in_shell}, code=None).returncode

    def meanwhile(self):
        """What happens between the agents' finishing and the landing."""

    def just_before_landing(self):
        """What is to happen during the landing."""

    def round(self):
        chance = self.random
        agents = [self.add() for _ in range(chance.randint(1, 3))]
        if chance.random() < 0.5:  # leaves passes to be remembered
            self.flake_at(chance.randint(0, 3))
            for verdict in verify(self.crew.project, agents):
                assert verdict.result != "gate" or not self.is_good(verdict.branch), verdict
        self.meanwhile()
        if chance.random() < 0.6:
            self.set_up(*chance.choices(["lenient", "lenient", "strict"], k=2))
        target_passed = self.passes_in_a_fresh_clone()

        self.flake_at(chance.randint(0, 4))
        self.just_before_landing()
        landing = self.crew.land(*agents, squash=chance.random() < 0.3)
        (self.world.home / "move").unlink(missing_ok=True)
        assert not any(self.is_good(one.branch) for one in landing.rejected), landing
        good = [agent.branch for agent in agents if self.is_good(agent.branch)]
        assert landing.landed == (good if target_passed else []), landing
        assert bool(landing.target_failure) != target_passed, landing
        if landing.landed:
            assert self.passes_in_a_fresh_clone(), landing
            if chance.random() < 0.2 and self.crew.tip() == landing.head:
                landings.undo(self.crew.project)


class RunAhead(Run):
    """Tests ahead in several slots, while that and `land` are killed and the target moves."""

    def __init__(self, world, project, monkeypatch, seed):
        super().__init__(world, project, monkeypatch, seed, f"ahead = true\nslots = {seed % 4 + 1}")
        project.update_session(status="active")
        world.program("meddle", f"cd {world.repo} && echo $$ >meddled && git add meddled && git commit -qm Meddle")
        self.background = []

    def add(self):
        agent = super().add()
        self.crew.finish(agent)
        return agent

    def begin(self, *words):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        before = self.runs()
        process = subprocess.Popen([*PAW, *words], cwd=self.world.repo, start_new_session=True, **quiet)
        self.background.append(process)
        until = before + self.random.randint(1, 4)
        wait_for(lambda: self.runs() >= until or process.poll() is not None, 120)
        return process

    def kill(self, process):
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    def kill_a_landing(self):
        before = self.crew.tip()
        self.kill(self.begin("land"))
        wait_for(lambda: not self.is_merging())  # git finishes its checkout
        if self.crew.tip() != before:
            assert self.passes_in_a_fresh_clone()
            landings.undo(self.crew.project)

    def is_merging(self):
        running = [process.info for process in psutil.process_iter(["cwd", "cmdline"])]
        return any(one["cwd"] == str(self.world.repo) and "--ff-only" in (one["cmdline"] or ()) for one in running)

    def just_before_landing(self):
        if self.random.random() < 0.5:
            for process in self.background:  # or its gate could commit while `land` has the index
                process.terminate()
                process.wait()
            (self.world.home / "move").touch()

    def meanwhile(self):
        chance = self.random
        for event in chance.sample(["finished", "killed", "land killed", "moved", "under way"], 3):
            self.flake_at(chance.randint(0, 3))
            if event == "finished":
                worker.catch_up(Project.find(self.world.repo))
            elif event == "killed":
                self.kill(self.begin("__ahead"))
            elif event == "land killed":
                self.kill_a_landing()
            else:
                self.begin("__ahead")
            if event == "moved":
                self.world.commit({"moved": f"{self.runs()} {chance.random()}"})

    def round(self):
        try:
            super().round()
        finally:
            for process in self.background:
                process.terminate()
                process.wait()
        for member, text in self.crew.feedback().items():
            assert not member.startswith("good"), text
        for agent in self.crew.project.agents.all():  # each round has a queue of its own
            self.crew.project.db.forget_agent(agent.id)


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_what_lands_passes_in_a_fresh_clone_and_no_good_branch_is_blamed(world, project, monkeypatch, seed):
    run = Run(world, project, monkeypatch, seed)
    for _ in range(ROUNDS):
        run.round()


@pytest.mark.slow
@pytest.mark.parametrize("seed", SLOTS_SEEDS)
def test_the_same_holds_in_a_fresh_clone_with_testing_ahead_in_one_to_four_slots(world, project, monkeypatch, seed):
    run = RunAhead(world, project, monkeypatch, seed)
    try:
        for _ in range(ROUNDS):
            run.round()
    finally:
        world.paw("purge", "--force")  # which ends what a killed run has left
