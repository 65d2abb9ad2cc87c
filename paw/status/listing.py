"""Completes each agent's status for `list`, `info` and the dashboard, with what git and the transcripts say."""

from collections.abc import Callable, Mapping, Sequence

from paw.panes.live import Presence
from paw.state.model import Agent
from paw.state.project import Project
from paw.status import git_state, overview
from paw.status.agents import AgentStatus, GitState, Spent, statuses
from paw.system.run import in_parallel


def survey(project: Project, wanted: Callable[[Agent], bool] = lambda _: True) -> tuple[Presence, list[AgentStatus]]:
    """Return the session and the wanted agents, with those that need a person first."""
    presence, ends = _ask_tmux_and_git(project, wanted)
    views = [view for view in presence.views if wanted(view.agent)]
    ahead = git_state.count_ahead(project, ends)
    dirty = git_state.find_dirty(project, [view.agent for view in views], ends)

    found = []
    for status in statuses(project, views):
        agent_id = status.agent.id
        git = GitState(ahead.get(agent_id), dirty.get(agent_id))
        found.append(status._replace(git=git))
    return presence, sorted(found, key=_urgency)


def _ask_tmux_and_git(project: Project, wanted: Callable[[Agent], bool]) -> tuple[Presence, dict[str, git_state.Ends]]:
    """Ask both at once, since each call mostly waits for a program to start."""
    presences = []
    ends = {}

    def ask_tmux() -> None:
        presences.append(overview.current(project))

    def ask_git() -> None:
        agents = [agent for agent in project.agents.all() if wanted(agent)]
        ends.update(git_state.read_ends(project, agents))

    in_parallel([ask_tmux, ask_git])
    return presences[0], ends


def _urgency(status: AgentStatus) -> tuple[bool, int, bool]:
    return not status.needs_person, overview.URGENCY.index(status.state), not status.conflicts


def tokens(project: Project) -> dict[str, Spent]:
    """Count tokens by agent id, where they are known. This reads on in the transcripts, so `survey` leaves it out."""
    from paw.status.tokens import compact, counts

    spent = {}
    for agent_id, count in counts(project).items():
        if count.usage:
            spent[agent_id] = Spent(count.usage.total, count.approximate, compact(count))
    return spent


def with_tokens(found: Sequence[AgentStatus], spent: Mapping[str, Spent]) -> list[AgentStatus]:
    return [status._replace(spent=spent.get(status.agent.id, Spent())) for status in found]
