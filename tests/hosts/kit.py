"""Further machines for a test: each is a world of its own, reached through a command prefix that can be cut."""

import functools
import os
import shlex
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from tests.world import PAW, World, wait_for


@functools.cache
def checkout_key():
    code = "from paw.link import build_copy; print(build_copy.key())"
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.strip()


class Box(World):
    """A host of `hub`. Its own repository goes unused."""

    def __init__(self, hub, name="box"):
        super().__init__(hub.base / "hosts" / name, "unused")
        self.hub = hub
        self.name = name
        self.config_file.unlink()
        (self.home / ".gitconfig").unlink()
        self._down = self.base / "down"
        variables = shlex.join(f"{key}={value}" for key, value in self.env.items())
        self.prefix = hub.program(
            f"reach-{name}",
            f'[ ! -e {self._down} ] || {{ echo "no route to {name}" >&2; exit 255; }}\n'
            f'cd {self.home} && exec env -i {variables} "$@"',
        )
        if "GIT_PAW_UNDER_TEST" not in os.environ:  # a checkout would have to download its libraries
            launch = self.home / ".cache/git-paw" / checkout_key() / "launch"
            launch.parent.mkdir(parents=True)
            launch.write_text(f'shift; exec {shlex.join(PAW)} "$@"\n')

    def make_repo(self, name):
        return self.home

    def table(self, more=""):
        """Return its part of the hub's config."""
        return f'[hosts.{self.name}]\ncommand = ["{self.prefix}"]\n{more}\n'

    def processes(self, command):
        """List this machine's git-paw processes that run a hidden command, such as `__host`."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if command in process.cmdline() and process.environ().get("TMUX_TMPDIR") == self.sockets:
                    found.append(process)
        return found

    def cut(self):
        """Drop the connection, and refuse new ones."""
        self._down.touch()
        for process in self.processes("__host"):
            process.send_signal(signal.SIGKILL)
        wait_for(lambda: all(one["state"] in ("unreachable", "queued") for one in self.own_agents().values()))

    def mend(self):
        """Take connections again, and have the hub dial at once."""
        self._down.unlink()
        self.hub.paw("undo", "--list")

    def reboot(self):
        """End all that runs here, as a power cut would."""
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("TMUX_TMPDIR") == self.sockets:
                    process.kill()

    def own_agents(self):
        return {branch: one for branch, one in self.hub.agents().items() if one["host"] == self.name}

    def add(self, branch, *args, **options):
        """Put an agent here, and return its worktree."""
        [agent] = self.hub.json("add", branch, "--host", self.name, *args, **options)["agents"]
        return Path(agent["worktree_path"])

    def helper(self, worktree, *args, **options):
        """Run broker.sh as the agent of a worktree here does."""
        env = self.launches(worktree)[-1]["env"]
        return self.run(worktree / ".git-paw/scripts/broker.sh", *args, cwd=worktree, env=env, **options)
