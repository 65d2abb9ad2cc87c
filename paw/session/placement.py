"""Decides on which machine each new agent runs, and finds out before any side effect whether it can."""

from collections import Counter
from collections.abc import Sequence

from paw.ai_clis import registry
from paw.config.hosts import AUTO, LOCAL
from paw.errors import PawError
from paw.link.calls import Remote
from paw.session import queue
from paw.state.model import MAX_AGENTS, Agent, Session, Task
from paw.state.project import Project
from paw.system.run import parallel_map


class Placer:
    """A host is a name, or None for this machine. With `preview`, no host is asked anything."""

    def __init__(self, project: Project, session: Session, present: Sequence[Agent], preview: bool) -> None:
        self.warnings: list[str] = []
        self._project = project
        self._session = session
        self._preview = preview
        self._present = {agent.id: agent for agent in present}
        self._load = Counter(agent.host for agent in present if not queue.finished(agent))
        self._problems: dict[tuple[str | None, str], PawError | None] = {}  # by host and CLI

    def place(self, task: Task, cli: str) -> str | None:
        """Return the host for a task, or say why it cannot run there."""
        wanted = self._wanted(task)
        host = self._roomiest(cli) if wanted == AUTO else wanted
        problem = self._problem(host, cli)
        if problem:
            raise problem
        self._load[host] += 1
        return host

    def _wanted(self, task: Task) -> str | None:
        """Keep a fork with its conversation, and an agent's children within its own limits."""
        asked = None if task.host == LOCAL else task.host
        if task.parent and task.parent not in self._present:  # it was removed while its call waited for the lock
            raise PawError(f"{task.parent} has been removed, and can add no agent")
        relatives = [self._present[name] for name in (task.parent, task.fork_of) if name in self._present]
        if not relatives:
            return asked
        host = relatives[0].host
        is_elsewhere = task.host not in (None, AUTO) and asked != host
        if is_elsewhere or any(other.host != host for other in relatives):
            raise PawError(f"this agent can only run beside {relatives[0].label}, on {host or 'this machine'}")
        return host

    def _roomiest(self, cli: str) -> str | None:
        """Choose the machine with the most free places, of those that can run this CLI."""
        limits: dict[str | None, int] = {None: MAX_AGENTS}
        limits |= {name: host.max_agents for name, host in self._project.config.hosts.items() if host.max_agents}
        hosts = list(limits)
        problems = parallel_map(lambda host: self._problem(host, cli), hosts)
        able = [host for host, problem in zip(hosts, problems, strict=True) if not problem]
        if not able:
            raise PawError("\n".join([f"no machine can run {cli}:", *map(str, problems)]))
        for problem in filter(None, problems):
            warning = f"a machine was left out: {problem}"
            if warning not in self.warnings:
                self.warnings.append(warning)
        return max(able, key=lambda host: limits[host] - self._load[host])

    def _problem(self, host: str | None, cli: str) -> PawError | None:
        if (host, cli) not in self._problems:
            try:
                self._check(host, cli)
            except PawError as problem:
                self._problems[host, cli] = problem
            else:
                self._problems[host, cli] = None
        return self._problems[host, cli]

    def _check(self, host: str | None, cli: str) -> None:
        project = self._project
        if not host:
            registry.require(project.config, cli)
            return
        from paw.session import host_setup

        setup = host_setup.of(project, host)
        if not self._session.broker:
            raise PawError(f"an agent on {host} needs the broker, and `[broker] enabled` is false for this session")
        if not project.config.hosts[host].max_agents:
            raise PawError(f"{host} takes no agents, since its max_agents is 0")
        if not self._preview:
            Remote(project, host).run(host_setup.require_cli, setup, cli)
