"""What a tool is: a function of the project, whose docstring and other parameters the client sees."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

Answer = dict[str, Any]
Function = Callable[..., Answer]


class Tool(NamedTuple):
    run: Function
    effect: Literal["reads", "writes", "destroys"]
    owner_only: bool = False
    runs_gates: bool = False


def reads(run: Function) -> Tool:
    return Tool(run, "reads")


def writes(run: Function) -> Tool:
    return Tool(run, "writes")


def owner_writes(run: Function) -> Tool:
    return Tool(run, "writes", owner_only=True)


def owner_runs_gates(run: Function) -> Tool:
    return Tool(run, "writes", owner_only=True, runs_gates=True)


def owner_destroys(run: Function) -> Tool:
    return Tool(run, "destroys", owner_only=True)
