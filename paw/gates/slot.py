"""What a place to run gates must be able to do, and the values that go in and come out.

The scheduler knows slots only through `Slot`, so a run may be on this machine or on another.
"""

import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from paw.errors import PawError
from paw.gates.passes import Conditions
from paw.progress import Progress
from paw.system.text import one_line


class Gate(NamedTuple):
    name: str
    command: str


class Failure(NamedTuple):
    gate: Gate
    how: str
    output: str  # its end
    log: str
    host: str | None = None  # where it ran, if not on this machine

    @property
    def text(self) -> str:
        return f"the {self.gate.name} gate (`{one_line(self.gate.command)}`) {self.how}:\n{self.output}".rstrip(":\n")


class Rewrite(NamedTuple):
    """Has a job's last command run on another commit, with the same set-up, for the files that it writes."""

    commit: str
    names: Sequence[str]


class Job(NamedTuple):
    """Gates to run on a commit, in order, until one fails."""

    commit: str
    gates: Sequence[Gate]
    conditions: Conditions  # tells a slot when its set-up is out of date
    log: Path  # on this machine; output is appended as it comes
    low_priority: bool = False
    variables: Mapping[str, str] = {}  # on a host, those that the hub has sent
    # Only a local slot is given these.
    staged_on: str = ""  # HEAD is this commit, and what `commit` changes from it is staged
    rewrite: Rewrite | None = None


class Outcome(NamedTuple):
    failure: Failure | None
    borrowed: Mapping[str, str] = {}  # stamps of the person's files that the set-up linked to, by path
    advice: str = ""  # said once in a command, however many runs give it
    blobs: Mapping[str, str] = {}  # of the files that a `Rewrite` names, by path


class Cancelled(Exception):
    """The run was ended before it had a result."""


class Vanished(PawError):
    """The slot cannot be used, and nor can the others of its host. Its job goes elsewhere, and nobody is blamed."""


class Slot(Protocol):
    @property
    def name(self) -> str:
        """Tells it from every other slot of the repository. It is shown."""

    @property
    def lock(self) -> str:
        """Names the project's lock that the scheduler holds around `run`."""

    @property
    def host(self) -> str | None:
        """None if it shares this machine's files, which commit hooks and `[land.regenerate]` need."""

    def run(self, job: Job, progress: Progress, cancelled: threading.Event) -> Outcome:
        """Run the job as a fresh clone would. This is called in a thread of its own.

        Once `cancelled` is set, end all that the job started and raise `Cancelled`. Raise `Vanished` if the slot is
        lost, and any other `PawError` if the run cannot be made clean or cannot be believed.
        """
