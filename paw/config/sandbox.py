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


class NetworkChange(NamedTuple):
    block: bool | None = None  # unset: as `[sandbox.network]` says


class Additions(NamedTuple):
    """What one command gets beyond `[sandbox]`."""

    read_dirs: Places = ()
    write_dirs: Places = ()
    read_files: Places = ()
    write_files: Places = ()
    network: NetworkChange = NetworkChange()

    def added_to(self, sandbox: Sandbox) -> Sandbox:
        block = sandbox.network.block if self.network.block is None else self.network.block
        return sandbox._replace(
            read_dirs=(*sandbox.read_dirs, *self.read_dirs),
            write_dirs=(*sandbox.write_dirs, *self.write_dirs),
            read_files=(*sandbox.read_files, *self.read_files),
            write_files=(*sandbox.write_files, *self.write_files),
            network=Network(block),
        )
