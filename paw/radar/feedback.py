"""Tells an agent about a commit that broke a rule, and keeps that as a learning."""

from collections.abc import Mapping

from paw.mail import deliveries, post, protocol
from paw.state.project import Project


def send(project: Project, member_id: str, sender: str, text: str) -> None:
    if len(deliveries.waiting(project, member_id)) >= deliveries.MAX_QUEUED:
        return  # a full queue would fail the whole report, again and again
    post.publish(project, protocol.message("feedback", member_id, sender=sender, errors=[text]))


def learn(project: Project, member_id: str, pattern: str, facts: Mapping[str, object]) -> None:
    body = {"pattern": pattern, "agent_id": member_id, **facts}
    post.publish(project, protocol.learning(member_id, "permission_pattern", f"{member_id}: {pattern}", body))
