"""waitress, set up for many long polls beside a stream of small writes."""

import socket
from collections import deque
from typing import Any, NoReturn

from waitress import wasyncore
from waitress.server import create_server

from paw.delivery import spool
from paw.state.model import MAX_AGENTS

THREADS = 2 * MAX_AGENTS + 14  # every idle agent holds one in a long poll, and may have a hook under way too


class Server:
    """Publishing runs on the thread that reads the sockets. It is serial anyway, and handing the GIL to and
    from a worker at each database call would cost more than the work."""

    def __init__(self, app: Any, listener: socket.socket) -> None:
        self._channels: dict[int, Any] = {}
        self._publishing = deque[Any]()
        server: Any = create_server(
            app,
            self._channels,
            sockets=[listener],
            threads=THREADS,
            max_request_body_size=spool.MAX_BYTES,
            inbuf_overflow=spool.MAX_BYTES,
            channel_request_lookahead=1,  # which lets a long poll notice that its client has gone
            channel_timeout=3600,
            connection_limit=200,
            clear_untrusted_proxy_headers=False,  # nothing here reads them
            ident="git-paw",
        )
        self._workers, server.task_dispatcher = server.task_dispatcher, self
        self._wake = server.pull_trigger

    def add_task(self, channel: Any) -> None:
        """waitress calls this with a channel that holds a whole request."""
        if _is_quick_publish(channel.requests[0]):
            self._publishing.append(channel)
            self._wake()  # a pipelined request is added by the worker that served the one before it
        else:
            self._workers.add_task(channel)

    def run(self) -> NoReturn:
        while True:
            wasyncore.loop(timeout=30, use_poll=True, map=self._channels, count=1)
            while self._publishing:
                self._publishing.popleft().service()


def _is_quick_publish(request: Any) -> bool:
    """Say whether a request only writes a message. One that may say `done` has git look at a whole worktree."""
    if not getattr(request, "path", "").endswith("/publish"):
        return False
    stream = request.get_body_stream()
    body = stream.read()
    stream.seek(0)
    return b'"done"' not in body or b"agent.artifact" not in body
