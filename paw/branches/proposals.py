"""The record that the person has asked for a branch to be pushed. git-paw pushes no branch that lacks one."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from paw.state import tables
from paw.state.database import Table
from paw.state.project import Project


class Proposal(NamedTuple):
    draft: bool = False
    automatic: bool = True  # each commit that the agent declares done is pushed once it passes the gates
    remote: str = ""  # that took the branch
    pushed: str = ""  # the commit that it took
    target_remote: str = ""  # that has the request, which is another one for a fork
    trunk: str = ""  # the branch in which the work is to end up
    base: str = ""  # the branch that the request asks to be merged into: the trunk, or the next one down in a stack
    outdated: bool = False  # that next one has landed, so the request is to be pointed at the trunk
    url: str | None = None  # of the request, or of the page that opens one
    watched: bool = False  # the request is on GitHub, where its checks and comments can be read
    accepted: Sequence[str] = ()  # the sensitive edits that the person has pushed themselves
    tried: Sequence[str] = ()  # the `circumstances` in which the work was last put forward
    trouble: str = ""  # why it did not get into the request then, unless that was the agent's fault


def table(project: Project) -> Table[Proposal]:
    """Return the proposals, by agent id."""
    return project.table(tables.PROPOSALS, Proposal)


def watched(project: Project) -> set[str]:
    """Return the ids of the agents whose requests are watched because `pr` opened them."""
    if project.config.pr_watch.enabled is False:
        return set()
    return {agent_id for agent_id, record in table(project).items().items() if record.watched}


def circumstances(tip: str, trouble: str, records: Mapping[str, Proposal]) -> list[str]:
    """List what must change before another try is worth it. After trouble, another branch's push may be enough."""
    if not trouble:
        return [tip]
    return [tip, *(record.pushed for record in records.values())]


def record_try(project: Project, agent_id: str, tip: str, trouble: str) -> None:
    records = table(project)
    records.update(agent_id, tried=circumstances(tip, trouble, records.items()), trouble=trouble)
