"""The audit log's hash chain: how an event is spelt and sealed, and what a broken chain shows."""

import hashlib
import json
import math
from collections.abc import Iterable
from typing import Any, NamedTuple

from paw.caws.schema import Data

MAX_PROBLEMS = 20
_FIELDS = {"seq": int, "event": str, "ts": str, "data": dict, "event_hash": str}
_quick = json.JSONEncoder(ensure_ascii=False, sort_keys=True, separators=(",", ":")).encode


class Chain(NamedTuple):
    events: int  # the highest sequence number
    checked: int
    problems: list[str]


def spelt(value: Any, sort: bool = False) -> str:
    """JSON as JavaScript writes it. Sorted, keys go by UTF-16 code unit."""
    if isinstance(value, dict):
        keys = sorted(value, key=lambda key: key.encode("utf-16-be", "surrogatepass")) if sort else value
        return "{" + ",".join(f"{_quick(key)}:{spelt(value[key], sort)}" for key in keys) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(spelt(item, sort) for item in value) + "]"
    return _number(float(value)) if type(value) in (int, float) else _quick(value)


def _number(value: float) -> str:
    if not math.isfinite(value):
        raise ValueError(f"{value} is not a JSON number")
    mantissa, _, exponent = repr(abs(value)).removesuffix(".0").partition("e")
    sign, digits, power = "-" * (value < 0), mantissa.replace(".", ""), int(exponent or 0)
    if not power:
        return sign + mantissa
    if 0 < power < 21:
        return sign + digits.ljust(power + 1, "0")
    return f"{sign}0.{'0' * (-power - 1)}{digits}" if -7 < power < 0 else f"{sign}{mantissa}e{power:+}"


def encoded(text: str) -> bytes:
    return text.encode("utf-8", "backslashreplace")  # which escapes a lone surrogate as JavaScript does


def _digest(canonical: str) -> str:
    return "sha256:" + hashlib.sha256(b"caws.events.v1\0" + encoded(canonical)).hexdigest()


def sealed(body: Data, previous: Data | None) -> Data:
    """The event that follows `previous`."""
    event = {"seq": previous["seq"] + 1 if previous else 1, **body}
    event["prev_hash"] = previous["event_hash"] if previous else None
    return event | {"event_hash": _digest(spelt(event, sort=True))}


def parsed(line: bytes) -> Data | None:
    """The event on this line, if it holds one."""
    try:
        event = json.loads(line.decode("utf-8-sig"))
    except (ValueError, RecursionError):
        return None
    fits = isinstance(event, dict) and all(type(event.get(key)) is kind for key, kind in _FIELDS.items())
    return event if fits else None


def _intact(event: Data) -> bool:
    body = dict(event)
    seal = body.pop("event_hash")
    try:  # the library's spelling is several times faster, and differs only for some numbers and keys
        return bool(seal == _digest(_quick(body)) or seal == _digest(spelt(body, sort=True)))
    except (ValueError, OverflowError, RecursionError):
        return False


def verify(lines: Iterable[bytes], after: Data | None = None) -> Chain:
    """Check the log's lines from its start, or from just after a given event."""
    highest, seal = (after["seq"], after["event_hash"]) if after else (0, None)
    problems: list[str] = []
    gaps: list[range] = []
    strays: set[int] = set()
    checked, linked = 0, True
    for line in filter(bytes.strip, lines):
        checked += 1
        if not (event := parsed(line)):
            torn = "" if line.endswith(b"\n") else " (it is torn; the next append sets it aside)"
            problems.append(f"the line after event {highest} is not an event{torn}")
            continue
        seq = event["seq"]
        if not _intact(event):
            highest, linked = highest + 1, False
            problems.append(f"event {highest} ({event['event']}) was edited: it does not match its hash")
        elif seq <= highest:
            strays.add(seq)
            problems.append(f"event {seq} ({event['event']}) is out of order: it comes after event {highest}")
        else:
            if seq > highest + 1:
                gaps.append(range(highest + 1, seq))
            elif linked and event.get("prev_hash") != seal:
                problems.append(f"event {highest} was replaced: event {seq} follows from another")
            highest, seal, linked = seq, event["event_hash"], True
    for gap in gaps[:MAX_PROBLEMS]:
        if gap.stop - gap.start > sum(seq in gap for seq in strays):
            which = f"event {gap[0]} was" if gap[0] == gap[-1] else f"events {gap[0]} to {gap[-1]} were"
            problems.append(f"{which} removed")
    return Chain(highest, checked, problems[:MAX_PROBLEMS])
