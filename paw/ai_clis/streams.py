"""Readers of what a headless CLI prints: text for the log as it goes, and an outcome at the end.

stream = ClaudeStream()
for line in output:
    log.write(stream.feed(line))
outcome = stream.finish(exit_code)
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from paw.ai_clis.transcripts import codex, tokens
from paw.ai_clis.transcripts.history import cut, tool_turn
from paw.ai_clis.transcripts.records import Record, get, parse, text_of
from paw.ai_clis.transcripts.tokens import Usage
from paw.system.text import plain

MODEL_COUNTS = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")


class Outcome(NamedTuple):
    """Usage and cost cover the whole conversation, with whatever it was resumed or forked from."""

    conversation_id: str | None
    error: str | None  # why it failed
    text: str  # the model's last answer
    usage: Usage | None
    cost_usd: float | None
    denied: tuple[str, ...]  # tools that needed an approval nobody was there to give

    @property
    def failed(self) -> bool:
        return self.error is not None


class Stream(ABC):
    def __init__(self) -> None:
        self.conversation_id: str | None = None  # known from the first event on
        self._ended = False
        self._error = ""
        self._text = ""
        self._stray = ""  # the last line that was no event, or was a passing error
        self._usage: Usage | None = None
        self._cost: float | None = None
        self._denied: list[str] = []

    @property
    def reported_error(self) -> str:
        """Return the error with which the CLI itself said that its turn ended, if any."""
        return _shown(self._error)

    def feed(self, line: bytes) -> str:
        """Render a line as whole lines of plain text, or none. One that is no event, as on stderr, is kept."""
        event = parse(line)
        if event:
            texts = list(self._read(event))
        else:
            stray = cut(line.decode(errors="replace").strip())
            self._stray = stray or self._stray
            texts = [stray]
        return rendered(texts)

    def finish(self, exit_code: int) -> Outcome:
        """Sum up the run once the CLI has exited."""
        error = self._error or self._exit_error(exit_code)
        return Outcome(
            conversation_id=self.conversation_id,
            error=_shown(error) if error else None,
            text=_shown(self._text),
            usage=self._usage,
            cost_usd=self._cost,
            denied=tuple(map(_shown, self._denied)),
        )

    def _exit_error(self, exit_code: int) -> str:
        if self._ended and not exit_code:
            return ""
        error = f"exited with status {exit_code}"
        if not self._ended:
            error += " before finishing"
        if self._stray:
            error += f": {self._stray}"
        return error

    @abstractmethod
    def _read(self, event: Record) -> Iterator[str]:
        """Take note of an event, and give its text for the log."""


class ClaudeStream(Stream):
    """`claude -p --output-format stream-json --verbose`"""

    def _read(self, event: Record) -> Iterator[str]:
        self.conversation_id = get(str, event, "session_id") or self.conversation_id
        if event.get("type") == "result":  # a sub-agent in the background adds a second one
            yield from self._result(event)
        for block in get(list, event, "message", "content"):
            kind = get(str, block, "type")
            if kind == "text" and event.get("type") == "assistant":
                yield get(str, block, "text")
            elif kind == "tool_use":
                yield _call(get(str, block, "name"), block.get("input"))
            elif kind == "tool_result":
                yield tool_output(text_of(block.get("content")))

    def _result(self, event: Record) -> Iterator[str]:
        self._ended = True
        text = get(str, event, "result")
        subtype = get(str, event, "subtype")
        if event.get("is_error") or subtype.startswith("error"):  # an API error has the subtype "success"
            self._error = text or text_of(event.get("errors")) or subtype or "failed"
            yield f"Failed: {self._error}"
        else:
            self._error = ""
            self._text = text
        for denial in get(list, event, "permission_denials"):
            self._denied.append(get(str, denial, "tool_name"))
        self._note_spending(event)

    def _note_spending(self, event: Record) -> None:
        cost = event.get("total_cost_usd")
        if isinstance(cost, int | float) and 0 <= cost < 1e9:
            self._cost = float(cost)
        models = event.get("modelUsage")  # `usage` leaves out sub-agents
        if not isinstance(models, dict):
            return
        with suppress(ValueError):
            spent = []
            for model in models.values():
                counts = tokens.counts(get(dict, model), *MODEL_COUNTS)
                spent.append(Usage(*counts))
            self._usage = tokens.add_up(spent)


class CodexStream(Stream):
    """`codex exec --json`, which reports no cost, and no tokens of sub-agents."""

    def _read(self, event: Record) -> Iterator[str]:
        match event.get("type"):
            case "thread.started":
                self.conversation_id = get(str, event, "thread_id") or None
            case "item.started" if command := get(str, event, "item", "command"):
                yield _call("shell", command)
            case "item.completed":
                yield from self._item(get(dict, event, "item"))
            case "error":  # also sent for a request that is then retried
                self._stray = reason(get(str, event, "message"))
                yield f"Error: {self._stray}"
            case "turn.failed":
                self._ended = True
                self._error = reason(get(str, event, "error", "message")) or "failed"
                yield f"Failed: {self._error}"
            case "turn.completed":
                self._ended = True
                self._error = ""
                with suppress(ValueError):
                    self._usage = codex.to_usage(get(dict, event, "usage"))

    def _item(self, item: Record) -> Iterator[str]:
        match item.get("type"):
            case "agent_message":
                self._text = get(str, item, "text")
                yield self._text
            case "command_execution":
                yield tool_output(get(str, item, "aggregated_output"))
                if code := get(int, item, "exit_code"):
                    yield tool_output(f"exit status {code}")
            case "file_change":
                for change in get(list, item, "changes"):
                    yield _call(get(str, change, "kind"), get(str, change, "path"))
            case "mcp_tool_call" | "collab_tool_call":
                yield _call(get(str, item, "tool"), item.get("arguments") or get(str, item, "prompt"))
            case "web_search":
                yield _call("search", get(str, item, "query"))
            case "error":
                yield f"Warning: {get(str, item, 'message')}"


BY_FORMAT: dict[str | None, Callable[[], Stream]] = {"claude": ClaudeStream, "codex": CodexStream}


def rendered(texts: Iterable[str]) -> str:
    """Join texts into whole lines that are safe to show."""
    return "".join(f"{_shown(text)}\n" for text in texts if text)


def reason(message: str) -> str:
    """Pick the reason out of the API's error body, which some CLIs pass on whole."""
    return get(str, parse(message), "error", "message") or message


def _call(name: str, arguments: object) -> str:
    return f"> {name} {tool_turn(name, arguments).text}"


def tool_output(text: str) -> str:
    return "\n".join(f"  {line}" for line in cut(text).splitlines())


def _shown(text: str) -> str:
    """Make text safe to show. JSON can hold half of a surrogate pair, which no file or terminal takes."""
    return plain(text.encode(errors="replace").decode())
