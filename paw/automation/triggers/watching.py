"""File-watch triggers: gathers each agent's changes until they have been quiet for long enough."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

from paw.automation.triggers import catalogue
from paw.config.automation import Trigger, Watch, seconds
from paw.errors import PawError
from paw.state.model import Agent
from paw.state.project import Project
from paw.system import patterns
from paw.system.watch import POLL_SECONDS, Tree

_EDITORS = ("*.sw[nopx]", "*~", ".#*", "#*#", "4913")


class Binding(NamedTuple):
    trigger: Trigger
    agent: Agent


class Gathered(NamedTuple):
    paths: set[str]
    ripe_at: float


class Watching:
    """One watch on each worktree, however many triggers it serves."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.bindings: dict[tuple[str, str], Binding] = {}
        self.gathered: dict[tuple[str, str], Gathered] = {}
        self.pace = POLL_SECONDS
        self._trees: dict[tuple[str, str], Tree] = {}

    def arrange(self, triggers: Sequence[Trigger]) -> None:
        scopes = {_scope(trigger): trigger for trigger in triggers}
        agents = {scope: catalogue.watched(self.project, trigger) for scope, trigger in scopes.items()}
        wanted = {(agent.id, agent.uid): agent for found in agents.values() for agent in found}
        for key in self._trees.keys() - wanted.keys():
            self._trees.pop(key).close()
        for key in wanted.keys() - self._trees.keys():
            try:
                self._trees[key] = Tree(wanted[key].worktree)
            except (PawError, OSError) as error:
                logging.debug("%s cannot be watched: %s", key[0], error)
        self.bindings = {(one.name, agent.id): Binding(one, agent) for one in triggers for agent in agents[_scope(one)]}
        self.gathered = {key: found for key, found in self.gathered.items() if key in self.bindings}
        quickest = min((seconds(_watch(trigger).debounce) for trigger in triggers), default=0)
        self.pace = min(max(quickest / 4, POLL_SECONDS), 1)

    def ripe(self, now: float) -> list[tuple[str, str]]:
        """The bindings whose changes have settled. They stay in `gathered` until the caller takes them."""
        for (agent_id, _), tree in self._trees.items():
            if (change := tree.poll()) and change.paths:
                paths = [path for path in change.paths if tree.slow or not (tree.root / path).is_dir()]
                for key, binding in self.bindings.items():
                    if key[1] == agent_id and (found := matching(watch := _watch(binding.trigger), paths)):
                        before = self.gathered[key].paths if key in self.gathered else set()
                        before |= found
                        self.gathered[key] = Gathered(before, now + seconds(watch.debounce))
        return [key for key, found in self.gathered.items() if found.ripe_at <= now]

    def close(self) -> None:
        self.arrange([])


def matching(watch: Watch, paths: Sequence[str]) -> set[str]:
    wanted, unwanted = patterns.matcher(watch.paths or ["*"]), patterns.matcher([*_EDITORS, *watch.ignore])
    return {path for path in paths if wanted(path) and not unwanted(path)}


def _watch(trigger: Trigger) -> Watch:
    return trigger.watch or Watch()


def _scope(trigger: Trigger) -> tuple[str, str | None]:
    return trigger.name.rpartition("/")[0], _watch(trigger).role
