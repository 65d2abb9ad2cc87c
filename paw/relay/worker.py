"""The process that answers the hub on a host. It lives as long as one connection, and the agents do not need it."""

import importlib
import logging
import os
import shutil
import signal
import threading
from contextlib import ExitStack, suppress
from typing import Any

from paw.errors import Unreachable
from paw.link import install, outbox, parcels, wire
from paw.link.calls import Request, Response
from paw.link.channel import Channel, Lines, write_all
from paw.link.messages import Hello, Update
from paw.link.parcels import Part
from paw.ops.operation import Operation
from paw.relay import clone, login
from paw.relay.reporter import Reporter
from paw.session import host_clearing, host_survey
from paw.state.caller import Caller
from paw.state.model import SUPERVISOR
from paw.state.project import Project
from paw.system.run import unwind_on_signals

FIRST_SILENCE_SECONDS = 60
FINISH_SECONDS = 1800  # for a launch or a removal that was under way when the link went


def serve() -> None:
    """Talk to the hub on standard input and output. Nothing else that runs here may touch those."""
    lines = Lines(os.dup(0))
    output = os.dup(1)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    unwind_on_signals()
    write_all(output, f"\n{install.GREETING} null\n".encode())
    _Worker(lines, output).run()


class _Worker:
    def __init__(self, lines: Lines, output: int) -> None:
        self._link = Channel(lines, output, self._serve, FIRST_SILENCE_SECONDS)
        self._held = ExitStack()  # for as long as the hub is connected
        self._updating = threading.Lock()
        self._parcels = parcels.Receiver()
        self._project: Project | None = None
        self._reporter: Reporter | None = None

    def run(self) -> None:
        with suppress(Unreachable, KeyboardInterrupt):
            self._link.run()
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        with self._updating:  # so that none of this connection's follows one of the next
            self._held.close()
        self._link.finish(FINISH_SECONDS)

    def _serve(self, method: str, argument: Any) -> Any:
        if method == "survey":
            question = wire.decode(host_survey.Question, argument)
            if question.logs_in:
                login.adopt_environment()
            return wire.encode(host_survey.take(question))
        if method in ("tips", "clear"):
            request = wire.decode(host_clearing.Request, argument)
            if request.logs_in:
                login.adopt_environment()
            return host_clearing.tips(request) if method == "tips" else host_clearing.clear(request)
        if method == "hello":
            return self._greet(wire.decode(Hello, argument))
        if method == "part":
            return self._parcels.add(wire.decode(Part, argument))
        if method == "update":
            return self._update(wire.decode(Update, argument))
        return wire.encode(self._run(wire.decode(Request, argument)))

    def _greet(self, hello: Hello) -> list[str]:
        """Open the clone, take over from any earlier connection, and report. Return the commits that are here."""
        self._link.silence = hello.silence
        if hello.logs_in:
            login.adopt_environment()
        project = clone.open_or_make(hello.clone, hello.object_format)
        os.chdir(project.root)
        logging.basicConfig(filename=project.folder / "host.log", filemode="w", format="%(asctime)s %(message)s")
        self._take_over(project)
        self._project = project
        self._parcels = parcels.Receiver(project.folder)
        self._reporter = Reporter(project, self._link, hello.held)
        self._held.callback(self._reporter.close)
        self._reporter.bases.update(hello.bases)
        self._reporter.flush()
        threading.Thread(target=self._reporter.run, daemon=True).start()
        return [*project.git.refs("refs/heads", "refs/remotes").values(), project.git.commit_of("HEAD") or ""]

    def _take_over(self, project: Project) -> None:
        """End a predecessor that has not noticed the loss of its link, and clear away what it left."""
        earlier = project.holder(outbox.LOCK)
        if earlier:
            with suppress(ProcessLookupError):
                os.kill(earlier, signal.SIGTERM)
        self._held.enter_context(project.lock(outbox.LOCK, 60))
        for folder in project.folder.glob("reporter-*"):
            shutil.rmtree(folder, ignore_errors=True)
        outbox.drop_stale(project)

    def _connected(self) -> tuple[Project, Reporter]:
        if not self._project or not self._reporter or self._link.closed.is_set():
            raise Unreachable("the connection was lost")
        self._reporter.require_clone()
        return self._project, self._reporter

    def _update(self, update: Update) -> list[str]:
        with self._updating:
            project, reporter = self._connected()
            if update.shallow is not None:
                clone.set_shallow(project, update.shallow)
            self._parcels.unpack(update.objects, project.git, parcels.lfs_folder(project.git, project.common))
            reporter.bases.update(update.refs.values())
            return clone.take(project, update)

    def _run(self, request: Request) -> Response:
        """Run a function for the hub, and report what it has changed, whether or not it succeeds."""
        project, reporter = self._connected()
        function = getattr(importlib.import_module(request.module), request.function)
        if isinstance(function, Operation):  # the hub has checked its caller
            function = function.function
        function = getattr(function, "__wrapped__", function)
        agents = {agent.uid: agent for agent in project.agents.all()}
        given: dict[str, Any] = {}
        for name, value in request.arguments.items():
            if function.__annotations__[name] is Caller:
                given[name] = Caller(SUPERVISOR, "owner", value["is_ai"])
            else:
                given[name] = wire.decode(function.__annotations__[name], value, agents.get)
        lines: list[str] = []
        if request.reports_progress:
            given[request.reports_progress] = lines.append
        try:
            result = function(project, **given)
        finally:
            reporter.flush()
        return Response(wire.encode(result), lines)
