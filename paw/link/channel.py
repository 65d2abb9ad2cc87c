"""Calls in both directions over one pair of pipes, as lines of JSON. Each call is served in a thread of its own."""

import errno
import itertools
import json
import logging
import os
import queue
import select
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from paw.errors import Forbidden, PawError, Unreachable, UsageError

MAX_LINE_BYTES = 48 << 20
MAX_SERVED = 200  # calls at once
CALL_SECONDS = 6 * 3600  # a launch or a gate has its own deadline, and a dead link is noticed by its silence

Message = dict[str, Any]
Server = Callable[[str, Any], Any]  # is given a method and its argument


class Fault(PawError):
    """A disk or the database failed, so the same call may well work later."""


_PASSING = (errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.EROFS, errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.EAGAIN)
_ERRORS = {kind.__name__: kind for kind in (PawError, UsageError, Forbidden, Unreachable, Fault)}


class Lines:
    """Reads lines from a descriptor, and gives up when nothing at all has come for too long."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._buffer = bytearray()

    def read(self, patience: float) -> bytes | None:
        """Return the next line, or None at the end."""
        searched = 0
        while self._buffer.find(b"\n", searched) < 0:
            searched = len(self._buffer)
            if searched > MAX_LINE_BYTES:
                raise Unreachable(f"it sent a line of more than {MAX_LINE_BYTES >> 20} MiB")
            poll = select.poll()
            poll.register(self._descriptor, select.POLLIN)
            if not poll.poll(patience * 1000):
                raise Unreachable(f"it has not answered for {patience:g} s")
            data = os.read(self._descriptor, 1 << 20)
            if not data:
                return None
            self._buffer += data
        end = self._buffer.index(b"\n", searched)
        line = bytes(self._buffer[:end])
        del self._buffer[: end + 1]
        return line


def write_all(descriptor: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(descriptor, rest) :]


def answer(serve: Callable[[], Any]) -> Message:
    """Run a call, and put its result or its failure into a reply."""
    try:
        return {"result": serve()}
    except PawError as error:
        kind = next(kind.__name__ for kind in type(error).__mro__ if kind.__name__ in _ERRORS)
        return {"error": str(error), "kind": kind}
    except sqlite3.OperationalError as error:
        return {"error": str(error), "kind": "Fault"}
    except OSError as error:
        return {"error": str(error), "kind": "Fault" if error.errno in _PASSING else "PawError"}
    except Exception as error:
        logging.exception("a call over the link failed")
        return {"error": f"{type(error).__name__}: {error}", "kind": "PawError"}


def result_of(reply: Message) -> Any:
    """Return the result in a reply, or raise its failure."""
    if "error" in reply:
        raise _ERRORS.get(str(reply.get("kind")), PawError)(str(reply["error"]))
    return reply.get("result")


class Channel:
    """Each side sends an empty line now and then, so `silence` seconds without a byte mean that the link is dead."""

    def __init__(self, lines: Lines, output: int, serve: Server, silence: float) -> None:
        self.closed = threading.Event()
        self.silence = silence
        self._lines = lines
        self._output = output
        os.set_blocking(output, False)  # a write to a link that has fallen silent would never end
        self._serve = serve
        self._writing = threading.Lock()
        self._numbers = itertools.count()
        self._replies: dict[int, queue.SimpleQueue[Message | None]] = {}
        self._serving: list[threading.Thread] = []

    def call(self, method: str, argument: Any) -> Any:
        """Call the other side, and return its result."""
        number = next(self._numbers)
        self._replies[number] = queue.SimpleQueue()
        try:
            self._send({"call": number, "method": method, "argument": argument})
            reply = self._replies[number].get(timeout=CALL_SECONDS)
        except queue.Empty:
            raise PawError(f"the other machine did not finish within {CALL_SECONDS // 3600} hours") from None
        finally:
            del self._replies[number]
        if reply is None:
            raise Unreachable("the connection was lost")
        return result_of(reply)

    def run(self) -> None:
        """Serve calls and pass on replies, until the other side has gone. Raise if it fell silent."""
        threading.Thread(target=self._keep_beating, daemon=True).start()
        try:
            for message in self._messages():
                if "call" in message:
                    self._begin(message)
                elif waiting := self._replies.get(message.get("reply", -1)):
                    waiting.put(message)
        finally:
            self._close()

    def finish(self, seconds: float) -> None:
        """Let the calls that are being served come to their end."""
        deadline = time.monotonic() + seconds
        for thread in self._serving:
            thread.join(max(deadline - time.monotonic(), 0))

    def let_go(self) -> None:
        """Wait until nothing is being written, so that the descriptor may be closed."""
        self._close()
        with self._writing:
            pass

    def _close(self) -> None:
        self.closed.set()
        for waiting in list(self._replies.values()):
            waiting.put(None)

    def _messages(self) -> Iterator[Message]:
        while (line := self._lines.read(self.silence)) is not None:
            if not line:
                continue
            try:
                message = json.loads(line)
            except (ValueError, RecursionError):
                message = None
            if not isinstance(message, dict) or not isinstance(message.get("call", message.get("reply")), int):
                raise Unreachable(f"it sent something that is not git-paw's: {line[:80]!r}")
            yield message

    def _begin(self, message: Message) -> None:
        self._serving = [thread for thread in self._serving if thread.is_alive()]
        if len(self._serving) >= MAX_SERVED:
            raise Unreachable(f"it made more than {MAX_SERVED} calls at once")
        thread = threading.Thread(target=self._reply, args=(message,), daemon=True)
        self._serving.append(thread)
        thread.start()

    def _reply(self, message: Message) -> None:
        reply = answer(lambda: self._serve(str(message.get("method")), message.get("argument")))
        with suppress(Unreachable):
            try:
                self._send({"reply": message["call"], **reply})
            except (UsageError, TypeError, ValueError) as unsendable:
                self._send({"reply": message["call"], "error": str(unsendable)})

    def _keep_beating(self) -> None:
        pause = 0.25  # short at first, since the greeting may shorten `silence`
        with suppress(Unreachable):
            while not self.closed.wait(pause):
                self._write(b"\n")
                pause = min(pause * 2, self.silence / 4)

    def _send(self, message: Message) -> None:
        line = json.dumps(message).encode() + b"\n"
        if len(line) > MAX_LINE_BYTES:
            raise UsageError(f"that is more than the {MAX_LINE_BYTES >> 20} MiB that go between machines at once")
        self._write(line)

    def _write(self, data: bytes) -> None:
        rest = memoryview(data)
        poll = select.poll()
        poll.register(self._output, select.POLLOUT)
        with self._writing:
            while rest:
                if self.closed.is_set():
                    raise Unreachable("the connection was lost")
                try:
                    rest = rest[os.write(self._output, rest) :]
                except BlockingIOError:
                    poll.poll(250)
                except OSError as error:
                    raise Unreachable("the connection was lost") from error
