"""Gives `verify`, `pr` and `compare`, which judge one branch after another, the use of all the slots."""

from collections.abc import Sequence
from contextlib import suppress

from paw.branches.fresh_clone import FreshClone
from paw.errors import PawError
from paw.gates import gates
from paw.gates.memory import Check
from paw.land import merge, trials
from paw.land.merge import Step
from paw.land.screening import Rules, Screen
from paw.state.model import Agent
from paw.status import gate_results


def test(clone: FreshClone, runner: gates.Runner, agents: Sequence[Agent]) -> None:
    """Run the gates on each agent's tip, merged with its base. The runner then answers from memory."""
    if not runner.gates or runner.width < 2 or len(agents) < 2:
        return
    checks = []
    for agent in agents:
        with suppress(PawError):  # it is met again, and reported, when the branch is judged
            check = _question(clone, runner, agent)
            if check:
                checks.append(check)
    for place, failure in runner.answer(checks).items():
        if failure:
            runner.memory.hold(checks[place], failure)


def _question(clone: FreshClone, runner: gates.Runner, agent: Agent) -> Check | None:
    """Return the check of an agent's tip, unless that would not reach the gates or has failed them before."""
    project = clone.project
    tip = project.git.tip(agent.branch)
    head = project.git.commit_of(project.base_ref(agent))
    if not tip or not head or gate_results.failed(project, {agent.id: tip}):
        return None
    work = merge.work_of(project, agent, tip, head)
    if not work.commits:
        return None
    screen = Screen(clone, runner, agent.base, head, Rules(no_verify=True, ahead=True))
    step = screen.screened([], work, [])
    return trials.question(screen, [step]) if isinstance(step, Step) else None
