"""On the hub: has a host catch up with a `stop`, a removal or a `purge` that it missed.

It may have been out of reach, or the command may have been killed. So this goes by how things are, and not by a
record of what was missed.
"""

import logging
import threading
from collections.abc import Sequence

from paw.errors import PawError
from paw.link import records
from paw.link.calls import Remote
from paw.session import stopping
from paw.state.project import Project


def is_overdue_to_stop(project: Project, host: str) -> bool:
    """Say whether the session has been stopped, and a CLI of it was last seen running on this host."""
    session = project.session
    if not session or session.status != "stopped":
        return False
    hosted = records.hosted(project).items()
    own = [agent for agent in project.agents.all() if agent.host == host]
    return any(agent.id in hosted and hosted[agent.id].running for agent in own)


class Chores:
    """They get a thread of their own, since a host may take long over them and mail must not wait."""

    def __init__(self, project: Project, host: str) -> None:
        self._project = project
        self._host = Remote(project, host)
        self._thread = threading.Thread()

    def begin(self, strays: Sequence[str]) -> None:
        """Start on whatever is due. `strays` are the uids of agents that the host has and the hub has not."""
        if self._thread.is_alive():
            return
        if strays or self._has_overdue_gates() or is_overdue_to_stop(self._project, self._host.host):
            self._thread = threading.Thread(target=self._do, args=(strays,), daemon=True)
            self._thread.start()

    def _do(self, strays: Sequence[str]) -> None:
        try:
            if is_overdue_to_stop(self._project, self._host.host) and not self._project.holder():
                self._stop()
            if strays:
                self._remove(strays)
            if self._has_overdue_gates() and not self._project.holder():
                self._remove_gates()
        except (PawError, OSError) as error:
            logging.warning("will try again: %s", error)

    def _has_overdue_gates(self) -> bool:
        record = records.with_gates(self._project).get(self._host.host)
        return bool(record and record.overdue)

    def _remove_gates(self) -> None:
        from paw.session import taking_away

        warning = taking_away.remove_gates_on(self._project, self._host.host)
        if warning:
            logging.warning("%s", warning)

    def _stop(self) -> None:
        with self._project.lock(timeout=1):
            if is_overdue_to_stop(self._project, self._host.host):  # `start` may have had the lock first
                self._host.run(stopping.stop_for_hub)

    def _remove(self, strays: Sequence[str]) -> None:
        from paw.session import removal  # few links ever need all that it loads

        self._host.run(removal.remove_strays, list(strays))
