"""Completes each agent's status for `list`, `info` and the dashboard, with what git and the transcripts say."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Literal, NamedTuple

from paw.delivery.replies import Reply
from paw.errors import PawError
from paw.panes.live import AgentView, Presence
from paw.review import verdicts
from paw.state import caller
from paw.state.model import Agent
from paw.state.project import Project
from paw.status import gate_results, git_state, last_replies, overview
from paw.status.agents import AgentStatus, GitState, Spent, statuses
from paw.system.run import in_background


class Wanted(NamedTuple):
    only_starred: bool = False
    below: str | None = None  # the id of the agent whose descendants alone are wanted
    tokens: Literal["never", "if likely", "always"] = "never"


def survey(project: Project, wanted: Callable[[Agent], bool] = lambda _: True) -> tuple[Presence, list[AgentStatus]]:
    """Return the session and the wanted agents, with those that need a person first."""
    presence, ends = _ask_tmux_and_git(project, wanted)
    views = [view for view in presence.views if wanted(view.agent)]
    dirty = git_state.find_dirty(project, [view.agent for view in views], ends)
    dirty |= {view.agent.id: view.hosted.dirty for view in views if view.hosted and view.hosted.dirty is not None}
    found = _completed(project, views, ends, dirty)
    return presence, sorted(found, key=_urgency)


def rows(project: Project, wanted: Wanted) -> list[AgentStatus]:
    """Return what `list` shows of a session, if there is one."""
    if not project.session:
        return []
    descendants = {agent.id for agent in caller.descendants(project, wanted.below)} if wanted.below else set()

    def is_wanted(agent: Agent) -> bool:
        if wanted.only_starred and not agent.starred:
            return False
        return not wanted.below or agent.id in descendants

    _, found = survey(project, is_wanted)
    may_have_spent = any(status.agent.launch.conversations or status.agent.headless for status in found)
    if wanted.tokens == "always" or (wanted.tokens == "if likely" and may_have_spent):
        return with_tokens(found, tokens(project))
    return found


def survey_branches(project: Project) -> tuple[Presence, list[AgentStatus]]:
    """Return the same for every agent, oldest first, without looking into any worktree."""
    presence, ends = _ask_tmux_and_git(project, lambda _: True)
    return presence, _completed(project, presence.views, ends, {})


def _completed(
    project: Project, views: Sequence[AgentView], ends: Mapping[str, git_state.Ends], dirty: Mapping[str, bool]
) -> list[AgentStatus]:
    tips = {agent_id: end.tip for agent_id, end in ends.items()}
    counts = git_state.count_commits(project, ends)
    gates = gate_results.current(project, tips)
    replies = last_replies.current(project, [view.agent for view in views])

    found = []
    for status in statuses(project, views):
        agent_id = status.agent.id
        git = GitState(dirty=dirty.get(agent_id))
        if agent_id in ends:
            git = git._replace(
                ahead=counts[agent_id].ahead,
                behind=counts[agent_id].behind,
                pushed=ends[agent_id].pushed,
                gates=gates.get(agent_id),
                review=verdicts.state(project, status.agent, tips[agent_id]),
                tip=tips[agent_id],
            )
        reply = replies.get(agent_id, Reply())
        found.append(status._replace(git=git, reply=reply, ports=ports(project, status.agent)))
    return found


def ports(project: Project, agent: Agent) -> dict[str, int]:
    """Return the ports that an agent was given. Reading the config is slow, so that waits until there may be one."""
    task = project.tasks.get(agent.id) if agent.phase != "queued" else None
    if not task:
        return {}
    numbers = {name: int(value) for name, value in task.env.items() if value.isdecimal() and len(value) <= 5}
    if not numbers:
        return {}
    try:
        names = project.config.worktree.ports.vars
    except PawError:  # a broken config must not hide the agents
        return {}
    return {name: numbers[name] for name in names if name in numbers}


def _ask_tmux_and_git(project: Project, wanted: Callable[[Agent], bool]) -> tuple[Presence, dict[str, git_state.Ends]]:
    """Ask both at once, since each call mostly waits for a program to start."""
    agents = [agent for agent in project.agents.all() if wanted(agent)]
    ends = in_background(partial(git_state.read_ends, project, agents))
    return overview.current(project), ends()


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
