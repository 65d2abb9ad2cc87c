"""The background hooks that wait, one for each idle Claude Code, to be handed its mail."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from paw.state.model import Agent

_armed: dict[str | None, threading.Event] = {}  # by launch


@contextmanager
def armed(launch: str) -> Iterator[threading.Event]:
    """Each turn's end starts another waiter, so the newest takes over and the one before is woken to leave."""
    mine, earlier = threading.Event(), _armed.get(launch)
    _armed[launch] = mine
    if earlier:
        earlier.set()
    try:
        yield mine
    finally:
        if is_current(launch, mine):
            del _armed[launch]


def is_current(launch: str, waiter: threading.Event) -> bool:
    return _armed.get(launch) is waiter


def rouse(agent: Agent) -> bool:
    if waiter := _armed.get(agent.launch.id):
        waiter.set()
    return bool(waiter)
