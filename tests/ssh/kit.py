"""Hosts behind a real sshd, each in a network namespace of its own, 50 ms there and back from the hub.

ssh and sshd find a home by the passwd entry. So the hub's `ssh` is given its config with -F, and each sshd sees a
passwd of the test's, in which the test's user is `dev` and has the host's home.
"""

import os
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from tests.hosts.kit import Box, checkout_key
from tests.world import PAW, World, free_port, wait_for

PYTHON = os.path.realpath(sys.executable)
NETWORK = [PYTHON, "-I", "-S", str(Path(__file__).with_name("network.py"))]
ONE_WAY_SECONDS = 0.025
USER_ID = 1000
ONWARD_PORT = 2200  # on a jump host, leads to the host behind it


def make_key(path):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "test", "-f", path], check=True)
    return Path(f"{path}.pub").read_text()


class Client:
    """The hub's ssh: a key, known hosts, and a config by which no other name leads anywhere."""

    def __init__(self, hub):
        self.hub = hub
        self.folder = hub.base / "ssh"
        self.folder.mkdir()
        self.public_key = make_key(self.folder / "key")
        self.known_hosts = self.folder / "known_hosts"
        self.known_hosts.touch()
        self.servers = []
        self.config = self.folder / "config"
        self.config.write_text(
            f"Host *\nUser dev\nIdentityFile {self.folder}/key\nIdentitiesOnly yes\nProxyCommand false\n"
            f"UserKnownHostsFile {self.known_hosts}\nGlobalKnownHostsFile /dev/null\nUpdateHostKeys no\n"
        )
        hub.program("ssh", f'exec {shutil.which("ssh")} -F {self.config} "$@"')

    def configure(self, name, *lines):
        """Put a host's lines first, where they count over any others."""
        self.config.write_text("\n".join([f"Host {name}", *lines, self.config.read_text()]))

    def server(self, name="box", **options):
        """Start a host that this ssh knows, and can reach."""
        server = Server(self, name, **options)
        self.servers.append(server)
        self.configure(name, f"ProxyCommand {shlex.join([*NETWORK, 'connect', server.door])}", "ProxyUseFdpass yes")
        self.know(name, server.public_key)
        server.boot()
        return server

    def know(self, name, public_key):
        with self.known_hosts.open("a") as file:
            file.write(f"{name} {public_key}")

    def masters(self):
        """List the ssh processes that hold a shared connection. They have overwritten their environment."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if " ".join(process.cmdline()).startswith(f"ssh: {self.hub.sockets}/"):
                    found.append(process)
        return found

    def close(self):
        self.hub.close()  # first, or its links would dial again
        for server in self.servers:
            server.close()


class Server(Box):
    """A host with no git-paw on it. With `own_network` off it shares the test's namespace, and its loopback."""

    def __init__(self, client, name, shell="bash", folder=None, own_network=True, behind=None, env=None):
        World.__init__(self, client.hub.base / "hosts" / (folder or name), "unused")
        self.hub = client.hub
        self.name = name
        self.door = f"{self.sockets}/door"
        self.env |= env or {}
        self._own_network = own_network
        self._behind = behind
        self._port = free_port()
        self._machine = None
        shutil.rmtree(self.home)
        self.home.mkdir()
        (self.bin / "git-paw").unlink()
        (self.bin / "python3").symlink_to(PYTHON)

        self._etc = client.folder / name
        self._etc.mkdir()
        self.public_key = make_key(self._etc / "key")
        etc = {
            "passwd": f"dev:x:{USER_ID}:{USER_ID}::{self.home}:{shutil.which(shell)}\n",
            "group": f"dev:x:{USER_ID}:\n",
            "profile": "",
            "authorized_keys": client.public_key,
        }
        self.write(etc, self._etc)

    def boot(self):
        etc = self._etc
        given = {name: value for name, value in self.env.items() if name not in ("HOME", "SHELL", "TERM")}
        variables = " ".join(f'"{name}={value}"' for name, value in given.items() if not name.startswith("XDG_"))
        (etc / "sshd_config").write_text(
            f"ListenAddress 127.0.0.1:{self._port}\nHostKey {etc}/key\nAuthorizedKeysFile {etc}/authorized_keys\n"
            f"PidFile none\nStrictModes no\nUsePAM no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n"
            f"Banner {etc}/banner\nSetEnv {variables}\n"
        )
        (etc / "banner").write_text("Authorised use only\n")
        routes = [self.door, self._port]
        if self._behind:
            routes += [ONWARD_PORT, self._behind.door]
        relay = shlex.join(map(str, [*NETWORK, "serve", ONE_WAY_SECONDS, *routes]))
        sshd = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
        words = [shutil.which("bwrap"), "--bind", "/", "/", "--dev", "/dev", "--bind", "/dev/shm", "/dev/shm"]
        words += ["--unshare-user", "--uid", USER_ID, "--gid", USER_ID]
        # Its own process ids, so that ending its first process ends all that runs there.
        words += ["--unshare-pid", "--proc", "/proc", "--die-with-parent"]
        if self._own_network:
            words.append("--unshare-net")
        for name in ("passwd", "group", "profile"):
            words += ["--ro-bind", etc / name, f"/etc/{name}"]
        words += ["sh", "-c", f"{relay} & exec {sshd} -D -e -f {etc}/sshd_config"]
        Path(self.door).unlink(missing_ok=True)
        with (etc / "log").open("w") as log:
            self._machine = subprocess.Popen(list(map(str, words)), env=self.env, cwd="/", stdout=log, stderr=log)
        wait_for(lambda: "Server listening" in self.log() and os.path.exists(self.door), explain=self.log)

    def run_checkout(self):
        """Spare a hub that runs from the checkout the copy of itself."""
        self.write({f".cache/git-paw/{checkout_key()}/launch": f'shift; exec {shlex.join(PAW)} "$@"\n'})

    def tmux(self, *args, **options):
        return super().tmux("-S", f"{self.sockets}/tmux-{USER_ID}/default", *args, **options)

    def screens(self):
        panes = self.tmux("list-panes", "-aF", "#{pane_id}", code=None).split()
        return "\n".join(self.tmux("capture-pane", "-p", "-t", pane) for pane in panes)

    def log(self):
        return (self._etc / "log").read_text()

    def connections(self):
        """Count the logins since it booted."""
        return self.log().count("Accepted publickey")

    def table(self, more=""):
        return f'[hosts.{self.name}]\nssh = "{self.name}"\n{more}\n'

    def processes(self, word):
        found = []
        for process in psutil.Process(self._machine.pid).children(recursive=True):
            with suppress(psutil.Error):
                if word in process.cmdline():
                    found.append(process)
        return found

    def command_lines(self, word):
        lines = []
        for process in self.processes(word):
            with suppress(psutil.Error):
                lines.append(process.cmdline())
        return list(filter(None, lines))

    def cut(self):
        """Let nothing through in either direction, and tell neither end."""
        [relay] = self.processes("serve")
        relay.suspend()

    def mend(self):
        [relay] = self.processes("serve")
        relay.resume()

    def reboot(self):
        self._power_off()
        self.boot()

    def close(self):
        self._power_off()
        shutil.rmtree(self.sockets, ignore_errors=True)

    def _power_off(self):
        inside = psutil.Process(self._machine.pid).children()
        for process in inside:
            process.kill()
        self._machine.wait()

    def helper(self, worktree, *args, **options):
        """Run broker.sh as the agent of a worktree does. Its broker listens in the host's namespace."""
        line = shlex.join([".git-paw/scripts/broker.sh", *args])
        [branch] = [branch for branch, one in self.own_agents().items() if one["worktree_path"] == str(worktree)]
        return self.hub.paw("exec", branch, "--", "sh", "-c", line, **options)
