"""Carries remarks on the config from where it is read to the command line, whichever command reads it."""

from collections.abc import Callable, Iterable

_listeners: list[Callable[[str], None]] = []
_reported: set[str] = set()
_withheld: list[str] = []


def listen(listener: Callable[[str], None]) -> None:
    """Have each remark passed to `listener`, once."""
    _listeners.append(listener)


def report(remarks: Iterable[str]) -> None:
    """Pass on the remarks that are new."""
    for remark in remarks:
        if remark in _reported:
            continue
        _reported.add(remark)
        for listener in _listeners:
            listener(remark)


def note_withheld(keys: list[str]) -> None:
    """Remember which keys the latest reading left out for want of consent."""
    _withheld[:] = keys


def report_withheld() -> None:
    """Name the keys that were left out. This waits for the end of a command, which may yet get consent."""
    if _withheld:
        keys = ", ".join(_withheld)
        report([f"these settings of the repository are ignored until you run `git paw config trust`: {keys}"])
