"""The merge queue, and what the gates print."""

from paw.ops import queue
from paw.system.text import plain
from paw.web.calls import Call


def merge_queue(call: Call) -> queue.Queue:
    found = queue.queue(call.project, call.caller)
    return found._replace(entries=[entry._replace(detail=plain(entry.detail)) for entry in found.entries])


def output(call: Call) -> queue.Output:
    """Read a run's output, by default the latest's: its end, or what has come since `offset`."""
    offset = call.number("offset") if call.has("offset") else None
    return queue.gate_output(call.project, call.caller, call.text("run", "") or None, offset)
