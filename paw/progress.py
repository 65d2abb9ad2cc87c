"""How long work says what it is doing, without printing."""

from collections.abc import Callable

Progress = Callable[[str], None]


def quietly(_: str) -> None:
    pass
