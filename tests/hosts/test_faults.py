"""Seeded sequences of work with agents on a host, while links, processes, disks, machines and clocks fail.

GIT_PAW_SEEDS=0:500 runs that range of seeds in place of the few that run by default. A seed fixes what is done, and
the machine's timing where each fault strikes. Launches cost most, so seeds share a pair of machines, and a few of
them share their agents. Each ends with all mended and settled. To repeat a failure, start at a multiple of twenty.
"""

import os
import random
import re
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from tests.hosts.flaky_box import WIRE, FlakyBox, power_cut, processes_of, query, records, signal_all
from tests.world import PAW, World, wait_for

pytestmark = pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="needs Linux and cc")

SEEDS = range(*map(int, os.environ.get("GIT_PAW_SEEDS", "0:3").split(":")))
SEEDS_FOR_A_PAIR = 20
SEEDS_FOR_AN_AGENT = 4
STEPS = 8
GATE = 'test -z "$(git ls-files "bad-*")" && git rev-parse "HEAD^{tree}" >>"$HOME/passed"'
CLI = 'exec >>"$DUMMY_RECORDS/${PWD##*/}"; printf "> " >&2; exec cat'
FAULTS = {
    "cut": 3,
    "silence": 1,
    "kill connection": 3,
    "kill worker": 2,
    "kill link": 3,
    "kill hub's broker": 1,
    "kill host's broker": 1,
    "reboot host": 1.5,
    "reboot hub": 1,
    "skew": 3,
}
DURING_A_COMMAND = ["kill command", "kill command", "full disk", "full disk"]
WORK = {"tell": 5, "message": 4, "append": 4, "edit": 2, "commit": 2, "done": 2}
COMMANDS = {"add": 1, "land": 2, "remove": 1.5, "undo": 1.5, "restart": 0.5, "stop": 0.5}


class Pair:
    """A hub and its host. One local agent keeps the hub's session, and so its log, alive."""

    def __init__(self, folder):
        self.hub = World(folder)
        self.hub.env["GIT_PAW_SILENCE_SECONDS"] = "4"
        self.box = FlakyBox(self.hub)
        self.hub.configure(f"{self.box.table()}[supervisor]\ntest_command = '{GATE}'")
        self.hub.write({"passed": self.hub.git("rev-parse", "HEAD^{tree}") + "\n"}, self.hub.home)
        for machine in (self.hub, self.box):
            machine.program("dummy", CLI)
        self.branches = []  # all that seeds have tried to add, since the last of them removed all
        self.work = set()  # the names of the files written since then
        # Where we may mount them, each machine keeps git-paw's data on a small disk that can be filled.
        self.disks = []
        for folder in (self.hub.home / ".local", self.box.home / ".local"):
            folder.mkdir(exist_ok=True)
            mount = ["mount", "-t", "tmpfs", "-o", "size=48m", "none", folder]
            if not subprocess.run(mount, capture_output=True).returncode:
                self.disks.append(folder)

    def fill_a_disk(self, dice):
        for disk in dice.sample(self.disks, min(len(self.disks), 1)):
            free = os.statvfs(disk)
            with open(disk / "filler", "wb") as file, suppress(OSError):
                os.posix_fallocate(file.fileno(), 0, (free.f_bavail - dice.randrange(6)) * free.f_bsize)

    def free_the_disks(self):
        for disk in self.disks:
            (disk / "filler").unlink(missing_ok=True)

    def close(self):
        self.hub.close()
        self.box.close()
        for disk in self.disks:
            subprocess.run(["umount", "-l", disk], check=True)


class Run:
    def __init__(self, pair, seed):
        self.pair = pair
        self.hub = pair.hub
        self.box = pair.box
        self.seed = seed
        self.random = random.Random(seed)
        self.history = []
        self.serial = 0
        self.branches = pair.branches
        self.work = pair.work
        self.tried = []  # each kind of message, branch and word, in order
        self.accepted = set()  # the words whose senders were told that they had been sent or queued
        self.began = time.monotonic()

    def name(self, kind):
        self.serial += 1
        return f"{kind}-{self.seed}-{self.serial}"

    def note(self, *what):
        self.history.append(f"{time.monotonic() - self.began:5.1f} {what}")

    def agents(self, machine):
        return {one["branch"]: one for one in records(machine, "agents") if one["branch"] in self.branches}

    def strike(self, fault, dice):
        self.note(fault)
        match fault:
            case "cut" | "silence":
                self.box.go_down(silently=fault == "silence")
            case "kill connection":
                signal_all(self.hub, WIRE)
            case "kill worker":
                signal_all(self.box, "__host")
            case "kill link":
                signal_all(self.hub, "__link")
            case "kill hub's broker" | "kill host's broker":
                signal_all(self.hub if "hub" in fault else self.box, "__broker")
            case "reboot hub" | "reboot host":
                power_cut(self.hub if "hub" in fault else self.box)
            case "full disk":
                self.pair.fill_a_disk(dice)
            case "skew":
                self.box.skew(dice.choice([-30, -5, 0, 3, 26]))

    def paw(self, dice, *args):
        """Run a command, in the course of which a fault may strike. Say whether it succeeded."""
        fault = dice.choice([*FAULTS, *DURING_A_COMMAND]) if dice and dice.random() < 0.45 else None
        options = {"cwd": self.hub.repo, "env": self.hub.env, "text": True, "stdin": subprocess.DEVNULL}
        command = subprocess.Popen([*PAW, *args], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options)
        if fault:
            with suppress(subprocess.TimeoutExpired):
                command.wait(dice.uniform(0.05, 0.6) * max(1, os.getloadavg()[0] / os.cpu_count()))
            self.strike(fault, dice)
            if fault == "kill command":
                command.kill()
        said = command.communicate(timeout=150)[0]
        self.pair.free_the_disks()
        self.note(args, command.returncode, said)
        assert "Traceback" not in said and "unexpected" not in said
        assert not re.search(r"\b[A-Z]\w+Error: ", said), "a call failed in a way that nobody foresaw"
        return not command.returncode

    def helper(self, tree, *args):
        """Run broker.sh for an agent whose CLI is running. Say whether the call was accepted."""
        with suppress(FileNotFoundError):  # a removal may be going on
            done = self.box.run(".git-paw/scripts/broker.sh", *args, cwd=tree, code=None)
            self.note(args, done.returncode, done.stderr)
            return not done.returncode
        return False

    def is_running(self, tree):
        for process in processes_of(self.box, "cat"):
            with suppress(Exception):
                if process.cwd() == str(tree):
                    return True
        return False

    def change(self, tree, dice, commit):
        name = self.name("bad" if dice.random() < 0.1 else "work")
        self.note("commit" if commit else "edit", name)
        with suppress(FileNotFoundError):
            (tree / name).write_text(name)
            self.work.add(name)
            if commit:
                self.box.run("sh", "-c", f"git add -A && git commit -qm {name}", cwd=tree, code=None)

    def step(self):
        # What a step draws for itself depends on how things stand, and must not shift the later steps.
        dice = random.Random(self.random.random())
        [kind] = self.random.choices([FAULTS, WORK, COMMANDS], [3, 5, 2.5])
        [action] = self.random.choices(list(kind), list(kind.values()))
        if self.box.is_down and dice.random() < 0.3:
            self.note("mend")
            self.box.come_up()
        if action in FAULTS:
            self.strike(action, dice)
            if self.box.is_down and dice.random() < 0.5:
                self.check_unreachable()
        elif action == "add":
            self.add(dice)
        else:
            self.act(action, dice.choice(self.branches), dice)
        self.check_safe()

    def add(self, dice):
        self.branches.append(self.name("far"))
        self.paw(dice, "add", self.branches[-1], "--host", "box")

    def act(self, action, branch, dice):
        there = self.agents(self.box).get(branch)
        tree = Path(there["path"]) if there else None
        if branch not in self.agents(self.hub):
            if self.paw(dice, "undo", branch):
                self.paw(dice, "add", branch)
        elif action == "tell":
            word = self.name("word")
            self.tried.append((action, branch, word))
            if self.paw(dice, "tell", branch, word):
                self.accepted.add(word)
        elif action in ("restart", "stop"):
            self.paw(dice, action, *dice.choice([[branch], [branch] if action == "restart" else []]))
        elif not tree or not self.is_running(tree):
            self.paw(dice, *dice.choice([["start"], ["restart", branch], ["remove", branch, "--force"]]))
        else:
            self.work_in(tree, action, branch, dice)

    def work_in(self, tree, action, branch, dice):
        if action in ("message", "append"):
            call = ["msg", "send", "supervisor"] if action == "message" else ["store", "append", f"notes-{self.seed}"]
            if dice.random() < 0.15:
                self.strike("full disk", dice)
            for _ in range(dice.randint(1, 3)):
                word = self.name("word")
                self.tried.append((action, branch, word))
                if self.helper(tree, *call, word):
                    self.accepted.add(word)
            self.pair.free_the_disks()
            return
        self.change(tree, dice, commit=action in ("commit", "done", "land") or dice.random() < 0.3)
        if action in ("done", "land"):
            self.helper(tree, "done")
        if action == "land":
            self.paw(dice, "land", *dice.choice([[], [branch], [branch, "--squash"], [branch, "--remove"]]))
        if action == "remove":
            self.paw(dice, "remove", branch, "--force")
        if action == "undo":
            self.paw(dice, "undo", branch)

    def check_unreachable(self):
        """Once the hub has noticed, it says that it knows nothing of these agents, and removes none."""
        self.box.go_down(silently=True)  # a dial may have been under way
        staying = [branch for branch, one in self.agents(self.hub).items() if one["phase"] != "removing"]
        if not staying:
            return
        wait_for(lambda: not records(self.hub, "links")[0]["connected"] or not processes_of(self.hub, "__link"))
        assert not self.paw(None, "remove", staying[0], "--force"), "it was removed while out of reach"
        shown = self.hub.agents()
        assert [shown[branch]["state"] for branch in staying] == ["unreachable" for _ in staying]

    def check_safe(self):
        assert self.hub.git("rev-parse", "main^{tree}") in (self.hub.home / "passed").read_text(), "main is ungated"

    def committed(self, machine, repository):
        words = ["log", "--single-worktree", "--all", "-m", "--format=", "--name-only"]
        return set(machine.git(*words, cwd=repository).split())

    def arrived(self, kind, branch):
        """List the words of this seed that have reached the other end, in order."""
        if kind == "tell":
            text = " ".join(path.read_text() for path in sorted(self.box.records.glob(f"*{branch}")))
        elif kind == "message":
            text = " ".join(query(self.hub, "SELECT envelope FROM messages WHERE sender = ? ORDER BY seq", branch))
        else:
            text = self.hub.paw("store", "get", f"notes-{self.seed}", code=None).stdout
        found = re.findall(rf"word-{self.seed}-\d+", text)
        if kind == "append":  # all agents write to one document
            return [word for word in found if (kind, branch, word) in self.tried]
        return found

    def check_messages(self):
        dropped = " ".join(query(self.hub, "SELECT envelope FROM messages WHERE envelope LIKE '%paw.dropped%'"))
        for kind, branch in dict.fromkeys(one[:2] for one in self.tried):
            sent = [one[2] for one in self.tried if one[:2] == (kind, branch)]
            arrived = self.arrived(kind, branch)
            assert arrived == [word for word in sent if word in arrived], f"{kind}: repeated, stray or out of order"
            lost = [word for word in sent if word in self.accepted and word not in arrived]
            assert not [word for word in lost if f'{word}"' not in dropped], f"{kind}: lost without a word"

    def persist(self, *args):
        """Run a command that must succeed. On a busy machine the link may fall silent of itself."""
        assert any(self.paw(None, *args) for _ in range(3)), f"{args} does not succeed on a sound link"

    def unsettled(self):
        """Say what has yet to arrive or to catch up."""
        here = self.agents(self.hub)
        there = self.agents(self.box)
        if here.keys() != there.keys():
            return f"the hub has {list(here)}, and the host {list(there)}"
        mail = [one for one in records(self.hub, "deliveries") if "word-" in one["text"]]
        calls = [one for one in records(self.box, "outbox") if not one["reply"]]
        calls += [path for one in there.values() for path in Path(one["path"]).glob(".git-paw/spool/*.call")]
        return mail or calls or [branch for branch, one in there.items() if self.is_behind(branch, one["path"])]

    def is_behind(self, branch, tree):
        words = ["rev-parse", f"refs/heads/{branch}"]
        return self.hub.git(*words, code=None) != self.box.git(*words, cwd=tree, code=None)

    def is_in_order(self):
        """Say whether the hub is as `start` would leave it."""
        is_active = records(self.hub, "session")[0]["status"] == "active" and processes_of(self.hub, "__broker")
        is_linked = records(self.hub, "links")[0]["connected"] and processes_of(self.hub, "__link")
        return is_active and is_linked and all(one["phase"] == "ready" for one in self.agents(self.hub).values())

    def settle(self):
        """Mend everything, and look for all that was said and written."""
        self.note("settle")
        self.box.come_up()
        if not self.is_in_order():
            self.persist("start")
        for branch in self.agents(self.hub):
            there = self.agents(self.box).get(branch)
            if not there or not self.is_running(there["path"]):
                self.persist("restart", branch)
        wait_for(lambda: not self.unsettled(), 90, self.unsettled)
        self.check_messages()
        self.check_safe()
        self.check_work()

    def in_worktrees(self):
        trees = [Path(one["path"]) for one in self.agents(self.box).values()]
        return {path.name for tree in trees for path in tree.iterdir()} & self.work

    def check_work(self):
        kept = self.in_worktrees() | self.committed(self.hub, self.hub.repo)
        if not self.work <= kept:  # `undo` leaves what it replaces on the host
            [clone] = self.box.home.glob(".local/share/git-paw-hosted/*/shop")
            kept |= self.committed(self.box, clone) | {path.name for path in self.box.home.rglob("*")}
        assert self.work <= kept, "work was lost"

    def remove_all(self):
        present = self.in_worktrees()
        trees = [Path(one["path"]) for one in self.agents(self.box).values()]
        if trees:
            self.persist("remove", *self.agents(self.hub), "--force")
        assert not self.agents(self.hub) and not self.agents(self.box)
        assert not [tree for tree in trees if tree.exists()]
        assert present <= self.committed(self.hub, self.hub.repo), "work did not reach the hub"
        self.check_work()
        self.branches.clear()
        self.work.clear()


@pytest.fixture(scope="module")
def pairs():
    """Holds the pair that the last seed has left in good order, if any."""
    spare = []
    yield spare
    for pair in spare:
        pair.close()


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_nothing_is_lost_repeated_ungated_or_given_up(tmp_path, pairs, seed):
    pair = pairs.pop() if pairs else Pair(tmp_path)
    run = Run(pair, seed)
    try:
        if not records(pair.hub, "session"):
            pair.hub.start("near")
        if not run.agents(pair.hub):
            run.add(None)
        for _ in range(STEPS):
            run.step()
        run.settle()
        is_last = seed == SEEDS[-1] or (seed + 1) % SEEDS_FOR_A_PAIR == 0
        if is_last or (seed + 1) % SEEDS_FOR_AN_AGENT == 0:
            run.remove_all()
        if is_last:
            run.persist("purge", "--force")
            wait_for(lambda: not processes_of(pair.hub) and not processes_of(pair.box))
        else:
            pairs.append(pair)
    finally:
        print(pair.hub.base, *run.history, sep="\n")
        if pair not in pairs:
            pair.close()
