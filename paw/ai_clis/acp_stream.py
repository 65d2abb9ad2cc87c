"""Reads what a CLI sends over the Agent Client Protocol (ACP): text for the log, and an outcome for each turn."""

import json
from collections.abc import Iterator

from paw.ai_clis import streams
from paw.ai_clis.streams import Stream
from paw.ai_clis.transcripts.records import Record, get
from paw.system.text import one_line

_EARLY_STOPS = {
    "max_tokens": "the model's answer reached its greatest length",
    "max_turn_requests": "the turn made too many requests",
    "refusal": "the model refused to go on",
    "cancelled": "the turn was cancelled",
}


class AcpStream(Stream):
    """The updates of one conversation. It reports no tokens: the CLIs disagree on what their counts cover."""

    def __init__(self, error_prefix: str = "") -> None:
        super().__init__()
        self._error_prefix = error_prefix
        self._calls: dict[str, Record] = {}  # all that is known of each unfinished tool call, by its id
        self._announced: set[str] = set()
        self._open_line = ""  # the end of the answer, which is shown once it is a whole line
        self._last_chunk = ""

    def begin_turn(self) -> None:
        self._ended = False
        self._error = ""
        self._text = ""
        self._stray = ""
        self._last_chunk = ""
        self._denied = []

    def end_turn(self, stop_reason: str) -> str:
        """Take note that the CLI has ended its turn, and render what was left."""
        self._ended = True
        if stop_reason != "end_turn":
            self._error = _EARLY_STOPS.get(stop_reason, stop_reason)
        elif self._error_prefix and self._last_chunk.startswith(self._error_prefix):
            self._error = self._last_chunk.removeprefix(self._error_prefix)
        return streams.rendered(self._close_line())

    def fail_turn(self, error: str) -> str:
        """Take note that the CLI has answered with an error, and render what was left."""
        self._ended = True
        self._error = error
        return streams.rendered(self._close_line())

    def update(self, update: Record) -> str:
        """Render one update as whole lines of plain text, or none."""
        return streams.rendered(self._read(update))

    def asking(self, call: Record) -> tuple[str, str]:
        """Return a name for the tool call that needs permission, and an account of all that it would do."""
        known = self._merged(call)
        self._announced.add(get(str, known, "toolCallId"))
        lines = [*self._close_line(), _heading(known)]
        arguments = known.get("rawInput")
        changes = [part for part in get(list, known, "content") if get(str, part, "type") == "diff"]
        if arguments and not changes:
            lines.append(f"  {json.dumps(arguments, ensure_ascii=False)}")
        lines += [f"  {line}" for line in _content(known).splitlines()]
        for change in changes:
            lines += _diff(change)
        # Leaving out an escape sequence would leave out the code that stands inside it.
        shown = [line.replace("\x1b", "␛") for line in lines]
        return one_line(_name(known), 200), streams.rendered(shown)

    def refused(self, name: str) -> None:
        """Take note that the person did not allow a tool call. What was said before it is no final answer."""
        self._denied.append(name)
        self._text = ""

    def _read(self, event: Record) -> Iterator[str]:
        match event.get("sessionUpdate"):
            case "agent_message_chunk":
                yield from self._chunk(get(str, event, "content", "text"))
            case "tool_call" | "tool_call_update":
                yield from self._tool_call(event)
            case "usage_update":
                self._note_cost(get(dict, event, "cost"))

    def _chunk(self, text: str) -> Iterator[str]:
        if not text:
            return
        self._last_chunk = text
        self._text += text
        whole_lines, newline, self._open_line = (self._open_line + text).rpartition("\n")
        if newline:
            yield whole_lines or " "

    def _close_line(self) -> list[str]:
        line = self._open_line
        self._open_line = ""
        return [line]

    def _tool_call(self, event: Record) -> Iterator[str]:
        """Show a call once it runs, since a pending one may lack its arguments, and its output once it is over."""
        call_id = get(str, event, "toolCallId")
        if call_id not in self._calls:
            yield from self._close_line()
            self._text = ""
            self._last_chunk = ""
        call = self._merged(event)
        status = call.get("status", "pending")
        if status != "pending" and call_id not in self._announced:
            self._announced.add(call_id)
            yield _heading(call)
        if status in ("completed", "failed"):
            del self._calls[call_id]
            self._announced.discard(call_id)
            yield streams.tool_output(_content(call))
        if status == "failed":
            yield streams.tool_output("failed")

    def _merged(self, event: Record) -> Record:
        """Return all that is known of a tool call. An update holds only what has changed."""
        call = self._calls.setdefault(get(str, event, "toolCallId"), {})
        call.update({key: value for key, value in event.items() if value is not None})
        return call

    def _note_cost(self, cost: Record) -> None:
        amount = cost.get("amount")
        if cost.get("currency") == "USD" and isinstance(amount, int | float) and 0 <= amount < 1e9:
            self._cost = float(amount)


def error_text(message: str, data: object) -> str:
    """Pick the reason out of an error reply, whose message may say no more than "Internal error"."""
    return streams.reason(get(str, data, "details") or message) or "failed"


def _name(call: Record) -> str:
    """Name a call by its command where it has one, since a title may be the model's own description."""
    return get(str, call, "rawInput", "command") or get(str, call, "title") or "a tool"


def _heading(call: Record) -> str:
    return f"> {get(str, call, 'kind') or 'tool'} {_name(call)}"


def _content(call: Record) -> str:
    texts = [get(str, part, "content", "text") for part in get(list, call, "content")]
    return "\n".join(filter(None, texts))


def _diff(change: Record) -> list[str]:
    import difflib

    path = get(str, change, "path")
    before = get(str, change, "oldText").splitlines()
    after = get(str, change, "newText").splitlines()
    return [f"  {line}" for line in difflib.unified_diff(before, after, path, path, lineterm="")]
