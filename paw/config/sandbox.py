"""The `[sandbox]` table."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple


def _rooted(pattern: str) -> None:
    if not pattern.startswith(("/", "~")) or "\0" in pattern:
        raise ValueError(f"{pattern!r} must start with / or ~")


Places = Sequence[Annotated[str, _rooted]]  # globs; what does not exist is skipped


class Network(NamedTuple):
    block: bool = False


class Sandbox(NamedTuple):
    enabled: bool = False
    read_dirs: Places = ()
    write_dirs: Places = ()
    read_files: Places = ()
    write_files: Places = ()
    trusted_drivers: Sequence[str] = ()  # git's filter, merge and diff drivers that run no code of a worktree
    network: Network = Network()
