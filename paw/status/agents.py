"""The one record of an agent that `status`, `list`, `info`, the dashboard and MCP all show.

Building it asks git nothing. `listing` adds what costs more: the state of the branch, the last reply, the ports
and the tokens.
"""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from paw.branches import proposals
from paw.delivery.replies import Reply
from paw.mail import board, deliveries
from paw.panes.live import AgentView
from paw.state import groups
from paw.state.model import Agent, Failure
from paw.state.project import Project
from paw.status import interruptions


class GitState(NamedTuple):
    """Where an agent's work stands. What cannot be known is None."""

    ahead: int | None = None  # commits that its base lacks
    behind: int | None = None  # commits of its base that it lacks
    dirty: bool | None = None
    pushed: bool | None = None  # its tip is on the remote
    gates: str | None = None  # for its tip: passed, failed or running
    review: str | None = None  # approved, commented, or changed since the last review
    tip: str | None = None  # the commit that all this is about


class Spent(NamedTuple):
    tokens: int | None = None
    tokens_approximate: bool = False
    tokens_text: str = ""  # such as 1.2M


class AgentStatus(NamedTuple):
    agent: Agent
    state: str
    waiting_for: str | None
    interruption: Failure | None
    pane_id: str | None
    exit_code: int | None
    questions: Sequence[board.Question]  # those that nobody has answered, oldest first
    queued_messages: int
    mail_held: bool
    conflicts: Sequence[str]  # the branches that its work collides with
    pull_request: board.PullRequest | None
    proposal: proposals.Proposal | None  # what `pr` has done with its branch
    reported: str | None  # the status that it last reported itself
    reported_phase: str | None
    picked: str | None = None  # the branch of the attempt that is to land for its group
    breaks_with: Sequence[str] = ()  # the branches with which its commits fail the gates
    host_trouble: str = ""  # why its host is out of reach, or why its branch here does not follow that
    wait_in_vain: str | None = None  # why it will stay queued
    git: GitState = GitState()
    reply: Reply = Reply()
    ports: Mapping[str, int] = {}  # by the variable that holds each
    spent: Spent = Spent()

    @property
    def waiting_on(self) -> Literal["dialog", "question"] | None:
        """Say whether a waiting agent waits at a dialog of its CLI, or for the answer to a question."""
        if self.state != "waiting":
            return None
        if self.agent.activity.state == "waiting":
            return "dialog"
        return "question"

    @property
    def needs_person(self) -> bool:
        return bool(self.state == "waiting" or self.interruption or self.questions or self.mail_held)

    @property
    def state_since(self) -> float:
        since = max(self.agent.activity.since, self.agent.created_at)
        if self.questions:
            return max(since, self.questions[0].at)
        return since

    @property
    def note(self) -> str:
        return self.agent.work.note_shown(time.time())

    @property
    def done(self) -> bool:
        return bool(self.agent.work.done_tip)

    @property
    def rejected(self) -> str | None:
        """Return the kind of check that sent its work back, unless that work has landed since."""
        work = self.agent.work
        if not work.rejected or work.landed:
            return None
        _, kind = work.rejected
        return kind

    @property
    def pull_request_url(self) -> str | None:
        """Return the address of its pull request, or of the page that opens one."""
        if self.pull_request and self.pull_request.url:
            return self.pull_request.url
        return self.proposal.url if self.proposal else None

    @property
    def pull_request_trouble(self) -> str | None:
        """Say why its work did not get into the pull request."""
        if self.proposal and self.proposal.trouble and self.state != "landed":
            return self.proposal.trouble
        return None

    def as_json(self) -> dict[str, Any]:
        """Return the fields that every door reports. They cost no call to git."""
        agent = self.agent
        return {
            "branch": agent.branch,
            "agent_id": agent.id,
            "uid": agent.uid,
            "name": agent.name,
            "host": agent.host,
            "group": agent.group,
            "picked": self.picked,
            "host_trouble": self.host_trouble or None,
            "cli": agent.cli,
            "model": agent.model,
            "worktree_path": agent.path,
            "base": agent.base,
            "state": self.state,
            "waiting_for": self.waiting_for,
            "waiting_on": self.waiting_on,
            "interrupted": self.interruption.kind if self.interruption else None,
            "interruption_detail": self.interruption.text if self.interruption else None,
            "pane_id": self.pane_id,
            "exit_code": self.exit_code,
            "cli_session_id": agent.launch.conversation,
            "note": self.note or None,
            "done": self.done,
            "rejected": self.rejected,
            "failure": agent.launch.failure or None,
            "after": list(agent.after),
            "parent": agent.parent,
            "starred": agent.starred,
            "headless": agent.headless,
            "queued_messages": self.queued_messages,
            "conflicts": list(self.conflicts),
            "breaks_with": list(self.breaks_with),
            "pr": self.pull_request._asdict() if self.pull_request else None,
            "pr_url": self.pull_request_url,
            "pr_trouble": self.pull_request_trouble,
            "needs_person": self.needs_person,
            "questions": [question.text for question in self.questions],
            "mail_held": self.mail_held,
            "reported": self.reported,
            "phase": self.reported_phase,
            "created_at": agent.created_at,
            "state_since": self.state_since,
        }

    def as_branch_json(self) -> dict[str, Any]:
        """Add what `listing.survey_branches` finds."""
        return self.as_json() | {
            "ahead": self.git.ahead,
            "behind": self.git.behind,
            "pushed": self.git.pushed,
            "gates": self.git.gates,
            "review": self.git.review,
            "last_reply": self.reply.text or None,
            "unread": self.reply.unread,
            "ports": dict(self.ports),
        }

    def as_full_json(self) -> dict[str, Any]:
        return self.as_branch_json() | {"dirty": self.git.dirty} | self.spent._asdict()


def _breaks_with(agent: Agent, breaks: Sequence[board.Break]) -> list[str]:
    branches = {branch for found in breaks if agent.id in found.agents for branch in found.branches}
    return sorted(branches - {agent.branch})


def statuses(project: Project, views: Sequence[AgentView]) -> list[AgentStatus]:
    """Set what the database knows of each agent beside what its pane shows."""
    rivals = board.rivals(project)
    breaks = board.standing_breaks(project)
    pull_requests = board.pull_requests(project).items()
    proposed = proposals.table(project).items()
    reports = board.roster(project).items()
    questions = board.questions(project).all()
    queued = Counter(delivery.agent_id for delivery in deliveries.table(project).all() if delivery.wakes)
    picked = {name: groups.chosen(project, name) for name in {view.agent.group for view in views} if name}

    found = []
    for view in views:
        agent = view.agent
        pane = view.pane
        report = reports.get(agent.id)
        status = AgentStatus(
            agent=agent,
            state=view.state,
            waiting_for=view.waiting_for,
            interruption=interruptions.of(view),
            pane_id=pane.id if pane else None,
            exit_code=view.exit_code,
            questions=[question for question in questions if question.agent_id == agent.id],
            queued_messages=queued[agent.id],
            mail_held=is_mail_held(project, agent),
            conflicts=rivals.get(agent.branch, []),
            breaks_with=_breaks_with(agent, breaks),
            pull_request=pull_requests.get(agent.id),
            proposal=proposed.get(agent.id),
            reported=report.status if report else None,
            reported_phase=report.phase if report else None,
            picked=picked.get(agent.group or ""),
            host_trouble=_host_trouble(view),
            wait_in_vain=groups.wait_in_vain(project, agent),
        )
        found.append(status)
    return found


def _host_trouble(view: AgentView) -> str:
    if view.trouble:
        return f"{view.agent.host} is out of reach: {view.trouble}"
    return view.hosted.trouble if view.hosted else ""


def is_mail_held(project: Project, agent: Agent) -> bool:
    """Say whether other agents have woken this one so often that its mail now waits for a person."""
    if agent.activity.relays < deliveries.MAX_RELAYS:
        return False
    waiting = deliveries.waiting(project, agent.id)
    if not any(mail.wakes for mail in waiting):
        return False
    return not deliveries.due(agent, waiting, "idle")
