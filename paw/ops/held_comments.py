"""Operations on the pull-request comments that are held because their authors are not trusted."""

from typing import NamedTuple

from paw.automation import notices
from paw.automation.pull_requests import held_comments
from paw.automation.pull_requests.held_comments import Held
from paw.ops.operation import operation
from paw.state.caller import Caller
from paw.state.project import Project


class Listed(NamedTuple):
    comment: Held  # with no text
    released: bool


@operation("anyone", "reads")
def listed(project: Project, caller: Caller, released_too: bool = False) -> list[Listed]:
    """List the held comments, without their text."""
    found = [Listed(one._replace(text=""), False) for one in held_comments.table(project).all()]
    if released_too:
        found += [Listed(one._replace(text=""), True) for one in held_comments.released_table(project).all()]
    return found


@operation("owner", "reads", "read a held comment")
def read(project: Project, caller: Caller, comment_id: str) -> Held:
    """Return a held comment, with its text."""
    return held_comments.find(project, comment_id)


@operation("owner", "writes", "release a held comment")
def release(project: Project, caller: Caller, comment_id: str | None, author: str = "") -> list[Held]:
    """Deliver one held comment to its agent, or with None all those by an author."""
    if comment_id:
        chosen = [held_comments.find(project, comment_id)]
    else:
        login = author.lstrip("@").lower()
        chosen = [one for one in held_comments.table(project).all() if one.author.lower() == login]
    released = held_comments.release(project, chosen)
    if released:
        notices.deliver(project, {one.agent_id for one in released}, resume=True)
    return released
