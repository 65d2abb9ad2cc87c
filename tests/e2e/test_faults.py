"""Seeded sequences of commands, edits and commits, with kills and a full disk thrown in.

GIT_PAW_SEEDS=0:1000 runs that range of seeds in place of the few that run by default.
"""

import os
import random
import sqlite3
import subprocess
from contextlib import closing, contextmanager, suppress

import psutil
import pytest

from tests.world import PAW, World, wait_for

SEEDS = range(*map(int, os.environ.get("GIT_PAW_SEEDS", "0:3").split(":")))
STEPS = 10
GATE = 'test -z "$(git ls-files "bad-*")" && git rev-parse "HEAD^{tree}" >>"$HOME/passed"'


class Run:
    def __init__(self, world, seed, can_fill):
        self.world, self.random, self.can_fill = world, random.Random(seed), can_fill
        self.serial, self.work, self.history, self.agents = 0, set(), [], []
        self.reported, self.told = set(), {}  # what was acknowledged: by the broker, and by `tell` for each agent
        world.configure(f"[supervisor]\ntest_command = '{GATE}'")
        # It keeps its record on the ordinary disk, so that a full one cannot hide what it was told.
        world.program("dummy", 'exec >>"$DUMMY_RECORDS/${PWD##*/}"; echo "$*"; printf "> " >&2; exec cat')
        world.write({"passed": world.git("rev-parse", "HEAD^{tree}") + "\n"}, world.home)

    def name(self, kind):
        self.serial += 1
        return f"{kind}-{self.serial}"

    def trees(self):
        """The worktrees in which an agent has started."""
        started = [self.world.base / record.name for record in sorted(self.world.records.iterdir())]
        present = {entry["worktree_path"] for entry in self.agents if entry["pane_id"]}
        return [tree for tree in started if str(tree) in present and tree.exists()]

    def paw(self, *args):
        """Run a command: usually to its end, but it may be killed, or find the disk full. True if it succeeded."""
        fault = self.random.choices(["none", "kill", "full"], [5, 4, self.can_fill])[0]
        patience = self.random.uniform(0.05, 0.45) if fault == "kill" else 120
        with self.disk(full=fault == "full"):
            options = {"cwd": self.world.repo, "env": self.world.env, "text": True, "stdin": subprocess.DEVNULL}
            command = subprocess.Popen([*PAW, *args], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, **options)
            with suppress(subprocess.TimeoutExpired):
                command.wait(patience)
            command.kill()
            errors = command.communicate()[1]
        self.history.append((fault, args, command.returncode, errors))
        assert "Traceback" not in errors and "unexpected" not in errors
        assert fault == "kill" or command.returncode >= 0, "it hung"
        return not command.returncode

    @contextmanager
    def disk(self, full):
        filler = self.world.base / "filler"
        if full:
            free = os.statvfs(self.world.base)
            with open(filler, "wb") as file, suppress(OSError):
                os.posix_fallocate(file.fileno(), 0, (free.f_bavail - self.random.randrange(12)) * free.f_bsize)
        try:
            yield
        finally:
            filler.unlink(missing_ok=True)

    def step(self):
        trees = self.trees()
        tree = self.random.choice(trees) if trees else None
        branch = tree and tree.name.removeprefix("shop-")
        anytime = ["start", "add", "add", "pause", "stop", "purge", "kill tmux"]
        usual = ["edit", "commit", "report", "tell", "tell", "land", "land", "remove", "restart", "kill broker"]
        rare = ["fork", "undo", "undo --land"]
        action = self.random.choice(anytime + usual * 2 + rare if tree else ["start", "add"])
        self.history.append(action)
        if tree and action in ("edit", "commit", "land", "remove", "purge", "undo"):
            self.change(tree, commit=action in ("commit", "land") or self.random.random() < 0.3)
        match action:
            case "start" | "add" | "fork":
                new, lead = self.name("agent"), {"start": ["--branches"], "add": [], "fork": [branch]}[action]
                self.paw(action, *lead, new, "-p", f"for:{new}:0")
            case "tell":
                if self.paw("tell", branch, word := f"for:{branch}:{self.name('word')}"):
                    self.told[word] = tree
            case "report":
                text = self.name("report")
                done = self.world.run(".git-paw/scripts/broker.sh", "status", text, cwd=tree, code=None)
                self.reported |= {text} if not done.returncode and not done.stderr else set()
            case "land":
                self.paw(action, branch, *self.random.choice([[], [], ["--squash"], ["--remove"]]))
                self.told = {word: at for word, at in self.told.items() if at != tree}
            case "restart" | "undo":
                self.paw(action, branch)
            case "remove" | "purge":
                self.paw(action, *([branch] if action == "remove" else []), "--force")
                self.reported, self.told = set(), {}  # both go with the session, and either may finish a purge
            case "pause" | "stop" | "undo --land":
                self.paw(*action.split())
            case "kill tmux" | "kill broker":
                self.kill("tmux" if action == "kill tmux" else "__broker")

    def change(self, tree, commit):
        name = self.name("bad" if self.random.random() < 0.25 else "work")
        (self.world.commit if commit else self.world.write)({name: name}, tree)
        self.work.add(name)

    def processes(self):
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                found += [process] * (process.environ().get("TMUX_TMPDIR") == self.world.sockets)
        return found

    def kill(self, word):
        for process in self.processes():
            with suppress(psutil.Error):
                if word in (argv := process.cmdline())[:1] + argv[-1:]:
                    process.kill()

    def stored(self, query):
        with closing(sqlite3.connect(next(self.world.home.glob("**/state.db")), timeout=30)) as db:
            return "".join(row[0] for row in db.execute(query))

    def unheard(self):
        queued = self.stored("SELECT value FROM records WHERE space = 'deliveries'")
        heard = {word for record in self.world.records.iterdir() for word in record.read_text().split()}
        return [word for word in self.told if word not in heard and f'{word}"' not in queued]

    def check(self):
        world = self.world
        self.agents = list(world.agents().values())
        kept = {path.name for path in world.base.glob("shop-*/*")}
        kept |= set(world.git("log", "--single-worktree", "--all", "-m", "--format=", "--name-only").split())
        assert self.work <= kept, "work was lost"
        for record in world.records.iterdir():
            heard = [word for word in record.read_text().split() if word.startswith("for:")]
            assert all(word.startswith(f"for:{record.name.removeprefix('shop-')}:") for word in heard)
            assert len(heard) == len(set(heard)), "a prompt arrived twice"
        assert world.git("rev-parse", "main^{tree}") in (world.home / "passed").read_text(), "main is ungated"
        if self.reported and self.agents:
            logged = self.stored("SELECT envelope FROM messages")
            assert all(logged.count(f'"{text}"') == 1 for text in self.reported), "a message was lost"
        if self.told:
            wait_for(lambda: not self.unheard(), 10, lambda: f"these prompts were lost: {self.unheard()}")
        owned = {entry["worktree_path"] for entry in self.agents}
        assert set(map(str, world.base.glob("shop-*"))) <= owned, "a worktree belongs to no agent"

    def finish(self):
        world = self.world
        world.paw("purge", "--force")
        self.told = {}
        self.check()
        assert len(world.git("worktree", "list").splitlines()) == 1 and not list(world.base.glob("shop-*"))
        wait_for(lambda: not self.processes(), explain=lambda: [one.cmdline() for one in self.processes()])


@pytest.fixture
def disk(tmp_path):
    """A small file system that can be filled, where we may mount one; otherwise an ordinary folder."""
    (folder := tmp_path / "disk").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=128m", "none", folder]
    mounted = not subprocess.run(mount, capture_output=True).returncode
    yield folder, mounted
    if mounted:
        subprocess.run(["umount", "-l", folder], check=True)


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_nothing_is_lost_misdelivered_ungated_or_orphaned(tmp_path, disk, seed):
    world = World(disk[0])
    (records := tmp_path / "records").mkdir()
    world.records, world.env["DUMMY_RECORDS"] = records, str(records)
    run = Run(world, seed, can_fill=disk[1])
    try:
        for _ in range(STEPS):
            run.step()
            run.check()
        run.finish()
    finally:
        print(*run.history, sep="\n")
        world.close()
