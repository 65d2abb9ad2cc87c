"""A whole session's life, with `cat` for a CLI, in a rig that is gone afterwards."""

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
    """False if it was skipped for want of tmux. `root` is the checkout that lends its .git-paw/tmp."""
    if not which("tmux"):
        return False
    step = "set up"
    try:
        parent = files.inside(root, ".git-paw/tmp") if root else None
        with temp_machine.built("selftest", _CONFIG, {"README.md": "A test.\n"}, parent) as made:
            for command, agents in _STEPS:
                step = command[0]
                made.paw(*command)
                _expect(made, agents)
                progress(f"  {step}: ok")
    except (PawError, OSError) as error:
        raise PawError(f"selftest failed at step '{step}': {error}") from error
    return True


def _expect(made: temp_machine.Rig, agents: list[str]) -> None:
    project = made.project
    made.expect(f"the running agents to be {', '.join(agents) or 'none'}", lambda: _running(project) == agents)
    made.expect(
        "the broker to start" if agents else "the broker to end",
        lambda: bool(live.broker_pid(project)) == bool(agents),
    )
    if agents and len(project.git.worktrees()) != len(agents) + 1:
        raise PawError("the worktrees do not match the agents")


def _running(project: Project) -> list[str]:
    return [view.agent.branch for view in live.look(project).views if view.running]
