"""The audit log's hash chain: how an event is written and hashed, and what a broken chain shows.

CAWS is written in JavaScript and hashes its own JSON, so the same event must give the same bytes here.
"""

import hashlib
import json
import math
from collections.abc import Iterable
from typing import Any, NamedTuple

from paw.caws.schema import Data

MAX_PROBLEMS = 20
_FIELDS = {"seq": int, "event": str, "ts": str, "data": dict, "event_hash": str}
_library_json = json.JSONEncoder(ensure_ascii=False, sort_keys=True, separators=(",", ":")).encode


class Chain(NamedTuple):
    events: int  # the highest sequence number
    checked: int
    problems: list[str]


def spelt(value: Any, sort: bool = False) -> str:
    """Write JSON as JavaScript does. Sorted, keys go by UTF-16 code unit."""
    if isinstance(value, dict):
        keys = list(value)
        if sort:
            keys.sort(key=_utf16)
        pairs = [f"{_library_json(key)}:{spelt(value[key], sort)}" for key in keys]
        return "{" + ",".join(pairs) + "}"
    if isinstance(value, list | tuple):
        items = [spelt(item, sort) for item in value]
        return "[" + ",".join(items) + "]"
    if type(value) in (int, float):
        return _number(float(value))
    return _library_json(value)


def _utf16(text: str) -> bytes:
    return text.encode("utf-16-be", "surrogatepass")


def _number(value: float) -> str:
    """Write a number as JavaScript does, which uses an exponent only below 1e-6 and from 1e21."""
    if not math.isfinite(value):
        raise ValueError(f"{value} is not a JSON number")
    if value < 0:
        return "-" + _number(-value)
    mantissa, _, exponent = repr(abs(value)).removesuffix(".0").partition("e")  # abs, for -0.0
    if not exponent:
        return mantissa
    power = int(exponent)
    digits = mantissa.replace(".", "")
    if 0 < power < 21:
        return digits.ljust(power + 1, "0")
    if -7 < power < 0:
        zeros = "0" * (-power - 1)
        return f"0.{zeros}{digits}"
    return f"{mantissa}e{power:+}"


def encoded(text: str) -> bytes:
    return text.encode("utf-8", "backslashreplace")  # which escapes a lone surrogate as JavaScript does


def _digest(canonical: str) -> str:
    return "sha256:" + hashlib.sha256(b"caws.events.v1\0" + encoded(canonical)).hexdigest()


def sealed(body: Data, previous: Data | None) -> Data:
    """Number and hash an event, so that it follows `previous`."""
    if previous:
        event = {"seq": previous["seq"] + 1, **body, "prev_hash": previous["event_hash"]}
    else:
        event = {"seq": 1, **body, "prev_hash": None}
    event["event_hash"] = _digest(spelt(event, sort=True))
    return event


def parsed(line: bytes) -> Data | None:
    """Return the event on this line, if it holds one."""
    try:
        event = json.loads(line.decode("utf-8-sig"))
    except (ValueError, RecursionError):
        return None
    if not isinstance(event, dict):
        return None
    for key, kind in _FIELDS.items():
        if type(event.get(key)) is not kind:
            return None
    return event


def _matches_its_hash(event: Data) -> bool:
    body = dict(event)
    stated = body.pop("event_hash")
    try:
        # The library's spelling is several times faster, and differs only for some numbers and keys.
        if stated == _digest(_library_json(body)):
            return True
        return bool(stated == _digest(spelt(body, sort=True)))
    except (ValueError, OverflowError, RecursionError):
        return False


def verify(lines: Iterable[bytes], after: Data | None = None) -> Chain:
    """Check the log's lines from its start, or from just after a given event."""
    highest = 0
    previous_hash = None
    if after:
        highest = after["seq"]
        previous_hash = after["event_hash"]
    previous_is_intact = True
    checked = 0
    problems: list[str] = []
    gaps: list[range] = []
    out_of_order: set[int] = set()

    for line in filter(bytes.strip, lines):
        checked += 1
        event = parsed(line)
        if not event:
            problems.append(_not_an_event(line, highest))
            continue
        seq = event["seq"]
        if not _matches_its_hash(event):
            highest += 1
            previous_is_intact = False
            problems.append(f"event {highest} ({event['event']}) was edited: it does not match its hash")
            continue
        if seq <= highest:
            out_of_order.add(seq)
            problems.append(f"event {seq} ({event['event']}) is out of order: it comes after event {highest}")
            continue
        if seq > highest + 1:
            gaps.append(range(highest + 1, seq))
        elif previous_is_intact and event.get("prev_hash") != previous_hash:
            problems.append(f"event {highest} was replaced: event {seq} follows from another")
        highest = seq
        previous_hash = event["event_hash"]
        previous_is_intact = True

    problems += _removals(gaps[:MAX_PROBLEMS], out_of_order)
    return Chain(highest, checked, problems[:MAX_PROBLEMS])


def _not_an_event(line: bytes, highest: int) -> str:
    problem = f"the line after event {highest} is not an event"
    if not line.endswith(b"\n"):
        problem += " (it is torn; the next append sets it aside)"
    return problem


def _removals(gaps: list[range], out_of_order: set[int]) -> list[str]:
    """Describe the gaps whose events did not all turn up later in the log."""
    problems = []
    for gap in gaps:
        turned_up = sum(seq in gap for seq in out_of_order)
        size = gap.stop - gap.start  # len() overflows on a huge number
        if turned_up >= size:
            continue
        if size == 1:
            problems.append(f"event {gap.start} was removed")
        else:
            problems.append(f"events {gap.start} to {gap[-1]} were removed")
    return problems
