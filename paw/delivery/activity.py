"""What an agent is doing. Its CLI's hooks say so first, and its screen corrects what they leave out."""

import time

from paw.agent import conversation
from paw.ai_clis.hooks import Report
from paw.delivery import replies
from paw.mail import board, deliveries, questions
from paw.state.agents import ActivityChanges
from paw.state.model import ActivityState, Agent, Failure
from paw.state.project import Project

# The state that follows each verb which the profiles give hook.sh, whatever the state before.
# The other verbs, `session` and `exit`, leave it as it is. screens.py has the table for screens.
_AFTER_HOOK: dict[str, ActivityState] = {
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
        if not agent or agent.launch.id != launch:
            return None
        changes: ActivityChanges = {}
        if verb == "exit":
            changes["since"] = at  # the pane's mark says the rest; this tells listeners to look
        elif not report.from_subagent:
            changes["hooked"] = True
            if report.conversation:
                conversation.note(project, agent, report.conversation)
        if _moves(agent, verb, report, at):
            changes |= becoming(agent, _AFTER_HOOK[verb], report.request, at)
            changes["halted"] = verb == "halt"
            if report.failure:
                changes |= cut_off(report.failure)
            if verb == "stop" and report.reply.strip() and not report.from_subagent:
                replies.record(project, agent_id, report.reply, at)
        if verb == "prompt":
            deliveries.heard_prompt(project, agent, report.prompt)
        if verb == "prompt" and agent.activity.state != "starting" and deliveries.PREFIX.strip() not in report.prompt:
            changes["relays"] = 0  # the person has spoken to it in its pane
            _close_questions(project, agent)
            replies.mark_read(project, agent_id)
        return project.agents.update_activity(agent_id, **changes)


def _close_questions(project: Project, agent: Agent) -> None:
    if project.is_hosted and questions.of(project, agent.id):
        from paw.link import outbox

        outbox.leave(project, agent.uid, "reports.answered_in_pane")
    board.close_questions(project, agent.id)


def _moves(agent: Agent, verb: str, report: Report, at: float) -> bool:
    """Say whether a hook changes the agent's state."""
    is_outdated = at < agent.activity.since <= time.time()  # a time to come only shows that the clock was set back
    if verb not in _AFTER_HOOK or is_outdated:
        return False
    if report.from_subagent:
        # A background sub-agent's tools run on while the agent itself is idle.
        return verb == "dialog" or agent.activity.state == "waiting"
    return True


def becoming(agent: Agent, activity: ActivityState, waiting_for: str | None = None, at: float = 0) -> ActivityChanges:
    """Return the changes that put an agent in this state."""
    changes: ActivityChanges = {"waiting_for": waiting_for if activity == "waiting" else None}
    if activity == "working":
        changes |= {"interrupted": None, "interruption_detail": ""}
    if activity == "working" and agent.activity.state == "working":
        return changes
    if activity == "idle" and agent.activity.state == "working":
        changes["turns"] = agent.activity.turns + 1
    changes["state"] = activity
    changes["since"] = at or time.time()
    return changes


def cut_off(failure: Failure) -> ActivityChanges:
    """Return the changes that say why an agent's turn ended early."""
    return {"interrupted": failure.kind, "interruption_detail": failure.text}


def change(project: Project, seen: Agent, activity: ActivityState, waiting_for: str | None = None) -> None:
    """Put an agent in this state, unless a hook has spoken since it was `seen`."""
    with project.db.transaction():
        agent = _unchanged(project, seen)
        if not agent:
            return
        changes = becoming(agent, activity, waiting_for)
        # A dialog may be drawn well after its hook, whose account of it is the better one.
        if agent.activity.hooked and agent.activity.waiting_for and activity in ("working", "waiting"):
            changes["waiting_for"] = agent.activity.waiting_for
        # A CLI that is loading looks busy, but has not gone on with its work.
        if agent.activity.state == "starting" and agent.activity.interrupted:
            changes |= cut_off(Failure(agent.activity.interrupted, agent.activity.interruption_detail))
        project.agents.update_activity(agent.id, **changes)


def interrupt(project: Project, seen: Agent, activity: ActivityState, failure: Failure) -> None:
    """Record that an agent is in this state because of a failure, unless a hook has spoken since it was `seen`."""
    with project.db.transaction():
        agent = _unchanged(project, seen)
        if agent:
            project.agents.update_activity(agent.id, **(becoming(agent, activity) | cut_off(failure)))


def _unchanged(project: Project, seen: Agent) -> Agent | None:
    agent = project.agents.get(seen.id)
    return agent if agent and agent.activity.since == seen.activity.since else None
