"""Remembers what failed when it was tested ahead, so that `land` can go on from there.

A failure may have a cause outside the tree. So it serves one landing, and blames nobody unless it was confirmed.
"""

from collections.abc import Sequence
from typing import NamedTuple

from paw.gates.slot import Failure, Gate
from paw.state import tables
from paw.state.project import Project

MAX_FAILURES = 200


class _Failed(NamedTuple):
    gate: str
    command: str
    how: str
    output: str
    log: str
    confirmed_against: str = ""  # the key of the run without the change that is at fault
    batch: str = ""  # a digest of all the branches among which that was last found

    @property
    def failure(self) -> Failure:
        return Failure(Gate(self.gate, self.command), self.how, self.output, self.log)


class Failures:
    """Failures are kept by the key of their run: the tree and the conditions."""

    def __init__(self, project: Project) -> None:
        self._db = project.db
        self._table = project.table(tables.GATE_FAILURES, _Failed)
        self._flakes = project.table(tables.GATE_FLAKES, _Failed)  # by gate

    def get(self, key: str) -> Failure | None:
        found = self._table.get(key)
        return found.failure if found else None

    def is_confirmed(self, key: str, against: str, batch: str = "") -> bool:
        """Say whether the change from one run to the other was blamed. With `batch`, among exactly those branches."""
        found = self._table.get(key)
        return found is not None and found.confirmed_against == against and batch in ("", found.batch)

    def knows_batch(self, batch: str) -> bool:
        """Say whether a branch has been blamed among exactly these."""
        return any(failed.batch == batch for failed in self._table.all())

    def remember(self, key: str, failure: Failure, confirmed_against: str = "", batch: str = "") -> None:
        """Store a failure, and drop the oldest ones."""
        failed = _Failed(*failure.gate, failure.how, failure.output, failure.log, confirmed_against, batch)
        with self._db.transaction():
            self._table.put(key, failed)
            for old in list(self._table.items())[:-MAX_FAILURES]:
                self._table.delete(old)

    def forget(self, key: str) -> None:
        self._table.delete(key)

    def forget_unconfirmed(self) -> None:
        with self._db.transaction():
            for key, failed in self._table.items().items():
                if not failed.confirmed_against:
                    self._table.delete(key)

    def keep_flaky(self, failures: Sequence[Failure]) -> None:
        """Keep the latest failure of each gate that did not repeat, for the next landing to show."""
        for failure in failures:
            self._flakes.put(failure.gate.name, _Failed(*failure.gate, failure.how, failure.output, failure.log))

    def use_up(self) -> list[Failure]:
        """Forget everything, so that to land again is to test again. Return the flaky failures."""
        with self._db.transaction():
            flaky = [failed.failure for failed in self._flakes.all()]
            self._flakes.clear()
            self._table.clear()
        return flaky

    def logs_in_use(self) -> list[str]:
        """List the logs that the person may yet be pointed to."""
        confirmed = [failed for failed in self._table.all() if failed.confirmed_against]
        return [failed.log for failed in (*confirmed, *self._flakes.all())]
