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
    """Make the open escalations those of these concerns. Returns the ones that are new."""
    known, raised = table(project).items(), []
    present = {f"{one.agent.id} {one.kind} {one.episode}": one for one in concerns}
    for key, old in known.items():
        if not old.resolved and key not in present:
            _close_items(project, {old.question})
            table(project).update(key, resolved=True)
    for key, concern in present.items():
        if key not in known or known[key].resolved:
            raised.append(_raise(project, key, concern))
    for key in [key for key, old in known.items() if old.resolved and key not in present][:-MAX_KEPT]:
        table(project).delete(key)
    return raised


def leave(project: Project) -> None:
    """With no loop to close them, items that only repeat an agent's state would soon be untrue."""
    _close_items(project, {one.question for one in table(project).all() if one.kind in ("prompt", "merge")})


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
        seen = permission_log.record(project, concern.agent, made.text.removeprefix("permission: "))
        body = {"pattern": seen.pattern, "count_so_far": seen.times, "suggested_target": seen.suggested_target}
        learn(project, concern.agent, "permission_pattern", f"Prompted for: {seen.pattern}", body)
    return made


def _close_items(project: Project, texts: Collection[str]) -> None:
    for key, question in board.questions(project).items().items():
        if question.agent_id == SUPERVISOR and question.text in texts:
            board.questions(project).delete(key)
