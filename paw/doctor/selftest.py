"""Runs a whole session's life, with `cat` for a CLI, on a temporary machine, to show that git-paw works here."""

from pathlib import Path

from paw.doctor import temp_machine
from paw.errors import PawError
from paw.panes import live
from paw.progress import Progress, quietly
from paw.state.project import Project
from paw.system import files
from paw.system.run import which

_CONFIG = 'default_cli = "dummy"\n[clis.dummy]\ncommand = "cat"\n'
# Each command, and the agents that must be running after it.
_STEPS = [
    (["start", "--branches", "selftest/one"], ["selftest/one"]),
    (["add", "selftest/two"], ["selftest/one", "selftest/two"]),
    (["remove", "selftest/two"], ["selftest/one"]),
    (["stop"], []),
]


def run(root: Path | None, progress: Progress = quietly) -> bool:
    """Run the test, and return False if it was skipped for want of tmux. It works in `root`'s .git-paw/tmp."""
    if not which("tmux"):
        return False
    step = "set up"
    try:
        parent = files.inside(root, ".git-paw/tmp") if root else None
        with temp_machine.built("selftest", _CONFIG, {"README.md": "A test.\n"}, parent) as machine:
            for command, agents in _STEPS:
                step = command[0]
                machine.paw(*command)
                _expect(machine, agents)
                progress(f"  {step}: ok")
    except (PawError, OSError) as error:
        raise PawError(f"selftest failed at step '{step}': {error}") from error
    return True


def _expect(machine: temp_machine.TempMachine, agents: list[str]) -> None:
    """Wait until exactly these agents run, each with its worktree, and the broker with them."""
    project = machine.project
    machine.expect(f"the running agents to be {', '.join(agents) or 'none'}", lambda: _running(project) == agents)
    if not agents:
        machine.expect("the broker to end", lambda: not live.broker_pid(project))
        return
    machine.expect("the broker to start", lambda: live.broker_pid(project))
    if len(project.git.worktrees()) != len(agents) + 1:
        raise PawError("the worktrees do not match the agents")


def _running(project: Project) -> list[str]:
    return [view.agent.branch for view in live.look(project).views if view.running]
