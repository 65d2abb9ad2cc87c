"""On the hub: one session on a host, from its greeting to its loss. `hub` makes a new one each time it redials."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from paw.errors import Forbidden, Unreachable
from paw.link import dialling, records, shared, transport, wire
from paw.link.calls import Request
from paw.link.channel import Channel
from paw.link.messages import Hello, Report
from paw.link.outbox import Call
from paw.link.parcels import Part
from paw.relay import agents_calls
from paw.relay.chores import Chores
from paw.relay.intake import Intake
from paw.relay.outgoing import Outgoing
from paw.state.project import Project
from paw.system.bell import Listener

CALM_SECONDS = 10  # between looks at the refs, whose moves ring no bell
BRISK_SECONDS = 1  # the same, after something else has changed


class _Desk:
    """Answers a host. This is all that it can ask."""

    def __init__(self, project: Project, host: str) -> None:
        self.intake = Intake(project, host)
        self._project = project
        self._host = host
        self._taking = threading.Lock()
        self._is_over = False
        self._wanted: set[str] = set()  # the ids of the calls that are running, and have not been called off

    def serve(self, method: str, argument: Any) -> Any:
        if method == "part":
            return self.intake.parcels.add(wire.decode(Part, argument))
        if method == "report":
            return self._take(wire.decode(Report, argument))
        if method == "ask":
            return self._do(wire.decode(Call, argument))
        if method == "cancel":
            return self._wanted.discard(wire.decode(str, argument))
        raise Forbidden(f"a host may not ask for {method[:100]}")

    def retry_branches(self) -> None:
        with self._taking:
            self.intake.retry_branches()

    def close(self) -> None:
        """Wait for a report that is being taken in, so that it cannot follow one of the next connection."""
        with self._taking:
            self._is_over = True

    def _take(self, report: Report) -> dict[str, Any]:
        with self._taking:
            if self._is_over:
                raise Unreachable("the connection was lost")
            return self.intake.take(report)

    def _do(self, call: Call) -> Any:
        def hung_up() -> bool:
            return self._is_over or call.id not in self._wanted

        self._wanted.add(call.id)
        try:
            return agents_calls.do(self._project, self._host, call, hung_up)
        finally:
            self._wanted.discard(call.id)


class Connection:
    """A host that has been greeted."""

    def __init__(self, project: Project, host: str, link: Channel, desk: _Desk, bell: Listener) -> None:
        self._link = link
        self._desk = desk
        self._bell = bell
        self._chores = Chores(project, host)
        self._outgoing = Outgoing(project, host, link, _greet(project, host, link, desk.intake))

    @property
    def is_lost(self) -> bool:
        return self._link.closed.is_set()

    def carry(self, request: Request) -> Any:
        """Bring the host up to date, and have it run a function."""
        self._desk.retry_branches()
        self._outgoing.flush(request.commits)
        return self._link.call("run", wire.encode(request))

    def keep_in_step(self, is_needed: Callable[[], bool]) -> None:
        """Send the host each change, for as long as the connection is needed. Raise if it is lost."""
        refs_due = 0.0
        while is_needed():
            if self.is_lost:
                raise Unreachable("the connection was lost")
            with_refs = time.monotonic() >= refs_due
            self._outgoing.flush(with_refs=with_refs)
            if with_refs:
                refs_due = time.monotonic() + CALM_SECONDS
                self._desk.retry_branches()
                self._chores.begin(self._desk.intake.strays)
            if self._bell.wait(refs_due - time.monotonic(), gather=0.03):
                refs_due = min(refs_due, time.monotonic() + BRISK_SECONDS)


@contextmanager
def connect(project: Project, host: str) -> Iterator[Connection]:
    """Dial a host and greet it. If the connection is lost, say why in the words of whoever noticed first."""
    settings = transport.configured(project.config, host)
    desk = _Desk(project, host)
    causes: list[Unreachable] = []

    def read(link: Channel, bell: Listener) -> None:
        with suppress(OSError):
            try:
                link.run()
            except Unreachable as cause:
                causes.append(cause)
        bell.wake()

    try:
        with project.db.listen() as bell, dialling.dial(host, settings, desk.serve) as link:
            reader = threading.Thread(target=read, args=(link, bell), daemon=True)
            reader.start()
            try:
                yield Connection(project, host, link, desk, bell)
            except Unreachable:
                reader.join(1)
                if causes:
                    raise causes[0] from None
                raise
    finally:
        desk.close()


def _greet(project: Project, host: str, link: Channel, intake: Intake) -> list[str]:
    """Tell a host what the hub has, and return the commits that the host has."""
    agents = list(intake.agents().values())
    bases = shared.bases(project, agents)
    hello = Hello(
        clone=records.clone_name(project, host),
        object_format=project.git("rev-parse", "--show-object-format"),
        logs_in=not project.config.hosts[host].command,
        silence=link.silence,
        held=intake.held(),
        bases=list(bases.values()),
    )
    held: list[str] = wire.decode(list[str], link.call("hello", wire.encode(hello)))
    return held
