"""One line of doctor's report."""

from typing import Literal, NamedTuple

Status = Literal["ok", "warn", "fail"]


class Check(NamedTuple):
    name: str
    status: Status
    detail: str
    remedy: str | None = None
    group: str = ""
