"""The `[sandbox]` table."""

from collections.abc import Sequence
from typing import NamedTuple


class Network(NamedTuple):
    block: bool = False


class Sandbox(NamedTuple):
    enabled: bool = False
    read_dirs: Sequence[str] = ()
    write_dirs: Sequence[str] = ()
    read_files: Sequence[str] = ()
    write_files: Sequence[str] = ()
    network: Network = Network()
