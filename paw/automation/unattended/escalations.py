"""What a drive loop leaves to a person. Each becomes a review item, which is closed when its cause goes."""

import time
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from paw.automation.unattended import permission_log
from paw.mail import board, post, protocol
from paw.state import tables
from paw.state.database import Table
from paw.state.model import SUPERVISOR, Agent
from paw.state.project import Project
from paw.system.text import one_line

MAX_KEPT = 1000


class Concern(NamedTuple):
    agent: Agent
    kind: str
    text: str
    episode: object = None  # what tells one occurrence from the next

    @property
    def key(self) -> str:
        return f"{self.agent.id} {self.kind} {self.episode}"


class Escalation(NamedTuple):
    branch: str
    kind: str
    text: str
    at: float
    resolved: bool = False

    @property
    def question(self) -> str:
        return f"[{self.kind}] {self.branch}: {self.text}"


def table(project: Project) -> Table[Escalation]:
    return project.table(tables.ESCALATIONS, Escalation)


def sync(project: Project, concerns: Sequence[Concern]) -> list[Escalation]:
    """Make the open escalations those of these concerns, and return the ones that are new."""
    known = table(project).items()
    present = {concern.key: concern for concern in concerns}
    over = []
    for key, old in known.items():
        if key in present:
            continue
        if old.resolved:
            over.append(key)
        else:
            _close_items(project, {old.question})
            table(project).update(key, resolved=True)
    for key in over[:-MAX_KEPT]:
        table(project).delete(key)

    raised = []
    for key, concern in present.items():
        if key not in known or known[key].resolved:
            raised.append(_raise(project, key, concern))
    return raised


def leave(project: Project) -> None:
    """Close the items that only repeat an agent's state. With no loop to follow it, they would soon be untrue."""
    questions = {one.question for one in table(project).all() if one.kind in ("prompt", "merge")}
    _close_items(project, questions)


def learn(project: Project, agent: Agent, category: str, title: str, body: Mapping[str, object]) -> None:
    if project.config.supervisor.learnings:
        post.publish(project, protocol.learning(agent.id, category, title, dict(body)))


def _raise(project: Project, key: str, concern: Concern) -> Escalation:
    made = Escalation(concern.agent.branch, concern.kind, one_line(concern.text, 400), time.time())
    with project.db.transaction():
        table(project).put(key, made)
        if concern.kind != "question":  # that is in the inbox already
            post.publish(project, protocol.message("question", SUPERVISOR, question=made.question))
    if concern.kind == "prompt" and project.config.supervisor.manual_approvals_log:
        _log_prompt(project, concern.agent, made.text.removeprefix("permission: "))
    return made


def _log_prompt(project: Project, agent: Agent, pattern: str) -> None:
    seen = permission_log.record(project, agent, pattern)
    body = {"pattern": pattern, "count_so_far": seen.times, "suggested_target": seen.suggested_target}
    learn(project, agent, "permission_pattern", f"Prompted for: {pattern}", body)


def _close_items(project: Project, texts: Collection[str]) -> None:
    for key, question in board.questions(project).items().items():
        if question.agent_id == SUPERVISOR and question.text in texts:
            board.questions(project).delete(key)
