"""The host that is this machine: its tmux server and its worktrees.

The CLI profiles and checkpoints are imported where they are used: they would double the start-up of `diff` and `radar`.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from paw.delivery import wake
from paw.errors import PawError
from paw.hosts import observed
from paw.hosts.observed import Observed, Uncommitted
from paw.hosts.snapshots import Contents, Snapshots
from paw.panes import live
from paw.panes.live import AgentView
from paw.progress import Progress
from paw.session import queue
from paw.state.model import Agent
from paw.state.project import Project
from paw.status import interruptions, overview
from paw.system.git import Git
from paw.system.run import parallel_map
from paw.system.watch import Tree
from paw.worktree import snapshot

if TYPE_CHECKING:
    from paw.ai_clis.screen import Screen
    from paw.branches.remotes import RemoteBranch

_TICKED_BOX = re.compile(r"^\+\s*[-*+] \[[xX]\]", re.MULTILINE)


class LocalHost:
    """See `Host` for what each method does."""

    def __init__(self, project: Project) -> None:
        self._project = project

    def refresh(self, read_screens: bool = False) -> bool:
        project = self._project
        presence = overview.current(project) if read_screens else live.look(project)
        due = {agent.id for agent in queue.due(presence)}
        found = {view.agent.id: _observed(view, view.agent.id in due) for view in presence.views}
        observed.save(project, observed.states(project), found)
        return presence.home is not None

    def refresh_worktrees(self, agents: Sequence[Agent]) -> None:
        works = parallel_map(self._uncommitted, agents)
        found = {agent.id: work for agent, work in zip(agents, works, strict=True)}
        observed.save(self._project, observed.uncommitted(self._project), found)

    def _uncommitted(self, agent: Agent) -> Uncommitted:
        if not agent.worktree.exists():
            return Uncommitted(changed=[])
        try:
            seen = snapshot.of(self._project, agent, hidden=False)
        except PawError as error:
            return Uncommitted(changed=[], unreadable=str(error))
        return Uncommitted(seen.changed)

    def screens(self, agents: Sequence[Agent]) -> dict[str, "Screen"]:
        from paw.delivery import screens

        if not agents:
            return {}
        presence = live.look(self._project)
        wanted = {agent.id for agent in agents}
        panes = {}
        for view in presence.views:
            if view.agent.id in wanted and view.pane and view.running:
                panes[view.agent.id] = view.pane
        sights = screens.capture(presence.tmux, list(panes.values()))
        return {agent_id: sights[pane.id].screen for agent_id, pane in panes.items() if pane.id in sights}

    def ticked_boxes(self, agent: Agent) -> int:
        # Unlike `git diff`, diff-index never writes the index.
        changes = Git(agent.worktree).run("diff-index", "-p", "-U0", "HEAD", "--", "*.md")
        return len(_TICKED_BOX.findall(changes.out))

    def contents(self, agent: Agent, store: Git) -> Contents | None:
        if agent.phase == "creating" or not agent.worktree.exists():
            return None
        seen = snapshot.of(self._project, agent, store.env)
        return Contents(seen.tree, [seen.head, *snapshot.merging(agent.worktree)])

    def snapshots(self, store: Git, folder: Path) -> Snapshots:
        return Snapshots(self._project, store, folder)

    def watch(self, agent: Agent) -> Tree:
        return Tree(agent.worktree)

    def deliver(self) -> None:
        wake.ensure(self._project)

    def rebase(self, agent: Agent, progress: Progress) -> str | None:
        from paw.branches import rebase

        return rebase.onto_base(self._project, agent, progress)

    def merge(self, agent: Agent, other: "RemoteBranch | None") -> str:
        from paw.branches import rebase

        return rebase.merge_in(self._project, agent, other)

    def end(self, agents: Sequence[Agent]) -> None:
        from paw.session import stopping

        stopping.end_agents(self._project, live.look(self._project), list(agents))


def _observed(view: AgentView, due: bool) -> Observed:
    pane = view.pane
    interruption = interruptions.of(view)
    return Observed(
        state=view.state,
        waiting_for=view.waiting_for,
        running=view.running,
        exit_code=int(pane.exit) if pane and pane.exit else None,
        interrupted=interruption.kind if interruption else None,
        interruption_detail=interruption.text if interruption else "",
        due=due,
    )
