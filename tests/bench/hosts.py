"""Agents on hosts behind real sshd, 50 ms there and back: `add`, a conflict warning, and 100 agents on four hosts."""

import os
import shutil
import statistics
import time
from contextlib import closing
from pathlib import Path
from unittest import mock

import psutil

from paw.link import records
from paw.mail import board
from paw.radar import conflicts
from paw.state.project import Project
from paw.system import files
from tests.bench import kit
from tests.ssh.kit import Client
from tests.world import PAW, wait_for

HOSTS = ("a", "b", "c", "d")
AGENTS_EACH = 25
SAMPLES = 7
SETTLE_SECONDS = 45  # the checkpoints that edits earn are not idleness
IDLE_SECONDS = 30


def rows():
    with kit.machine() as world, closing(Client(world)) as ssh, mock.patch.dict(os.environ, world.env, clear=True):
        servers = [_prepared(world, ssh, name) for name in HOSTS]
        [near] = world.start("near")
        project = Project.find(world.repo)
        yield _add(world, servers[0])
        yield _warning(world, project, near, "")

        for name in HOSTS:
            first = SAMPLES if name == HOSTS[0] else 0
            world.write({"TODO.md": "".join(f"- {name}{n}\n" for n in range(first, AGENTS_EACH))}, world.base)
            world.paw("add", "--from", world.base / "TODO.md", "--host", name)
        remote = [one for one in world.agents().values() if one["host"]]
        assert len(remote) == len(HOSTS) * AGENTS_EACH
        for number, agent in enumerate(remote):
            world.write({_name(number + 20): f"{number}\n"}, agent["worktree_path"])
        wait_for(lambda: sum(bool(row.modified_files) for row in board.roster(project).all()) >= len(remote), 120)
        time.sleep(SETTLE_SECONDS)

        yield from _idle(project, ssh)
        yield kit.against_python("list, 100 agents on 4 hosts", world, kit.command(world, [*PAW, "list"]), 8)
        yield _warning(world, project, near, ", 100 agents")
        yield _unbounded("radar on demand, 100 agents", f"{kit.timed(lambda: world.paw('radar')):.1f} s")
        yield kit.limit("TCP connections to a host", max(server.connections() for server in servers), 1, "each")


def _prepared(world, ssh, name):
    server = ssh.server(name)
    shutil.copy(world.bin / "dummy", server.bin)
    world.paw("host", "add", name)
    return server


def _add(world, server):
    def add(branch):
        kit.command(world, [*PAW, "add", branch, "--host", server.name, "-p", "Work"])()
        wait_for(lambda: any(server.records.glob(f"*{branch}.prompt")))

    seconds = [kit.timed(lambda number=number: add(f"far{number}")) for number in range(SAMPLES)]
    return kit.limit("add on a prepared host, 50 ms round trip", statistics.median(seconds), 1.5, "s")


def _warning(world, project, near, label):
    """Time from an edit on a host until the hub has issued its warning."""
    far = Path(world.agents()["far0"]["worktree_path"])
    names = [_name(number) for number in range(SAMPLES)]
    world.write(dict.fromkeys(names, "near\n"), near)
    delays = []
    with project.db.listen() as bell:
        for name in names:
            time.sleep(2)
            original = (far / name).read_text()
            started = time.perf_counter()
            world.write({name: "far\n"}, far)
            assert bell.until(lambda: conflicts.notices(project).all(), 30)
            delays.append(time.perf_counter() - started)
            time.sleep(0.5)
            world.write({name: original}, far)
            assert bell.until(lambda: not conflicts.notices(project).all(), 30)
    return kit.limit(f"Remote edit to warning, 50 ms round trip{label}", statistics.median(delays), 1.5, "s")


def _idle(project, ssh):
    links = [project.holder(records.lock_name(name)) for name in HOSTS]
    sessions = [child.pid for link in links for child in psutil.Process(link).children() if child.name() == "ssh"]
    parts = {
        "broker": [files.lock_holder(project.folder / "broker.lock")],
        "links": links,
        "ssh": [*sessions, *(master.pid for master in ssh.masters())],
    }
    before = {name: kit.cpu_seconds(pids) for name, pids in parts.items()}
    time.sleep(IDLE_SECONDS)
    used = {name: (kit.cpu_seconds(pids) - before[name]) / IDLE_SECONDS * 100 for name, pids in parts.items()}
    yield kit.limit("Idle hub, 100 agents on 4 hosts", sum(used.values()), 2, "% of a core")
    for name, pids in parts.items():
        memory = sum(psutil.Process(pid).memory_info().rss for pid in pids) / 1e6
        yield _unbounded(f"  of that, {name}", f"{used[name]:.2f} %, {memory:.0f} MB")


def _unbounded(work, measured):
    return kit.Row(work, measured, "", "none", True)


def _name(number):
    return f"src/p{number // 400}/m{number // 20}/f{number}.py"
