"""What an agent is doing, as its CLI's hooks report it."""

import time

from paw.clis.hooks import Report
from paw.mail import board
from paw.mail.deliveries import PREFIX
from paw.session import conversation
from paw.state.model import Activity, Agent
from paw.state.project import Project

# The verbs that the profiles give hook.sh.
_MEANS: dict[str, Activity] = {
    "prompt": "working",
    "tool": "working",
    "dialog": "waiting",
    "stop": "idle",
    "halt": "idle",
}


def hear(project: Project, agent_id: str, launch: str, verb: str, report: Report, at: float) -> Agent | None:
    """Record a hook. None if it comes from a launch that is over."""
    with project.db.transaction():
        agent = project.agents.get(agent_id)
        if not agent or agent.launch != launch:
            return None
        changes: dict[str, object] = {}
        if verb == "exit":
            changes["activity_at"] = at  # the pane's mark says the rest; this tells listeners to look
        elif not report.from_subagent:
            changes = {"hooked": True} | (conversation.noted(agent, report.conversation) if report.conversation else {})
        # A background sub-agent's tools run on while the agent itself is idle.
        aside = report.from_subagent and verb != "dialog" and agent.activity != "waiting"
        if verb in _MEANS and not aside and at >= agent.activity_at:
            changes |= becoming(agent, _MEANS[verb], report.request, at) | {"halted": verb == "halt"}
        if verb == "prompt" and agent.activity != "starting" and PREFIX.strip() not in report.prompt:
            changes["relays"] = 0  # the person has spoken to it
            board.close_questions(project, agent_id)
        return project.agents.update(agent_id, **changes)


def becoming(agent: Agent, activity: Activity, waiting_for: str | None = None, at: float = 0) -> dict[str, object]:
    """The changes that put an agent in this state."""
    if activity == agent.activity == "working":
        return {"waiting_for": None}
    return {
        "activity": activity,
        "waiting_for": waiting_for if activity == "waiting" else None,
        "activity_at": at or time.time(),
        "turns": agent.turns + (activity == "idle" and agent.activity == "working"),
    }


def change(project: Project, seen: Agent, activity: Activity, waiting_for: str | None = None) -> None:
    """Put an agent in this state, unless a hook has spoken since it was `seen`."""
    with project.db.transaction():
        if (agent := project.agents.get(seen.id)) and agent.activity_at == seen.activity_at:
            changes = becoming(agent, activity, waiting_for)
            # A dialog may be drawn well after its hook, whose account of it is the better one.
            if agent.hooked and agent.waiting_for and activity in ("working", "waiting"):
                changes["waiting_for"] = agent.waiting_for
            project.agents.update(agent.id, **changes)
