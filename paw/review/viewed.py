"""The files that the person has ticked off in a review. A mark holds for as long as the file stays as it was."""

from typing import NamedTuple

from paw.review import verdicts
from paw.state import tables
from paw.state.database import Table
from paw.state.model import Agent
from paw.state.project import Project
from paw.system.trees import Entry


class _Mark(NamedTuple):
    path: str
    mode: str
    object_id: str


def listed(project: Project, agent: Agent) -> list[Entry]:
    """List the marked files, each as it was when it was marked."""
    return [Entry(*mark) for mark in _table(project, agent).all()]


def mark(project: Project, agent: Agent, entry: Entry, is_viewed: bool) -> None:
    """Set a file's mark, or take it off."""
    key = ascii(entry.path)  # the database cannot hold a name that is not UTF-8
    if is_viewed:
        _table(project, agent).put(key, _Mark(*entry))
    else:
        _table(project, agent).delete(key)


def _table(project: Project, agent: Agent) -> Table[_Mark]:
    return project.table(tables.REVIEW_VIEWED.of(verdicts.key_of(agent)), _Mark)
