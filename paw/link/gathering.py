"""For what only reads or shows: asks the hosts that are connected, and never waits for one that is not."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from paw.errors import Unreachable
from paw.link import calls, records
from paw.link.calls import Remote
from paw.state.model import Agent
from paw.state.project import Project

R = TypeVar("R")


def from_hosts(project: Project, agents: Sequence[Agent], job: Callable[[Remote, list[Agent]], R]) -> list[R]:
    """Do a job for each host's share of these agents, and return the results of the hosts that answer."""
    results = []

    def ask(host: Remote, own: list[Agent]) -> None:
        if records.is_connected(project, host.host):
            with suppress(Unreachable):
                results.append(job(host, own))

    calls.on_each_host(project, agents, ask)
    return results


def out_of_reach(project: Project, agents: Sequence[Agent]) -> list[str]:
    """Say of each of these agents' hosts that is not connected that it is out of reach, and why."""
    hosts = records.by_host(agents)
    troubles = records.troubles(project, hosts) if hosts else {}
    return [f"{host} is out of reach: {trouble}" for host, trouble in troubles.items()]
