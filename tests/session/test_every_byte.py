"""Seeded worktrees and destructive steps, judged by an oracle that knows nothing of the product.

GIT_PAW_SEEDS=0:1000 runs that range in place of the few that run by default. GIT_DEFAULT_REF_FORMAT and
GIT_DEFAULT_HASH reach the repositories that are made here.
"""

import hashlib
import os
import random
import shutil
import stat
import time
from pathlib import Path

import pytest

from paw.agent import helper_files
from paw.branches import rebase
from paw.checkpoints import checkpoints, retention, saved
from paw.errors import PawError
from paw.session import removal, undo
from paw.state.model import Agent, Session
from paw.state.project import Project
from paw.worktree import snapshot, worktrees

CHOSEN = range(*map(int, os.environ.get("GIT_PAW_SEEDS", "0:4").split(":")))
# These once failed on modes, hidden edits, a detached HEAD's history, line ends and a sparse checkout's flags.
SEEDS = [*CHOSEN, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (47, 85, 167, 232, 237, 752))]
FORMATS = {name: os.environ[name] for name in ("GIT_DEFAULT_REF_FORMAT", "GIT_DEFAULT_HASH") if name in os.environ}
TRACKED = ["a.txt", "run.sh", "notes.nb", "src/b.txt", "src/c.nb", "src/deep/d.up", "docs/e.txt", "docs/id.c"]
OTHERS = ["new.txt", "src/new\n é.nb", "data/rows.csv", "data/more/x.bin", "src/debug.log", ".env", "build/o", "-f"]
CONTENTS = ["{}\n", "{}\r\nsecond\r\n", "{}\nOUT results\n", "{}\r\nmixed\n", "$Id$ {}\n", "\0{}", ""]
ATTRIBUTES = ["*.nb filter=strip", "*.up filter=upper", "*.c ident", "* text=auto", "*.sh eol=crlf"]


def observe(world, tree):
    """Every path with its mode and a hash of its bytes, and all that git says of the worktree."""
    found = {}
    for folder, subfolders, names in os.walk(tree):
        subfolders[:] = [name for name in subfolders if name not in ("node_modules", ".git-paw")]
        for path in (Path(folder, name) for name in (*subfolders, *names)):
            mode = path.lstat().st_mode
            if path == tree / ".git":
                continue
            if stat.S_ISLNK(mode):
                found[str(path)] = os.readlink(path)
            elif stat.S_ISREG(mode):
                found[str(path)] = (oct(mode), hashlib.sha256(path.read_bytes()).hexdigest())
            else:
                found[f"{path}/"] = oct(mode)
    quiet = ("git", "--no-optional-locks", "-c", "color.ui=false")
    questions = [("status", "--untracked-files=all"), ("ls-files", "-v", "--stage"), ("rev-parse", "HEAD", "task")]
    for question in questions:
        answer = world.run(*quiet, *question, cwd=tree, code=None)
        for number, line in enumerate((answer.stdout + answer.stderr).splitlines()):
            found[f"{question[0]} {number}"] = line.removesuffix("/")
    return found


def without_folders(observed):
    return {name: value for name, value in observed.items() if not name.endswith("/")}


class Story:
    def __init__(self, world, seed):
        self.world = world
        self.random = random.Random(seed)
        self.tree = world.base / "shop-task"
        self.serial = 0
        self.history = []
        self.set_up_repository()
        self.project = Project.find()
        worktrees.create(self.project, self.tree, "task")
        self.agent = Agent(
            "agent-task", "task", str(self.tree), "dummy", "main", world.git("rev-parse", "task"), "stopped"
        )
        self.enlist()

    def set_up_repository(self):
        world = self.world
        world.git("config", "--global", "maintenance.auto", "false")  # its lock file comes and goes in the background
        shutil.rmtree(world.repo / ".git")
        world.git("init", "-q", env=FORMATS)
        settings = {
            "core.autocrlf": self.random.choice(["false", "false", "true", "input"]),
            "filter.strip.clean": "sed /^OUT/d",
            "filter.upper.clean": "tr A-Z a-z",
            "filter.upper.smudge": "tr a-z A-Z",
            "core.splitIndex": self.random.choice(["false", "false", "true"]),
        }
        for key, value in settings.items():
            world.git("config", key, value)
        attributes = "\n".join(self.random.sample(ATTRIBUTES, self.random.randrange(len(ATTRIBUTES) + 1)))
        ignored = "data/\n*.log\n.env\nbuild\nnode_modules/\n"
        world.write({name: f"{name}\n" for name in TRACKED} | {".gitattributes": attributes, ".gitignore": ignored})
        world.write({".env": "SHARED=1\n", "data/rows.csv": "shared\n"})
        (world.repo / "link").symlink_to("a.txt")
        if self.random.random() < 0.3:
            library = world.base / "library"
            world.git("init", "-q", library, env=FORMATS)
            world.commit({"code": "1\n"}, library)
            world.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", library, "lib")
        world.git("add", "-A")
        world.git("commit", "-qm", "Begin")
        world.git("branch", "task")
        world.commit({"a.txt": "from main\n", "src/c.nb": "from main\n", "added/by.main": "1\n"})

    def enlist(self):
        self.project.open_session(Session("paw-shop", "stopped", time.time(), "secret", broker=False))
        self.project.agents.put(self.agent.id, self.agent)
        helper_files.hide(self.project)

    def sh(self, script):
        self.history.append(script)
        self.world.run("sh", "-c", script, cwd=self.tree, env={"GIT_EDITOR": "true", **FORMATS}, code=None)

    def write(self, name):
        self.serial += 1
        path = self.tree / name
        text = self.random.choice(CONTENTS).format(self.serial)
        self.history.append((name, text))
        if path.is_symlink():
            path.unlink()
        if not path.is_dir() and all(parent.is_dir() or not os.path.lexists(parent) for parent in path.parents):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode())

    def make_a_mess(self, count):
        commit = "git add -A; git commit -qm work"
        clash = f"echo mine$$ > a.txt; {commit}"
        submodule = "git -c protocol.file.allow=always submodule update -q --init"
        scripts = [
            *[commit] * 4,
            "git add -A",
            "git add -N .",
            "git add -f data; git commit -qm forced; git rm -rq --cached data; git commit -qm unforced",
            "chmod 600 a.txt; chmod 700 src; chmod +x run.sh",
            "rm -rf docs/e.txt",
            "rm -rf src/deep; echo file > src/deep",
            "rm -rf run.sh; mkdir run.sh; echo x > run.sh/inner.log",
            "rm -rf docs; ln -s src docs",
            "rm -rf link; ln -s /nowhere link; ln -s ../shop/data build",
            "mkdir -p empty/er data/void",
            "cp ../shop/.env .; mkdir -p data; cp ../shop/data/rows.csv data",
            "mkdir -p node_modules/dep; echo 1 > node_modules/dep/index.js",
            "git init -q nested; cd nested; echo $$ > f; git add f; git commit -qm nested; echo more > g",
            "git init -q data/vendor/org/lib; echo $$ > data/vendor/org/lib/patch",
            submodule,
            f"{submodule}; test -e lib/.git && cd lib && echo $$ > code && git commit -qam own && echo wip > wip",
            "git sparse-checkout set --cone src",
            "git update-index --assume-unchanged a.txt; echo hidden$$ > a.txt",
            "git update-index --skip-worktree src/b.txt; rm -f src/b.txt",
            f"{clash}; git merge main",
            f"{clash}; echo stashed > run.sh; git rebase --autostash main",
            f"{clash}; git cherry-pick main",
            f"git switch -q --detach; {clash}",
            f"git switch -q --detach; {clash}; git switch -q task",
            "git switch -q --orphan pages; echo page > index.html; git add index.html",
            "git switch -q task",
        ]
        for _ in range(count):
            if self.random.random() < 0.45:
                self.write(self.random.choice(TRACKED + OTHERS))
            else:
                self.sh(self.random.choice(scripts))

    def collect_garbage(self):
        """With all else expired that may be, only what the product keeps on purpose is left."""
        self.world.git("reflog", "expire", "--single-worktree", "--expire=now", "--all")
        self.world.git("gc", "-q", "--prune=now")

    def remove_and_undo(self):
        before = observe(self.world, self.tree)
        if self.random.random() < 0.5:
            removal.purge(self.project)
        else:
            removal.remove(self.project, [self.agent], force=True)
        assert not self.tree.exists()
        self.collect_garbage()
        undo.undo(self.project, "task")
        assert observe(self.world, self.tree) == before
        assert "error" not in self.world.run("git", "fsck", "--no-dangling", cwd=self.tree, code=None).stderr
        self.enlist()

    def go_back_and_forth(self):
        """Undo to an earlier checkpoint, and then take that back."""
        try:
            turn = saved.save_copies(self.project, self.agent, checkpoints.TURN, snapshot.of(self.project, self.agent))
        except PawError:  # on a branch with no commit
            return
        self.make_a_mess(4)
        before = observe(self.world, self.tree)
        earlier = [one.id for one in checkpoints.listed(self.project)]
        replaced = undo.undo(self.project, "task", self.random.choice([turn.id, *earlier])).before
        retention.expire(self.project, time.time() + 365 * 86400 * self.random.randrange(2))
        self.collect_garbage()
        if replaced.id not in [one.id for one in checkpoints.listed(self.project)]:  # it had nothing of its own
            return
        undo.undo(self.project, "task", replaced.id)
        assert without_folders(observe(self.world, self.tree)) == without_folders(before)

    def catch_up_and_undo(self):
        self.sh("git add -A; git commit -qm work")
        self.serial += 1
        arriving = self.random.choice(["notes.nb", "docs/e.txt", "data/rows.csv", "src/debug.log", "build"])
        self.world.run("sh", "-c", f"echo {self.serial} >> {arriving}; git add -f {arriving}; git commit -qm on")
        before = observe(self.world, self.tree)
        known = checkpoints.listed(self.project)
        try:
            refused = self.random.choice([rebase.onto_base, lambda *given: not rebase.sync(*given)])(
                self.project, self.agent
            )
        except PawError:
            refused = True
        if not refused and (newest := checkpoints.listed(self.project)[:1]) != known[:1]:
            undo.undo(self.project, "task", newest[0].id)
        assert without_folders(observe(self.world, self.tree)) == without_folders(before)


@pytest.mark.parametrize("seed", SEEDS)
def test_undo_gives_back_the_same_bytes_and_the_same_git_state(world, project, seed):
    story = Story(world, seed)
    try:
        for _ in range(3):
            story.make_a_mess(story.random.randrange(6))
            step = story.random.choice([story.remove_and_undo] * 2 + [story.go_back_and_forth, story.catch_up_and_undo])
            story.history.append(step.__name__)
            step()
    finally:
        print(*story.history, sep="\n")
