"""The machines on which agents run: this one, whose tmux and worktrees are at hand, and the hosts, which report.

The CLI profiles and checkpoints are imported where they are used: they would double the start-up of `diff` and `radar`.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from paw.delivery import wake
from paw.errors import PawError, Unreachable
from paw.hosts import observed
from paw.hosts.file_watch import FileWatch, LocalFiles, ReportedFiles
from paw.hosts.observed import Observed, Uncommitted
from paw.hosts.snapshots import Contents, Snapshots, reported_side
from paw.link import records, snapshots
from paw.link.calls import beside_agent
from paw.panes import live
from paw.panes.live import AgentView
from paw.progress import Progress
from paw.session import queue
from paw.state.model import Agent
from paw.state.project import Project
from paw.status import interruptions, overview
from paw.system.git import Git
from paw.system.run import parallel_map
from paw.worktree import snapshot

if TYPE_CHECKING:
    from paw.ai_clis.screen import Screen
    from paw.branches.remotes import RemoteBranch

_TICKED_BOX = re.compile(r"^\+\s*[-*+] \[[xX]\]", re.MULTILINE)


class Machines:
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
        snapshots.catch_up(self._project, agents)
        works = parallel_map(self._uncommitted, agents)
        found = {agent.id: work for agent, work in zip(agents, works, strict=True)}
        observed.save(self._project, observed.uncommitted(self._project), found)

    def _uncommitted(self, agent: Agent) -> Uncommitted:
        if agent.host:
            shot = records.shots(self._project).get(agent.id) or records.Shot()
            return Uncommitted(list(shot.changed), shot.unreadable)
        if not agent.worktree.exists():
            return Uncommitted(changed=[])
        try:
            seen = snapshot.of(self._project, agent, hidden=False)
        except PawError as error:
            return Uncommitted(changed=[], unreadable=str(error))
        return Uncommitted(seen.changed)

    def screens(self, agents: Sequence[Agent]) -> dict[str, "Screen"]:
        from paw.hosts import looks

        return looks.screens(self._project, agents) if agents else {}

    def ticked_boxes(self, agent: Agent) -> int:
        try:
            return _ticked_boxes(self._project, agent)
        except Unreachable:
            return 0

    def contents(self, agent: Agent, store: Git) -> Contents | None:
        if agent.host:
            snapshots.catch_up(self._project, [agent])
            shot = records.shots(self._project).get(agent.id)
            if shot and shot.unreadable:  # an older snapshot would pass for the present work
                raise PawError(f"on {agent.host}: {shot.unreadable}")
            side = reported_side(self._project, agent, store)
            if not side:
                return None
            parents = [side.seen.head, *side.merging]
            snapshots.bring_in(self._project, agent, parents)
            return Contents(side.seen.tree, parents)
        if agent.phase == "creating" or not agent.worktree.exists():
            return None
        seen = snapshot.of(self._project, agent, store.env)
        return Contents(seen.tree, [seen.head, *snapshot.merging(agent.worktree)])

    def snapshots(self, store: Git, folder: Path) -> Snapshots:
        return Snapshots(self._project, store, folder)

    def watch(self, agent: Agent) -> FileWatch:
        if agent.host:
            return ReportedFiles(self._project, agent)
        return LocalFiles(agent)

    def deliver(self) -> None:
        wake.ensure(self._project)

    def rebase(self, agent: Agent, progress: Progress) -> str | None:
        from paw.hosts import catching_up

        return catching_up.rebase(self._project, agent, progress)

    def merge(self, agent: Agent, other: "RemoteBranch | None", commit: str | None = None) -> str:
        from paw.hosts import catching_up

        return catching_up.merge(self._project, agent, other, commit)

    def catch_up(self, agents: Sequence[Agent]) -> None:
        snapshots.catch_up(self._project, agents)

    def end(self, agents: Sequence[Agent]) -> None:
        from paw.session import stopping

        stopping.end_agents(self._project, live.look(self._project), list(agents))


@beside_agent
def _ticked_boxes(project: Project, agent: Agent) -> int:
    # Unlike `git diff`, diff-index never writes the index.
    changes = Git(agent.worktree).run("diff-index", "-p", "-U0", "HEAD", "--", "*.md")
    return len(_TICKED_BOX.findall(changes.out))


def _observed(view: AgentView, due: bool) -> Observed:
    interruption = interruptions.of(view)
    return Observed(
        state=view.state,
        waiting_for=view.waiting_for,
        running=view.running,
        exit_code=view.exit_code,
        interrupted=interruption.kind if interruption else None,
        interruption_detail=interruption.text if interruption else "",
        due=due,
    )
