"""Agents with real worktrees and no panes, and a watcher that the test turns by hand."""

import time

from paw.mail import log, protocol
from paw.radar.watcher import Watcher
from paw.state.model import Agent, agent_id
from tests.world import wait_for

LINES = [f"line {number}\n" for number in range(1, 41)]


def text(**edits):
    """Forty lines; `text(l3="x")` has another third one."""
    return "".join(f"{edits[f'l{n}']}\n" if f"l{n}" in edits else line for n, line in enumerate(LINES, 1))


def enlist(world, project, *branches, **fields):
    paths = [world.base / agent_id(branch) for branch in branches]
    for branch, path in zip(branches, paths, strict=True):
        world.git("worktree", "add", "-q", "-b", branch, path, "main")
        agent = Agent(agent_id(branch), branch, str(path), "dummy", "main", project.git.tip("main"), "ready")
        project.agents.put(agent.id, agent._replace(created_at=time.time(), **fields))
    return paths


def said(project, kind, start=""):
    """The fields of each logged message of this type, or of those whose text starts so."""
    found = [entry.envelope for entry in log.since(project.db, 0, [f"agent.{kind}"])]
    return [protocol.fields(one) for one in found if protocol.summary(one).startswith(start)]


class Rig:
    def __init__(self, project):
        self.project, self.watcher = project, Watcher(project)

    def until(self, condition):
        return wait_for(lambda: (self.watcher.step(True), condition())[1], 15)

    def settle(self):
        """Until the watcher has taken in all that has happened so far."""
        started = time.monotonic()
        self.until(lambda: self.watcher._read_at > started)
        for one in self.watcher._watched.values():
            one.look_at = 0
        self.watcher._refs_stale = True
        self.until(lambda: all(one.looked_at > started and one.look_at for one in self.watcher._watched.values()))

    def restart(self):
        self.watcher.close()
        self.watcher = Watcher(self.project)
        self.settle()
