"""Remembers the commits that were made on a host, which has no signing key, while the person signs theirs.

None may reach the person's branches as it is: `land` and `pr` put signed copies in their place.
"""

from collections.abc import Iterable
from typing import NamedTuple

from paw.state import tables
from paw.state.database import Table
from paw.state.project import Project
from paw.system.git import Git

MAX_RECORDS = 10_000


class Unsigned(NamedTuple):
    copy: str = ""  # the signed commit that `pr` has made of it


def table(project: Project) -> Table[Unsigned]:
    """Return the records, by commit."""
    return project.table(tables.UNSIGNED, Unsigned)


def person_signs(git: Git) -> bool:
    return git.ask("config", "--type=bool", "commit.gpgSign") == "true"


def note(project: Project, commits: Iterable[str]) -> None:
    """Record commits that have come from a host, unless they are signed copies on their way back."""
    records = table(project)
    with project.db.transaction():
        known = records.items()
        copies = {record.copy for record in known.values()}
        for commit in commits:
            if commit not in known and commit not in copies:
                records.put(commit, Unsigned())
        for oldest in list(known)[:-MAX_RECORDS]:
            records.delete(oldest)


def copies_of(project: Project, commits: Iterable[str]) -> set[str]:
    """Return the signed copies that have been made of any of these commits."""
    known = table(project).items()
    return {known[commit].copy for commit in commits if commit in known and known[commit].copy}
