"""`[hosts.NAME]`: another machine on which agents and gates may run."""

import re
from collections.abc import Sequence
from typing import Annotated, NamedTuple

from paw.config.land import MAX_SLOTS

MOST_AGENTS = 25
# `--host` takes these words in place of a name.
AUTO = "auto"
LOCAL = "local"


def check_name(name: str) -> None:
    """Refuse a name that could not be part of a file's name or of a ref."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]*(\.[A-Za-z0-9_-]+)*", name) or len(name) > 64:
        raise ValueError(f"{name!r} cannot name a host; use up to 64 letters, digits, dots, dashes and underscores")
    if name in (AUTO, LOCAL) or name.endswith(".lock"):
        raise ValueError(f"{name!r} cannot name a host; choose another name")


def _at_most_a_session(count: int) -> None:
    if not 0 <= count <= MOST_AGENTS:
        raise ValueError(f"must be between 0 and {MOST_AGENTS}")


def _at_most_all_slots(count: int) -> None:
    if not 0 <= count <= MAX_SLOTS:
        raise ValueError(f"must be between 0 and {MAX_SLOTS}")


HostName = Annotated[str, check_name]


class Host(NamedTuple):
    ssh: str | None = None  # a destination; by default the host's name
    command: Sequence[str] = ()  # in place of ssh: runs the words after it on the host
    max_agents: Annotated[int, _at_most_a_session] = MOST_AGENTS
    gate_slots: Annotated[int, _at_most_all_slots] = 0
    env: Sequence[str] = ()  # the caller's variables that its agents get
    copy_files: bool = False  # send it the untracked files that new worktrees are given

    def check(self) -> None:
        if self.ssh and self.command:
            raise ValueError("set ssh or command, not both")
