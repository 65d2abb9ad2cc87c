"""Sets agents going again after an API error, a usage limit or a reboot has cut them off."""

from collections.abc import Sequence

from paw.ai_clis import registry
from paw.delivery import tell
from paw.delivery.tell import Told
from paw.errors import PawError
from paw.session import plan, starting
from paw.state.model import SUPERVISOR, Agent
from paw.state.project import Project
from paw.status import interruptions, overview

_TAG = "continue"


def interrupted(project: Project) -> list[Agent]:
    """List the agents that were cut off."""
    return [view.agent for view in overview.current(project).views if interruptions.of(view)]


def go_on(project: Project, agents: Sequence[Agent], worker: str | None = None) -> list[Told]:
    """Launch the CLIs of these agents where they do not run, and tell each to continue. `worker` is who asks."""
    here = overview.current(project)
    texts = {}
    for agent in agents:
        failure = interruptions.of(here.of(agent))
        if not failure:
            raise PawError(f"{agent.label} was not cut off; give it a prompt with `git paw tell {agent.argument} TEXT`")
        texts[agent.id] = _prompt(project, agent, interruptions.CAUSES[failure.kind], here.of(agent).running)

    if not here.home and not worker:
        starting.start(project, [], plan.Options())  # the others lost their panes too
        here = overview.current(project)
    ended = [agent for agent in agents if not here.of(agent).running]
    if ended:
        starting.restart(project, ended)

    sender = worker or SUPERVISOR
    return tell.tell_each(project, [(agent, texts[agent.id]) for agent in agents], sender, tag=_TAG)


def _prompt(project: Project, agent: Agent, cause: str, running: bool) -> str:
    """Write what the agent is told. A CLI that was launched anew and cannot resume has forgotten its task."""
    text = f"Your last turn was cut off by {cause}. Check what is already done, and continue from there."
    task = project.tasks.get(agent.id)
    relaunched = not running or agent.activity.interrupted == "reboot"
    resumes = registry.profile(project.config, agent.cli).resume_args or registry.speaks_acp(project.config, agent)
    if task and task.prompt and relaunched and not resumes:
        return f"{text} Your task:\n\n{task.prompt}"
    return text
