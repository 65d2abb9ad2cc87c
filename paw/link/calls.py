"""Runs a function on a host, as `function(project, …)` with the host's own project.

Both ends run the same build, so a function goes by its name, and its annotations say how to read what crosses. The
call goes through the host's link process. That first brings the host up to date, and takes in all that the call has
changed before it answers.
"""

import functools
import json
import os
import signal
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Concatenate, NamedTuple, ParamSpec, TypeVar

from paw.errors import PawError, Unreachable
from paw.link import records
from paw.state.model import Agent
from paw.state.project import Project
from paw.system import environment
from paw.system.run import detach, own_command, parallel_map

if TYPE_CHECKING:
    import socket

P = ParamSpec("P")
R = TypeVar("R")
START_SECONDS = 30


class Request(NamedTuple):
    module: str
    function: str
    arguments: dict[str, Any]
    commits: Sequence[str] = ()  # that the host must have first
    reports_progress: str = ""  # the parameter that takes progress, if one was given


class Response(NamedTuple):
    result: Any
    progress: Sequence[str]


class Remote(NamedTuple):
    """A host, and the commits that calls need there."""

    project: Project
    host: str
    commits: Sequence[str] = ()

    def run(self, function: Callable[Concatenate[Project, P], R], *args: P.args, **kwargs: P.kwargs) -> R:
        """Run a module's function there. An agent that the host does not have is left out of a list."""
        from paw.link import wire

        function = getattr(function, "__wrapped__", function)
        given = dict(zip(function.__code__.co_varnames[1:], args, strict=False)) | kwargs
        taker = next((name for name, value in given.items() if callable(value)), "")
        progress: Any = given.pop(taker, None)
        request = Request(function.__module__, function.__name__, wire.encode(given), self.commits, taker)
        # The agents in the result may be gone from the database by then.
        known = {agent.uid: agent for agent in self.project.agents.all() if agent.host == self.host}
        response = wire.decode(Response, _ask(self.project, self.host, wire.encode(request)))
        for line in response.progress if progress else ():
            progress(line)
        known |= {agent.uid: agent for agent in self.project.agents.all() if agent.host == self.host}
        result: R = wire.decode(function.__annotations__["return"], response.result, known.get)
        return result


def beside_agent(function: Callable[Concatenate[Project, Agent, P], R]) -> Callable[Concatenate[Project, Agent, P], R]:
    """Make a function of an agent run on the machine that has its worktree and pane."""

    @functools.wraps(function)
    def routed(project: Project, agent: Agent, /, *args: P.args, **kwargs: P.kwargs) -> R:
        if agent.host and agent.phase != "queued":
            return Remote(project, agent.host).run(function, agent, *args, **kwargs)
        return function(project, agent, *args, **kwargs)

    return routed


def ensure_link(project: Project, host: str) -> None:
    """Start a host's link process, unless it is running."""
    if not project.holder(records.lock_name(host)):
        detach([*own_command(), "__link", host], cwd=project.root, env=environment.inherited())


def end_link(project: Project, host: str) -> None:
    """End a host's link process, and wait until it has gone."""
    holder = project.holder(records.lock_name(host))
    if holder:
        with suppress(ProcessLookupError):
            os.kill(holder, signal.SIGTERM)
        with project.lock(records.lock_name(host), START_SECONDS):
            pass


def on_each_host(project: Project, agents: Sequence[Agent], job: Callable[[Remote, list[Agent]], R]) -> list[R]:
    """Do a job for each host's share of these agents, side by side."""
    groups = records.by_host(agents)
    return parallel_map(lambda host: job(Remote(project, host), groups[host]), list(groups))


def _ask(project: Project, host: str, request: Any) -> Any:
    from paw.link import channel

    connection, secret = _connect(project, host)
    try:
        with connection:
            connection.sendall(json.dumps({"secret": secret, "request": request}).encode() + b"\n")
            line = channel.Lines(connection.fileno()).read(channel.CALL_SECONDS)
        if line is None:
            raise Unreachable("its link process ended")
        return channel.result_of(json.loads(line))
    except (Unreachable, OSError) as error:
        raise Unreachable(f"{host} is out of reach: {error}") from error
    except PawError as error:
        raise type(error)(f"on {host}: {error}") from error


def _connect(project: Project, host: str) -> tuple["socket.socket", str]:
    """Connect to a host's link process, starting it if need be. Also return its secret.

    One that runs an earlier build is replaced, since its host could not run this build's calls.
    """
    import socket

    from paw.link import build_copy, transport

    try:
        transport.configured(project.config, host)
    except PawError as error:  # it was taken out of the config, which must not hold up `stop` for the other agents
        raise Unreachable(str(error)) from error
    deadline = time.monotonic() + START_SECONDS
    next_start = 0.0
    with project.db.listen() as bell:
        while time.monotonic() < deadline:
            link = records.links(project).get(host)
            if link and link.made_at < build_copy.made_at():
                if project.holder(records.lock_name(host)) == link.pid:
                    with suppress(ProcessLookupError):
                        os.kill(link.pid, signal.SIGTERM)
                    next_start = 0.0
            elif link and os.path.exists(link.socket):
                connection = socket.socket(socket.AF_UNIX)
                if not connection.connect_ex(link.socket):
                    return connection, link.secret
                connection.close()
            if time.monotonic() >= next_start:  # one that was just ending may have kept the first from starting
                ensure_link(project, host)
                next_start = time.monotonic() + 1
            bell.wait(0.5)
    raise Unreachable(f"the link to {host} did not start; see {project.folder}/hosts/{host}/link.log")
