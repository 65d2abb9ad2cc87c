"""The demo's story, told by running the real commands on a real session. A step that does not happen fails it."""

import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol

import tomli_w

from paw.demo.scripted_agents import BUSY, DISCOUNT, PROJECT, SHIPPING, TASKS
from paw.doctor import temp_machine
from paw.errors import PawError
from paw.land import merge
from paw.mail import board, log, protocol
from paw.panes.live import DASHBOARD
from paw.state.model import agent_id
from paw.state.project import Project
from paw.status import gate_results
from paw.system.run import own_command, run

EVERY_DAY = [
    ('git paw add -p "Add a login page"', "an agent for each task"),
    ("git paw list", "see who needs you"),
    ("git paw land", "test, then merge"),
    ("git paw purge", "tidy up; no work is lost"),
]


class Audience(Protocol):
    """Where the story is shown: in tmux, or as plain text."""

    def scene(self, text: str) -> None:
        """Begin the next part of the story."""

    def command(self, line: str) -> None: ...

    def output(self, text: str) -> None: ...

    def watch(self, part: str) -> None:
        """Bring this agent, or the dashboard, into view."""

    def linger(self, seconds: float) -> None:
        """Leave time to read. Raise if the person has left."""


@contextmanager
def stage(pace: float) -> Iterator[temp_machine.TempMachine]:
    """Make a temporary machine with the shop's repository, whose only CLI is the scripted agent."""
    program, *arguments = own_command()
    cli = {
        "command": program,
        "prompt_args": [*arguments, "__demo-agent", str(pace), "--", "{{PROMPT}}"],
        "submit_delay_ms": 50,
        "prompt_profile": {"mid_response_markers": [BUSY]},
    }
    config = {
        "default_cli": "scripted",
        "clis": {"scripted": cli},
        "supervisor": {"test_command": "sh test.sh"},
        "land": {"ahead": True},
    }
    with temp_machine.built("shop", tomli_w.dumps(config), PROJECT) as machine:
        machine.project.git.require(merge.OLDEST_GIT, "the demo")
        yield machine


class Story:
    def __init__(self, machine: temp_machine.TempMachine, audience: Audience) -> None:
        self.machine = machine
        self.project = machine.project
        self.audience = audience

    def tell(self) -> None:
        self._work()
        self._collide()
        self._step_aside()
        self._fail()
        self._break_together()
        self._land()

    def _work(self) -> None:
        self.audience.scene("1/6 Three scripted agents start, each in its own git worktree and tmux pane.")
        tasks = [f"--task {branch}={shlex.quote(task)}" for branch, task in TASKS.items()]
        self.audience.command("git paw start " + " \\\n                ".join(tasks))
        self.machine.paw("start", *shlex.split(" ".join(tasks)))
        self.audience.watch(agent_id(DISCOUNT))
        self._expect("the agents to make their edits, and be warned", lambda: all(map(self._idle, TASKS)))
        self.audience.linger(2)

    def _collide(self) -> None:
        self._expect("the collision to show", lambda: board.rivals(self.project))
        tips = set(self.project.git.refs("refs/heads").values())
        _require(len(tips) == 1, "an agent has committed already")
        self.audience.scene("2/6 Nobody has committed yet, and the radar already sees two of them collide.")
        self.audience.watch(DASHBOARD)
        _require("cart.sh" in self._paw("radar", code=1), "the radar did not name cart.sh")
        self.audience.linger(5)

    def _step_aside(self) -> None:
        self.audience.scene(f"3/6 Both have been warned. {SHIPPING} makes way, and everyone commits.")
        self.audience.watch(agent_id(SHIPPING))
        self._paw("tell", "--all", "Settle any conflict, then commit.")
        self._expect("the agents to commit", lambda: all(map(self._commits, TASKS)))
        self._expect("the collision to clear", lambda: not board.rivals(self.project))
        self.audience.linger(1)

    def _fail(self) -> None:
        self.audience.scene(f"4/6 Finished work is tested in the background. {DISCOUNT} fails, and hears at once.")
        self.audience.watch(agent_id(DISCOUNT))
        self._expect("a verdict", lambda: self._rejection() or self._has_passed(DISCOUNT))
        _require(bool(self._rejection()), f"{DISCOUNT} should have failed")
        self.audience.output(self._rejection())
        self._expect("the fix", lambda: self._commits(DISCOUNT) > 1 and self._done(DISCOUNT))
        self.audience.linger(1)

    def _break_together(self) -> None:
        self._expect("two to break together", lambda: board.standing_breaks(self.project) and self._idle(SHIPPING))
        self.audience.scene("5/6 Two branches merge cleanly and pass alone, yet break together. The radar knows.")
        self.audience.watch(agent_id(SHIPPING))
        _require("breaking together" in self._paw("radar", code=1), "the radar did not name them")
        self.audience.linger(5)
        self._paw("tell", SHIPPING, "Mend that, then finish.")
        self._expect("everyone to pass", lambda: all(map(self._done, TASKS)) and all(map(self._has_passed, TASKS)))
        self._expect("the warning to clear", lambda: not board.standing_breaks(self.project))
        self.audience.linger(1)

    def _land(self) -> None:
        self.audience.scene("6/6 All three were tested ahead, so landing is instant. main was never broken.")
        self.audience.watch(DASHBOARD)
        self._paw("land")
        _require(_landed(self.project) == set(TASKS), "not every branch landed")
        run(["/bin/sh", "test.sh"], cwd=self.project.root)
        self.audience.linger(4)

    def _paw(self, *args: str, code: int = 0) -> str:
        """Show a command, run it, and show and return what it prints."""
        self.audience.command(f"git paw {shlex.join(args)}")
        said = self.machine.paw(*args, code=code).out
        # The log will be gone before anyone could open it.
        self.audience.output("\n".join(line for line in said.splitlines() if line and "Full log:" not in line))
        return said

    def _expect(self, what: str, condition: Callable[[], object]) -> None:
        """Wait for a condition, unless the person leaves first."""

        def met() -> object:
            self.audience.linger(0)
            return condition()

        self.machine.expect(what, met)

    def _commits(self, branch: str) -> int:
        return self.project.git.count(branch, "main")

    def _has_passed(self, branch: str) -> bool:
        tips = {agent_id(branch): str(self.project.git.tip(branch))}
        return "passed" in gate_results.current(self.project, tips).values()

    def _rejection(self) -> str:
        """Return what the first agent that failed the gates was told, if one has."""
        for entry in log.since(self.project.db, 0, ["agent.feedback"]):
            if "testing" in protocol.tags(entry.envelope):
                return str(entry.envelope["payload"]["errors"][0])
        return ""

    def _idle(self, branch: str) -> bool:
        return self.project.agent(branch).activity.state == "idle"

    def _done(self, branch: str) -> bool:
        if not self._idle(branch):
            return False
        return self.project.agent(branch).work.done_tip == self.project.git.tip(branch)


def _landed(project: Project) -> set[str]:
    return {branch for branch in TASKS if project.git.is_ancestor(branch, "main")}


def _require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise PawError(otherwise)
