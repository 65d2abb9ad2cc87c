"""What a spec is, and what a format must offer."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, Protocol

from paw.specs.source import Source
from paw.state.model import Task

Warn = Callable[[str], None]
# "ticked" is finished by its checkboxes alone, which the person is told, since they may not have meant it.
Status = Literal["draft", "pending", "in-progress", "ticked", "done"]


class Problem(NamedTuple):
    """Something wrong that was found while reading specs."""

    source: str | None  # the name of the file or folder that it concerns, if it is known
    text: str


class Spec(NamedTuple):
    """One agent's worth of work. A file or folder may yield several."""

    id: str
    branch: str
    title: str = ""
    text: str = ""
    status: Status = "pending"
    cli: str | None = None
    owned_files: Sequence[str] = ()
    after: Sequence[str] = ()  # as written; discovery turns the names of specs into their branches
    links: Sequence[str] = ()  # specs that it mentions
    follow_up: str = ""
    # Filled in by discovery.
    format: str = ""
    source: str = ""  # the name of its file or folder
    path: str = ""  # of that, from the repository's root

    @property
    def finished(self) -> bool:
        return self.status in ("ticked", "done")

    def task(self, cli: str | None = None) -> Task:
        """Make the task of carrying it out, with this CLI or else the one that the spec names."""
        return Task(
            branch=self.branch,
            cli=cli or self.cli,
            prompt=f"Read .git-paw/AGENTS.local.md, which holds the whole of your spec ({self.id}), and carry it out.",
            after=self.after,
            spec_id=self.id,
            spec_format=self.format,
            spec_text=self.text,
            owned_files=self.owned_files,
            follow_up=self.follow_up,
        )


class Step(NamedTuple):
    """One checkbox of a spec."""

    id: str
    phase: int
    parallel: bool
    description: str
    complete: bool


class Format(Protocol):
    # Where to look unless `[specs] dir` says: in the first group of which some folder exists.
    FOLDERS: Sequence[Sequence[str]]

    def sources(self, folder: Source) -> list[Source]:
        """List the files or folders in here that may be specs."""

    def read(self, source: Source, prefix: str, warn: Warn) -> list[Spec]:
        """Return its specs, finished ones too. Raises PawError if it cannot be understood."""

    def steps(self, source: Source) -> list[Step]:
        """List its checkboxes, or what stands for them."""
