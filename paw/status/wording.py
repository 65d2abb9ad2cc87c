"""Puts an agent's status into words, the same for `status`, `list`, `info` and the dashboard."""

import time

from paw.mail import board
from paw.state.project import Project
from paw.status import interruptions
from paw.status.agents import AgentStatus
from paw.system.text import age, one_line

_REJECTIONS = {"testing": "a gate failed"}  # by the tag of the feedback, where that would mislead


def remark(status: AgentStatus) -> str:
    """Say in a few words what a person should know about an agent, the most pressing first."""
    return "; ".join([*_calls_for_help(status), *_obstacles(status), *_progress(status)])


def _calls_for_help(status: AgentStatus) -> list[str]:
    parts = []
    if status.questions and status.waiting_on != "question":  # otherwise `waiting_for` has it
        parts.append(f"question: {status.questions[-1].text}")
    if status.mail_held:
        parts.append("other agents woke it too often, so their messages wait until you tell it something")
    phase = status.reported_phase or ""
    if phase.startswith("stuck-") and not status.interruption:
        parts.append(phase)
    if status.reported in ("blocked", "verified") and status.state not in ("working", "landed"):
        parts.append(status.reported)
    return parts


def _obstacles(status: AgentStatus) -> list[str]:
    agent = status.agent
    parts = []
    if status.host_trouble:
        parts.append(one_line(status.host_trouble))
    if status.interruption:
        kind, detail = status.interruption
        parts.append(interruptions.described(kind, one_line(detail, 80)))
    if status.conflicts:
        parts.append(conflicts(status))
    if status.breaks_with:
        parts.append(f"breaks together with {', '.join(status.breaks_with)}")
    if status.waiting_for:
        parts.append(status.waiting_for)
    if agent.launch.failure:
        parts.append(f"could not start (`git paw restart` tries again): {one_line(agent.launch.failure)}")
    if status.rejected:
        parts.append(f"rejected: {_REJECTIONS.get(status.rejected, status.rejected)}")
    if status.pull_request_trouble:
        parts.append(f"pull request: {one_line(status.pull_request_trouble)}")
    if status.state == "queued" and agent.after:
        parts.append(status.wait_in_vain or f"after {', '.join(agent.after)}")
    if status.exit_code:
        parts.append(f"exit status {status.exit_code}")
    return parts


def _progress(status: AgentStatus) -> list[str]:
    parts = []
    if status.queued_messages:
        parts.append(f"{status.queued_messages} queued")
    if status.done and status.state != "landed" and not status.rejected:
        parts.append("done")
    if status.agent.group and status.state != "landed":
        parts.append(attempt(status))
    if status.note:
        parts.append(status.note)
    return parts


def attempt(status: AgentStatus) -> str:
    """Say how an attempt stands among its rivals."""
    if status.picked is None:
        return f"attempt at {status.agent.group}"
    if status.picked == status.agent.branch:
        return f"picked for {status.agent.group}"
    return f"lost to {status.picked}"


def conflicts(status: AgentStatus) -> str:
    return f"conflicts with {', '.join(status.conflicts)}"


def work(status: AgentStatus) -> str:
    """Say where an agent's work stands, such as `2 ahead, dirty`."""
    parts = []
    if status.git.ahead:
        parts.append(f"{status.git.ahead} ahead")
    if status.git.behind and status.state != "landed":
        parts.append(f"{status.git.behind} behind")
    if status.git.dirty:
        parts.append("dirty")
    return ", ".join(parts)


def last_words(status: AgentStatus) -> str:
    """Return the last paragraph of an agent's reply, on one line."""
    paragraphs = status.reply.text.split("\n\n")
    return one_line(paragraphs[-1], 400)


def ports(status: AgentStatus) -> str:
    return ",".join(map(str, status.ports.values()))


def pull_request(status: AgentStatus) -> str:
    """Say in a word or two where an agent's pull request stands."""
    if status.pull_request:
        return str(status.pull_request)
    if status.proposal and status.proposal.pushed:
        return "pushed"
    return ""


def described(project: Project, status: AgentStatus) -> list[str]:
    """Return the lines that tell a person all that is known of one agent."""
    lines = []
    for name, value in _facts(project, status).items():
        if not value:
            continue
        label = f"{name}:"
        for line in str(value).split("\n"):
            lines.append(f"{label:<12} {line}")
            label = ""
    return lines


def _facts(project: Project, status: AgentStatus) -> dict[str, object]:
    """Return each fact by its label. One that does not apply is false."""
    agent = status.agent
    task = project.tasks.get(agent.id)
    pull = status.pull_request
    now = time.time()
    return {
        "Branch": agent.branch,
        "Name": agent.name,
        "Id": agent.id,
        "State": f"{status.state} ({age(now - status.state_since)})",
        "Interrupted": status.interruption and interruptions.described(*status.interruption),
        "Waiting for": status.waiting_on == "dialog" and status.waiting_for,
        "Question": "\n".join(question.text for question in status.questions),
        "Note": status.note,
        "Done": status.done and "it has said so",
        "Reported": ", ".join(filter(None, [status.reported, status.reported_phase])),
        "Exit status": status.exit_code,
        "Mail": _mail(status),
        "Base": agent.base,
        "Work": work(status) or (status.git.dirty is False and "no changes"),
        "Conflicts": _colliding_files(project, agent.branch),
        "Breaks with": ", ".join(status.breaks_with),
        "Gates": status.git.gates,
        "Review": status.git.review,
        "PR": " ".join(filter(None, [pull_request(status), pull and pull.review, status.pull_request_url])),
        "PR trouble": status.pull_request_trouble,
        "Ports": " ".join(f"{name}={port}" for name, port in status.ports.items()),
        "Host": status.host_trouble or agent.host,
        "Worktree": agent.path,
        "CLI": f"{agent.cli}, headless" if agent.headless else agent.cli,
        "Model": agent.model,
        "Session": agent.launch.conversation,
        "Tokens": _tokens(status),
        "Pane": status.pane_id,
        "Parent": agent.parent,
        "Group": agent.group and attempt(status),
        "After": ", ".join(agent.after),
        "Starred": agent.starred and "yes",
        "Created": f"{age(now - agent.created_at)} ago",
        "Task": task and one_line(task.prompt, 600),
        "Last reply": status.reply.text,
    }


def _mail(status: AgentStatus) -> str:
    if not status.queued_messages:
        return ""
    if status.mail_held:
        return f"{status.queued_messages} queued, held"
    return f"{status.queued_messages} queued"


def _tokens(status: AgentStatus) -> str:
    spent = status.spent
    if not spent.tokens:
        return ""
    if spent.tokens_approximate:
        return f"{spent.tokens:,}~"
    return f"{spent.tokens:,}"


def _colliding_files(project: Project, branch: str) -> str:
    """Return a line for each branch that this one collides with."""
    lines = []
    for collision in board.collisions(project).all():
        if branch not in collision.branches:
            continue
        files = ", ".join(collision.files)
        lines += [f"{other}: {files}" for other in collision.branches if other != branch]
    return "\n".join(lines)
