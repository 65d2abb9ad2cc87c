"""The link process of one host: it holds the one connection, redials, and carries every command's calls."""

import hmac
import json
import logging
import os
import socket
import threading
import time
from contextlib import suppress
from pathlib import Path

import paw
from paw.errors import PawError, Unreachable
from paw.link import build_copy, channel, records, transport, wire
from paw.link.calls import Request
from paw.relay import chores
from paw.relay.connection import Connection, connect
from paw.state.project import Project
from paw.system import files
from paw.system.run import unwind_on_signals

IDLE_SECONDS = 600  # that a link is kept for a host with nothing to do
SHORTEST_PAUSE_SECONDS = 0.5  # between tries
LONGEST_PAUSE_SECONDS = 15
STEADY_SECONDS = 60  # after a connection that lasted so long, the pauses start short again
DIAL_SECONDS = 1800  # the first connection may download and copy git-paw


def serve(project: Project, host: str) -> None:
    """Keep the link up for as long as it is needed. Return at once if another process does."""
    unwind_on_signals()
    with suppress(files.Busy, KeyboardInterrupt), project.lock(records.lock_name(host), 0.5):
        _clear_predecessor(project, host)
        log = project.folder / "hosts" / host / "link.log"
        logging.basicConfig(filename=log, filemode="w", format="%(asctime)s %(message)s")
        path = transport.socket_folder() / f"paw-link-{os.urandom(6).hex()}"
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(str(path))
            try:
                listener.listen(128)
                _Link(project, host, listener).run()
            finally:
                path.unlink(missing_ok=True)


def _clear_predecessor(project: Project, host: str) -> None:
    """Take back the word of a link process that was killed, and delete its socket."""
    earlier = records.links(project).update(host, connected=False)
    if earlier:
        Path(earlier.socket).unlink(missing_ok=True)


class _Link:
    """The main thread dials. Each command that calls is a client, and gets a thread of its own."""

    def __init__(self, project: Project, host: str, listener: socket.socket) -> None:
        self._project = project
        self._host = host
        self._listener = listener
        self._secret = os.urandom(16).hex()
        self._hurry = threading.Event()  # cuts a pause short
        self._changed = threading.Condition()  # guards the rest
        self._connection: Connection | None = None
        self._failed_tries = 0
        self._trouble = ""
        self._clients = 0
        self._used_at = time.monotonic()

    def run(self) -> None:
        self._record()
        threading.Thread(target=self._accept, daemon=True).start()
        pause = SHORTEST_PAUSE_SECONDS
        while self._is_needed():
            self._hurry.clear()
            began = time.monotonic()
            self._connect()
            if not self._has_work() and not self._clients:
                return
            if time.monotonic() - began > STEADY_SECONDS:
                pause = SHORTEST_PAUSE_SECONDS
            else:
                pause = min(pause * 2, LONGEST_PAUSE_SECONDS)
            self._hurry.wait(pause)

    def _has_work(self) -> bool:
        """Say whether the host has agents that run, or may be about to."""
        session = self._project.session
        if session and session.status != "stopped":
            return any(agent.host == self._host for agent in self._project.agents.all())
        return chores.is_overdue_to_stop(self._project, self._host)

    def _is_needed(self) -> bool:
        if not self._project.common.exists():
            return False
        if self._clients:
            return True
        session = self._project.session
        if session and session.version != paw.__version__:
            return False
        return self._has_work() or time.monotonic() < self._used_at + IDLE_SECONDS

    def _connect(self) -> None:
        """Dial, and serve the connection until it is lost or no longer needed."""
        trouble = ""
        try:
            self._project.reload()
            with connect(self._project, self._host) as connection:
                self._set_connection(connection, "")
                connection.keep_in_step(self._is_needed)
        except PawError as error:
            trouble = str(error)
        except Exception as error:
            logging.exception("the link failed")
            trouble = str(error) or type(error).__name__
        self._set_connection(None, trouble)

    def _set_connection(self, connection: Connection | None, trouble: str) -> None:
        with self._changed:
            self._connection = connection
            self._trouble = trouble
            if trouble:
                self._failed_tries += 1
            self._changed.notify_all()
            self._record()

    def _record(self) -> None:
        link = records.Link(self._listener.getsockname(), self._secret, bool(self._connection), self._trouble)
        link = link._replace(pid=os.getpid(), made_at=build_copy.made_at())
        records.links(self._project).put(self._host, link)

    def _accept(self) -> None:
        while self._listener.fileno() >= 0:
            try:
                client, _ = self._listener.accept()
            except OSError:  # as when no file can be opened. The client is still in the queue
                time.sleep(SHORTEST_PAUSE_SECONDS)
                continue
            threading.Thread(target=self._attend, args=(client,), daemon=True).start()

    def _attend(self, client: socket.socket) -> None:
        with self._changed:
            self._clients += 1
        try:
            with client, suppress(OSError, ValueError, PawError):
                self._answer(client)
        finally:
            with self._changed:
                self._clients -= 1
                self._used_at = time.monotonic()

    def _answer(self, client: socket.socket) -> None:
        """Carry out one command's call."""
        asked = json.loads(channel.Lines(client.fileno()).read(60) or b"")
        if not hmac.compare_digest(str(asked["secret"]), self._secret):
            return
        request = wire.decode(Request, asked["request"])
        reply = channel.answer(lambda: self._await_connection().carry(request))
        client.sendall(json.dumps(reply).encode() + b"\n")

    def _await_connection(self) -> Connection:
        """Return the connection. If there is none, dial now and wait for the outcome."""
        with self._changed:
            self._changed.wait_for(lambda: not self._connection or not self._connection.is_lost, 10)
            failed_before = self._failed_tries
            if not self._connection:
                self._hurry.set()
            self._changed.wait_for(lambda: self._connection or self._failed_tries > failed_before, DIAL_SECONDS)
            if not self._connection:
                raise Unreachable(self._trouble)
            return self._connection
