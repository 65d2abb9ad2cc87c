"""The link process of one host: it holds the one connection, redials, and carries every command's calls."""

import hmac
import json
import logging
import os
import socket
import threading
import time
from contextlib import suppress
from typing import Any

import paw
from paw.errors import PawError, Unreachable
from paw.link import channel, dialling, records, transport, wire
from paw.link.calls import Request
from paw.link.channel import Channel
from paw.link.messages import Hello, Report
from paw.link.outbox import Call
from paw.link.parcels import Part
from paw.relay import agents_calls, outgoing
from paw.relay.intake import Intake
from paw.relay.outgoing import Outgoing
from paw.session import stopping
from paw.state.project import Project
from paw.system import files
from paw.system.run import unwind_on_signals

IDLE_SECONDS = 600  # that a link is kept for a host with nothing to do
LONGEST_PAUSE_SECONDS = 15  # between tries
CALM_SECONDS = 10  # between looks at the refs, whose moves ring no bell
BRISK_SECONDS = 1  # the same, after something else has changed
DIAL_SECONDS = 1800  # the first connection may download and copy git-paw


def serve(project: Project, host: str) -> None:
    """Keep the link up for as long as it is needed. Return at once if another process does."""
    unwind_on_signals()
    with suppress(files.Busy, KeyboardInterrupt), project.lock(records.lock_name(host), 0.5):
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


class _Connection:
    """One session on the host, from its greeting to its loss."""

    def __init__(self, project: Project, host: str) -> None:
        self.intake = Intake(project, host)
        self._project = project
        self._host = host
        self._taking = threading.Lock()
        self._cancelled: set[str] = set()
        self._over = threading.Event()

    def serve(self, method: str, argument: Any) -> Any:
        """Answer the host. This is all that it can ask."""
        if method == "part":
            return self.intake.parcels.add(wire.decode(Part, argument))
        if method == "report":
            with self._taking:
                if self._over.is_set():
                    raise Unreachable("the connection was lost")
                return self.intake.take(wire.decode(Report, argument))
        if method == "cancel":
            return self._cancelled.add(str(argument))
        call = wire.decode(Call, argument)
        return agents_calls.do(
            self._project, self._host, call, lambda: self._over.is_set() or call.id in self._cancelled
        )

    def retry_branches(self) -> None:
        with self._taking:
            self.intake.retry_branches()

    def end(self) -> None:
        """Wait for a report that is being taken in, so that it cannot follow one of the next connection."""
        with self._taking:
            self._over.set()


class _Link:
    def __init__(self, project: Project, host: str, listener: socket.socket) -> None:
        self._project = project
        self._host = host
        self._listener = listener
        self._secret = os.urandom(16).hex()
        self._changed = threading.Condition()  # guards the next four
        self._open: tuple[Channel, Outgoing] | None = None
        self._tries = 0  # that have failed
        self._trouble = ""
        self._clients = 0
        self._used_at = time.monotonic()
        self._hurry = threading.Event()

    def run(self) -> None:
        self._record()
        threading.Thread(target=self._accept, daemon=True).start()
        pause = 0.5
        while self._is_needed():
            self._hurry.clear()
            began = time.monotonic()
            try:
                self._connect()
            except Exception as error:
                if not isinstance(error, PawError):
                    logging.exception("the link failed")
                self._fail(str(error))
            pause = 0.5 if time.monotonic() - began > 60 else min(pause * 2, LONGEST_PAUSE_SECONDS)
            if not self._has_work() and not self._clients:
                return
            self._hurry.wait(pause)

    def _has_work(self) -> bool:
        """Say whether the host has agents that run, or may be about to."""
        session = self._project.session
        if not session:
            return False
        agents = [agent for agent in self._project.agents.all() if agent.host == self._host]
        if session.status != "stopped":
            return bool(agents)
        hosted = records.hosted(self._project).items()
        return any(agent.id in hosted and hosted[agent.id].running for agent in agents)

    def _is_needed(self) -> bool:
        session = self._project.session
        if not self._project.common.exists() or (session and session.version != paw.__version__ and not self._clients):
            return False
        return self._has_work() or bool(self._clients) or time.monotonic() < self._used_at + IDLE_SECONDS

    def _connect(self) -> None:
        """Dial, and serve the connection until it is lost or no longer needed."""
        project = self._project
        project.reload()
        settings = transport.configured(project.config, self._host)
        connection = _Connection(project, self._host)
        try:
            with dialling.dial(self._host, settings, connection.serve) as link:
                reader = _Reader(link)
                try:
                    sender = Outgoing(project, self._host, link, self._greet(link, connection, not settings.command))
                    self._finish_stopping(link)
                    self._succeed(link, sender)
                    self._keep_in_step(link, sender, connection, reader)
                except Unreachable as lost:
                    raise reader.cause or lost from None
        finally:
            connection.end()

    def _greet(self, link: Channel, connection: _Connection, logs_in: bool) -> list[str]:
        project = self._project
        agents = list(connection.intake.agents().values())
        bases = outgoing.wanted_refs(project, agents, project.git.refs("refs/heads", "refs/remotes"))
        hello = Hello(
            clone=records.clone_name(project, self._host),
            object_format=project.git("rev-parse", "--show-object-format"),
            logs_in=logs_in,
            silence=link.silence,
            held=connection.intake.held(),
            bases=list(bases.values()),
        )
        held: list[str] = wire.decode(list[str], link.call("hello", wire.encode(hello)))
        return held

    def _finish_stopping(self, link: Channel) -> None:
        """End the host's CLIs if the session was stopped while it was out of reach."""
        session = self._project.session
        if session and session.status == "stopped" and self._has_work() and not self._project.holder():
            request = Request(stopping.__name__, stopping.stop_for_hub.__name__, {})
            link.call("run", wire.encode(request))

    def _keep_in_step(self, link: Channel, sender: Outgoing, connection: _Connection, reader: "_Reader") -> None:
        with self._project.db.listen() as bell:
            reader.on_end = bell.wake
            refs_due = 0.0
            while self._is_needed():
                if link.closed.is_set():
                    raise Unreachable("the connection was lost")
                with_refs = time.monotonic() >= refs_due
                sender.flush(with_refs=with_refs)
                if with_refs:
                    refs_due = time.monotonic() + CALM_SECONDS
                    connection.retry_branches()
                if bell.wait(refs_due - time.monotonic(), gather=0.03):
                    refs_due = min(refs_due, time.monotonic() + BRISK_SECONDS)

    def _succeed(self, link: Channel, sender: Outgoing) -> None:
        with self._changed:
            self._open = (link, sender)
            self._trouble = ""
            self._record()
            self._changed.notify_all()

    def _fail(self, trouble: str) -> None:
        with self._changed:
            self._open = None
            self._tries += 1
            self._trouble = trouble
            self._changed.notify_all()
            self._record()

    def _record(self) -> None:
        link = records.Link(self._listener.getsockname(), self._secret, bool(self._open), self._trouble)
        records.links(self._project).put(self._host, link)

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._attend, args=(client,), daemon=True).start()

    def _attend(self, client: socket.socket) -> None:
        """Carry out one command's call."""
        with self._changed:
            self._clients += 1
        try:
            with client, suppress(OSError, ValueError, PawError):
                asked = json.loads(channel.Lines(client.fileno()).read(60) or b"")
                if hmac.compare_digest(str(asked["secret"]), self._secret):
                    reply = channel.answer(lambda: self._carry(wire.decode(Request, asked["request"])))
                    client.sendall(json.dumps(reply).encode() + b"\n")
        finally:
            with self._changed:
                self._clients -= 1
                self._used_at = time.monotonic()

    def _carry(self, request: Request) -> Any:
        link, sender = self._await_connection()
        sender.flush(request.commits)
        return link.call("run", wire.encode(request))

    def _await_connection(self) -> tuple[Channel, Outgoing]:
        """Return the connection. If there is none, dial now and wait for the outcome."""
        with self._changed:
            self._changed.wait_for(lambda: not self._open or not self._open[0].closed.is_set(), 10)
            tries = self._tries
            self._hurry.set()
            self._changed.wait_for(lambda: self._open or self._tries > tries, DIAL_SECONDS)
            if not self._open:
                raise Unreachable(self._trouble)
            return self._open


class _Reader:
    """Runs a channel in a thread, and keeps why it ended."""

    def __init__(self, link: Channel) -> None:
        self.cause: Unreachable | None = None
        self.on_end: Any = bool
        self._link = link
        threading.Thread(target=self._run, daemon=True).start()

    def _run(self) -> None:
        try:
            self._link.run()
        except Unreachable as cause:
            self.cause = cause
        except OSError:
            pass
        self.on_end()
