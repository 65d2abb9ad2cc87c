"""A session of stopped agents, without tmux, for the tests of verifying and landing."""

import json
import time

from paw.land.land import Options, land
from paw.mail import log
from paw.state.model import Agent, Session, Task, Work, agent_id

NO_BAD = "! ls bad* 2>/dev/null"


class Crew:
    def __init__(self, world, project):
        self.world, self.project = world, project
        project.open_session(Session("paw-shop", "stopped", time.time(), "secret", broker=False))
        self.gate(NO_BAD)

    def gate(self, command, more="", **settings):
        """The test command also notes the tree of each run."""
        noting = 'git rev-parse "HEAD^{tree}" >>"$DUMMY_RECORDS/runs"; '
        settings |= {"test_command": noting + command} if command else {}
        lines = [f"{key} = {json.dumps(value)}" for key, value in settings.items()]
        self.world.configure("\n".join(["[supervisor]", *lines, more]))
        self.project.reload()

    @property
    def runs(self):
        path = self.world.records / "runs"
        return path.read_text().split() if path.exists() else []

    def add(self, branch, files=None, start="main", after=(), **fields):
        """An agent that has committed these files, by default one of its own, and said that it is done."""
        path, first = self.world.base / agent_id(branch), self.world.git("rev-parse", start)
        self.world.git("worktree", "add", "--no-track", "-qb", branch, path, start)
        if files != {}:
            self.world.commit(files or {f"{branch}.txt": "work\n"}, cwd=path, message=f"Work of {branch}")
        if files != {}:
            fields.setdefault("done_tip", self.tip(branch))
        work = Work(done_tip=fields.pop("done_tip", None))
        agent = Agent(agent_id(branch), branch, str(path), "dummy", "main", first, "stopped", work=work)
        agent = agent._replace(**fields)
        self.project.agents.put(agent.id, agent)
        self.project.tasks.put(agent.id, Task(branch, after=after))
        return agent

    def finish(self, agent):
        """Declare the agent's present tip done."""
        self.project.agents.update_work(agent.id, done_tip=self.tip(agent.branch))

    def land(self, *agents, **options):
        return land(self.project, agents or None, Options(**options))

    def tip(self, revision="main"):
        return self.world.git("rev-parse", revision)

    def files(self, revision="main"):
        return set(self.world.git("ls-tree", "-r", "--name-only", revision).split("\n")) - {"README.md"}

    def said(self, kind):
        return [entry.envelope for entry in log.since(self.project.db, 0, [f"agent.{kind}"])]

    def feedback(self):
        return {one["agent_id"]: "\n".join(one["payload"]["errors"]) for one in self.said("feedback")}
