"""Tools for free-text messages: to one member, who is told, or on a topic, which readers pull."""

from paw.delivery import wake
from paw.mail import members, topics
from paw.mcp.coordination import Seq, speaker
from paw.mcp.tool import Answer, reads, writes
from paw.state.project import Project


@writes
def send_message(project: Project, to: str, text: str, thread: str | None = None) -> Answer:
    """Send a message to an agent's inbox, or to `supervisor`. An agent's CLI is told as soon as it can be."""
    project.require_session()
    recipient = members.require(project, to)
    seq = topics.send(project, recipient, text, speaker(project), thread)
    wake.ensure(project)
    return {"agent_id": recipient, "seq": seq}


@writes
def publish_message(project: Project, topic: str, text: str, thread: str | None = None) -> Answer:
    """Publish on a topic. It wakes nobody."""
    return {"stream": topic, "seq": topics.publish(project, topic, text, speaker(project), thread)}


@writes
def read_messages(
    project: Project, topic: str | None = None, thread: str | None = None, since: Seq | None = None
) -> Answer:
    """Your unread messages, or a topic's, which are then marked as read. With `since`, all after that, unmarked."""
    reader = speaker(project)
    page = topics.read(project, reader, topic or topics.INBOX + reader, thread, since)
    if since is None:
        topics.acknowledge(project, reader, page.messages, thread)
    return page._asdict()


@reads
def list_topics(project: Project) -> Answer:
    """The topics, with how many messages each has and how many you have not read."""
    return {"topics": topics.listing(project, speaker(project))}
