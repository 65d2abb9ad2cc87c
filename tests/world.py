"""A throwaway machine for one test: its own HOME, XDG folders, tmux server and repository."""

import json
import os
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

ROOT = Path(__file__).resolve().parent.parent
# GIT_PAW_UNDER_TEST names a built file to test in place of the checkout.
PAW = [built] if (built := os.environ.get("GIT_PAW_UNDER_TEST")) else [sys.executable, "-P", "-m", "paw"]


def wait_for(condition, timeout=30.0, explain=None):
    """Return the first true value of condition(); fail with explain() at the deadline."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out: {explain() if explain else condition}"
        time.sleep(0.03)
    return value


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class World:
    def __init__(self, base, name="shop"):
        self.base = Path(base).resolve()
        self.home, self.bin, self.records = (self.base / part for part in ("home", "bin", "records"))
        for folder in (self.home, self.bin, self.records):
            folder.mkdir(parents=True)
        self.sockets = tempfile.mkdtemp(prefix="paw", dir="/tmp")  # socket paths must be short
        # Their folders keep the order of PATH, so that each program is the one that the caller would get.
        holders = {Path(path).parent for path in map(shutil.which, ("git", "tmux", "curl")) if path}
        ordered = (folder for folder in map(Path, os.get_exec_path()) if folder in holders)
        tools = dict.fromkeys([self.bin, *ordered, "/usr/bin", "/bin"])
        self.env = {
            "HOME": str(self.home),
            "XDG_CONFIG_HOME": str(self.home / ".config"),
            "XDG_DATA_HOME": str(self.home / ".local/share"),
            "XDG_CACHE_HOME": str(self.home / ".cache"),
            "TMUX_TMPDIR": self.sockets,
            "PATH": os.pathsep.join(map(str, tools)),
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
            "SHELL": "/bin/sh",
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_PAW_DEFAULT_PORT": str(free_port()),
            "DUMMY_RECORDS": str(self.records),
        }
        self.env |= {name: value for name, value in os.environ.items() if name.startswith("COVERAGE_")}
        (self.home / ".gitconfig").write_text(
            "[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n"
        )
        self.program("git-paw", f'exec {shlex.join(PAW)} "$@"')
        self.program("dummy", f'exec {shlex.join([sys.executable, "-IS", str(ROOT / "tests/dummy.py")])} "$@"')
        self.configure("")
        self.repo = self.make_repo(name)

    def program(self, name, script):
        """Put a shell script on PATH."""
        path = self.bin / name
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        return path

    @property
    def config_file(self):
        return self.home / ".config/git-paw/config.toml"

    def configure(self, toml, broker=True):
        """Write the global config. `dummy` takes its prompt as an argument; `typed` must be typed to."""
        self.config_file.parent.mkdir(parents=True, exist_ok=True)
        self.config_file.write_text(
            f'default_cli = "dummy"\n{toml}\n'
            '[clis.dummy]\ncommand = "dummy"\nprompt_args = "-- {{PROMPT}}"\n'
            '[clis.typed]\ncommand = "dummy"\nsubmit_delay_ms = 200\n'
            + ("" if broker else "[broker]\nenabled = false\n")
        )

    def make_repo(self, name):
        repo = self.base / name
        repo.mkdir(parents=True)
        self.git("init", "-q", cwd=repo)
        self.commit({"README.md": "one\ntwo\nthree\n"}, cwd=repo)
        return repo

    def run(self, *argv, cwd=None, env=None, code=0, input=""):
        """Run a program; `code` is the exit status it must have, or None for any."""
        done = subprocess.run(
            [str(word) for word in argv],
            cwd=cwd or self.repo,
            env=self.env | (env or {}),
            input=input,
            capture_output=True,
            text=True,
            timeout=150,
        )
        assert code in (None, done.returncode), f"{argv} gave {done.returncode}:\n{done.stdout}{done.stderr}"
        return done

    def git(self, *args, **options):
        return self.run("git", *args, **options).stdout.strip()

    def tmux(self, *args, **options):
        return self.run("tmux", "-u", *args, **options).stdout.rstrip("\n")

    def terminal(self, command, width=80, height=24, **options):
        """Run a shell command in a second tmux server, which plays the terminal. Returns a reader of its screen."""
        sized = ["new-session", "-d", "cat", ";", "resize-window", "-x", width, "-y", height]  # 3.2 ignores new -x -y
        self.tmux("-L", "terminal", *sized, **options)
        self.tmux("-L", "terminal", "respawn-pane", "-k", "-c", self.repo, f"env -u TMUX {command}")
        return lambda: self.tmux("-L", "terminal", "capture-pane", "-p")

    def paw(self, *args, **options):
        done = self.run(*PAW, *args, **options)
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def json(self, *args, **options):
        return json.loads(self.paw(*args, "--json", **options).stdout)

    def write(self, files, cwd=None):
        for name, text in files.items():
            path = Path(cwd or self.repo, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)

    def commit(self, files, cwd=None, message="Change files"):
        self.write(files, cwd)
        self.git("add", "--", *files, cwd=cwd)
        self.git("commit", "-qm", message, cwd=cwd)
        return self.git("rev-parse", "HEAD", cwd=cwd)

    def start(self, *branches, args=(), **options):
        """Start agents and return their worktrees."""
        self.paw("start", "--branches", ",".join(branches), *args, **options)
        agents = self.agents()
        return [Path(agents[branch]["worktree_path"]) for branch in branches]

    def agents(self):
        return {entry["branch"]: entry for entry in self.json("status").get("worktrees", [])}

    def wait_state(self, branch, state, timeout=30):
        wait_for(lambda: self.agents()[branch]["state"] == state, timeout, lambda: self.describe(branch))

    def screen(self, branch):
        return self.tmux("capture-pane", "-p", "-J", "-t", self.agents()[branch]["pane_id"])

    def describe(self, branch):
        entry = self.agents()[branch]
        return f"{entry}\n{self.screen(branch) if entry['pane_id'] else ''}"

    def events(self, worktree, kind):
        """What the dummy CLI in this worktree recorded: `launch` or `input` events."""
        path = self.records / f"{Path(worktree).name}.jsonl"
        lines = path.read_text().split("\n")[:-1] if path.exists() else []
        return [event for event in map(json.loads, lines) if event["kind"] == kind]

    def launches(self, worktree, count=1):
        wait_for(lambda: len(self.events(worktree, "launch")) >= count)
        return self.events(worktree, "launch")

    def inputs(self, worktree, count=1):
        wait_for(lambda: len(self.events(worktree, "input")) >= count)
        return [event["text"] for event in self.events(worktree, "input")]

    def wait_for_deletions(self):
        """Wait until nothing that was removed is still being sorted or deleted in the background."""
        patterns = [
            (self.home, ".local/share/git-paw/repos/*/.paw-trash-*"),
            (self.repo, ".git/git-paw/saved/*/*sort*"),
        ]
        wait_for(lambda: not any(path for folder, pattern in patterns for path in folder.glob(pattern)), 300)

    def close(self):
        """End this world's tmux server and every process that carries its private socket folder."""
        if "COVERAGE_FILE" in self.env:
            self._let_python_save_its_coverage()
        self.run("tmux", "kill-server", cwd="/", code=None)
        for process in psutil.process_iter():
            try:
                if process.pid != os.getpid() and process.environ().get("TMUX_TMPDIR") == self.sockets:
                    process.kill()
            except psutil.Error:
                continue
        shutil.rmtree(self.sockets, ignore_errors=True)

    def _let_python_save_its_coverage(self):
        ours = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                inside = process.pid != os.getpid() and process.environ().get("TMUX_TMPDIR") == self.sockets
                if inside and "paw" in process.cmdline():
                    process.terminate()
                    ours.append(process.pid)
        with suppress(AssertionError):
            wait_for(lambda: not any(map(alive, ours)), 3)
