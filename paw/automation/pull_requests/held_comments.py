"""Pull-request comments by authors who are not trusted, held until the person has read them."""

import os
from collections.abc import Collection, Sequence
from typing import NamedTuple

from paw.automation import notices
from paw.config.automation import PrWatch
from paw.errors import PawError
from paw.state import tables
from paw.state.database import Table
from paw.state.model import SUPERVISOR
from paw.state.project import Project
from paw.system.gh import Comment

SENDER = "pr-watch"


class Held(NamedTuple):
    id: str
    agent_id: str
    pr: int
    kind: str
    author: str
    association: str
    bot: bool
    at: float
    url: str
    text: str  # as the agent would be told it


class _Reported(NamedTuple):
    at: float


def table(project: Project) -> Table[Held]:
    return project.table(tables.JAIL, Held)


def released_table(project: Project) -> Table[Held]:
    """Return the comments that have been delivered since. Their text is in the agent's mail, and not kept here."""
    return project.table(tables.JAIL_RELEASED, Held)


def forget(project: Project, agent_ids: Collection[str]) -> None:
    """Drop the comments of agents that have gone."""
    for comments in (table(project), released_table(project)):
        for held in comments.all():
            if held.agent_id in agent_ids:
                comments.delete(held.id)


def trusted(settings: PrWatch, comment: Comment | Held) -> bool:
    """Say whether its author may instruct an agent. A bot repeats what anyone says, so it needs the allowlist."""
    if comment.author.lower() in map(str.lower, settings.comment_author_allowlist):
        return True
    return not comment.bot and comment.association in settings.trusted_author_associations


def hold(project: Project, agent_id: str, pr: int, comment: Comment, text: str) -> None:
    """Keep a comment from its agent. The orchestrator hears of each author once, and never the words."""
    about = (comment.kind, comment.author, comment.association, comment.bot, comment.at, comment.url)
    held = Held(os.urandom(5).hex(), agent_id, pr, *about, text)
    table(project).put(held.id, held)
    reported = project.table(tables.JAIL_AUTHORS, _Reported)
    if project.config.pr_watch.notify_untrusted_authors and not reported.get(held.author.lower()):
        reported.put(held.author.lower(), _Reported(held.at))
        news = f"Comments by @{held.author} on #{pr} are held: not a trusted author. See `git paw msg jail list`."
        notices.post(project, SENDER, SUPERVISOR, news)


def find(project: Project, held_id: str) -> Held:
    held = table(project).get(held_id)
    if held:
        return held
    if released_table(project).get(held_id):
        raise PawError(f"the comment '{held_id}' has been released to its agent already")
    raise PawError(f"no comment '{held_id}' is held; `git paw msg jail list` shows those that are")


def release(project: Project, comments: Sequence[Held]) -> list[Held]:
    """Deliver them, each once, in one message for each agent. Returns those that were still held."""
    with project.db.transaction():
        released = [held for held in comments if table(project).get(held.id)]
        texts: dict[str, list[str]] = {}
        for held in released:
            table(project).delete(held.id)
            released_table(project).put(held.id, held._replace(text=""))
            texts.setdefault(held.agent_id, []).append(held.text)
        for agent_id, told in texts.items():
            for start in range(0, len(told), notices.BATCH):
                notices.post(project, SENDER, agent_id, "\n\n".join(told[start : start + notices.BATCH]))
    return released
