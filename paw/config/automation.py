"""The tables that set automation going: triggers, pull-request watch and managed MCP servers."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple


class Trigger(NamedTuple):
    name: str
    enabled: bool = True


class PrWatch(NamedTuple):
    enabled: bool = False


class McpServer(NamedTuple):
    name: str
    command: str
    args: Sequence[str] = ()
    env: Mapping[str, str] = {}
    disabled: bool = False
