"""What an agent is doing. Its CLI's hooks say so first, and its screen corrects what they leave out."""

import time

from paw.clis.hooks import Report
from paw.mail import board, deliveries
from paw.session import conversation
from paw.state.model import Activity, Agent, Failure
from paw.state.project import Project

Changes = dict[str, object]

# The state that follows each verb which the profiles give hook.sh, whatever the state before.
# The other verbs, `session` and `exit`, leave it as it is. observer.py has the table for screens.
_AFTER_HOOK: dict[str, Activity] = {
    "prompt": "working",
    "tool": "working",
    "dialog": "waiting",
    "stop": "idle",  # the turn is over
    "halt": "idle",  # the person or an error has ended it early
}


def hear(project: Project, agent_id: str, launch: str, verb: str, report: Report, at: float) -> Agent | None:
    """Record a hook, and return the agent as it then is. Return None if the hook's launch is over."""
    with project.db.transaction():
        agent = project.agents.get(agent_id)
        if not agent or agent.launch != launch:
            return None
        changes: Changes = {}
        if verb == "exit":
            changes["activity_at"] = at  # the pane's mark says the rest; this tells listeners to look
        elif not report.from_subagent:
            changes["hooked"] = True
            if report.conversation:
                changes |= conversation.noted(agent, report.conversation)
        if _moves(agent, verb, report, at):
            changes |= becoming(agent, _AFTER_HOOK[verb], report.request, at)
            changes["halted"] = verb == "halt"
            if report.failure:
                changes |= cut_off(report.failure)
        if verb == "prompt":
            deliveries.heard_prompt(project, agent, report.prompt)
        if verb == "prompt" and agent.activity != "starting" and deliveries.PREFIX.strip() not in report.prompt:
            changes["relays"] = 0  # the person has spoken to it in its pane
            board.close_questions(project, agent_id)
        return project.agents.update(agent_id, **changes)


def _moves(agent: Agent, verb: str, report: Report, at: float) -> bool:
    """Say whether a hook changes the agent's state."""
    if verb not in _AFTER_HOOK or at < agent.activity_at:
        return False
    if report.from_subagent:
        # A background sub-agent's tools run on while the agent itself is idle.
        return verb == "dialog" or agent.activity == "waiting"
    return True


def becoming(agent: Agent, activity: Activity, waiting_for: str | None = None, at: float = 0) -> Changes:
    """Return the changes that put an agent in this state."""
    changes: Changes = {"waiting_for": waiting_for if activity == "waiting" else None}
    if activity == "working":
        changes |= {"interrupted": None, "interruption_detail": ""}
    if activity == "working" and agent.activity == "working":
        return changes
    if activity == "idle" and agent.activity == "working":
        changes["turns"] = agent.turns + 1
    return changes | {"activity": activity, "activity_at": at or time.time()}


def cut_off(failure: Failure) -> Changes:
    """Return the changes that say why an agent's turn ended early."""
    return {"interrupted": failure.kind, "interruption_detail": failure.text}


def change(project: Project, seen: Agent, activity: Activity, waiting_for: str | None = None) -> None:
    """Put an agent in this state, unless a hook has spoken since it was `seen`."""
    with project.db.transaction():
        agent = _unchanged(project, seen)
        if not agent:
            return
        changes = becoming(agent, activity, waiting_for)
        # A dialog may be drawn well after its hook, whose account of it is the better one.
        if agent.hooked and agent.waiting_for and activity in ("working", "waiting"):
            changes["waiting_for"] = agent.waiting_for
        # A CLI that is loading looks busy, but has not gone on with its work.
        if agent.activity == "starting" and agent.interrupted:
            changes |= cut_off(Failure(agent.interrupted, agent.interruption_detail))
        project.agents.update(agent.id, **changes)


def interrupt(project: Project, seen: Agent, activity: Activity, failure: Failure) -> None:
    """Record that an agent is in this state because of a failure, unless a hook has spoken since it was `seen`."""
    with project.db.transaction():
        agent = _unchanged(project, seen)
        if agent:
            project.agents.update(agent.id, **becoming(agent, activity), **cut_off(failure))


def _unchanged(project: Project, seen: Agent) -> Agent | None:
    agent = project.agents.get(seen.id)
    return agent if agent and agent.activity_at == seen.activity_at else None
