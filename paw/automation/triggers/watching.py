"""File-watch triggers: gathers each agent's changes until they have been quiet for long enough."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

from paw.automation.triggers import catalogue
from paw.config.automation import Trigger, Watch, seconds
from paw.errors import PawError
from paw.hosts import host
from paw.hosts.file_watch import FileWatch
from paw.state.model import Agent
from paw.state.project import Project
from paw.system import patterns
from paw.system.watch import POLL_SECONDS

_EDITORS = ("*.sw[nopx]", "*~", ".#*", "#*#", "4913")


class Binding(NamedTuple):
    trigger: Trigger
    agent: Agent


class Gathered(NamedTuple):
    paths: set[str]
    settled_at: float


class Watching:
    """One watch on each worktree, however many triggers it serves."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.bindings: dict[tuple[str, str], Binding] = {}  # by trigger name and agent id
        self.gathered: dict[tuple[str, str], Gathered] = {}
        self.poll_seconds = POLL_SECONDS
        self._trees: dict[tuple[str, str], FileWatch] = {}  # by agent id and uid

    def arrange(self, triggers: Sequence[Trigger]) -> None:
        """Watch what these triggers need, and nothing else."""
        agents_of: dict[tuple[str, str | None], list[Agent]] = {}  # triggers of one scenario and role share them
        self.bindings = {}
        for trigger in triggers:
            audience = (catalogue.scenario_of(trigger), _watch(trigger).role)
            if audience not in agents_of:
                agents_of[audience] = catalogue.watched(self.project, trigger)
            for agent in agents_of[audience]:
                self.bindings[trigger.name, agent.id] = Binding(trigger, agent)
        self._watch_worktrees([binding.agent for binding in self.bindings.values()])
        self.gathered = {key: found for key, found in self.gathered.items() if key in self.bindings}
        shortest_debounce = min((seconds(_watch(trigger).debounce) for trigger in triggers), default=0)
        self.poll_seconds = min(max(shortest_debounce / 4, POLL_SECONDS), 1)

    def settled(self, now: float) -> list[tuple[str, str]]:
        """List the bindings whose changes have settled. They stay in `gathered` until the caller takes them."""
        for (agent_id, _), tree in self._trees.items():
            paths = tree.changed_files()
            if paths:
                self._gather(agent_id, paths, now)
        return [key for key, found in self.gathered.items() if found.settled_at <= now]

    def close(self) -> None:
        self.arrange([])

    def _watch_worktrees(self, agents: Sequence[Agent]) -> None:
        wanted = {(agent.id, agent.uid): agent for agent in agents}
        for key in self._trees.keys() - wanted.keys():
            self._trees.pop(key).close()
        for key in wanted.keys() - self._trees.keys():
            try:
                self._trees[key] = host.of(self.project).watch(wanted[key])
            except (PawError, OSError) as error:
                logging.debug("%s cannot be watched: %s", wanted[key].id, error)

    def _gather(self, agent_id: str, paths: Sequence[str], now: float) -> None:
        for key, binding in self.bindings.items():
            if binding.agent.id != agent_id:
                continue
            watch = _watch(binding.trigger)
            found = matching(watch, paths)
            if not found:
                continue
            all_found = self.gathered[key].paths if key in self.gathered else set()
            all_found.update(found)
            self.gathered[key] = Gathered(all_found, now + seconds(watch.debounce))


def matching(watch: Watch, paths: Sequence[str]) -> set[str]:
    wanted = patterns.matcher(watch.paths or ["*"])
    unwanted = patterns.matcher([*_EDITORS, *watch.ignore])
    return {path for path in paths if wanted(path) and not unwanted(path)}


def _watch(trigger: Trigger) -> Watch:
    return trigger.watch or Watch()
