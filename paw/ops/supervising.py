"""Operations by which an orchestrator looks at its agents and settles what they cannot."""

import hashlib
import json
from collections import deque
from typing import Any, NamedTuple

from paw.automation.unattended import stuck
from paw.delivery import allow_once
from paw.errors import PawError, UsageError
from paw.link import records, snapshots
from paw.link.calls import beside_agent
from paw.mail import board, protocol, topics
from paw.ops import reports
from paw.ops.operation import once, operation
from paw.panes import live
from paw.panes.live import Presence
from paw.state import names
from paw.state.caller import Caller
from paw.state.model import SUPERVISOR, Agent
from paw.state.project import Project
from paw.system.git import INERT, Git
from paw.system.run import parallel_map
from paw.system.tmux import Pane

INBOX_LENGTH = 100


class NotRunning(PawError):
    """The session has no panes to look at."""

    exit_code = 3


class Approval(NamedTuple):
    agent: Agent | None  # None if the pane holds none
    option: object = None  # the one that was chosen; None if the prompt had gone


class Captured(NamedTuple):
    agent: Agent
    pane: Pane | None  # None on another machine
    text: str


class Report(NamedTuple):
    member: str
    status: str
    seconds_ago: int
    is_phantom: bool  # it has reported, but is neither an agent nor watched
    is_unreachable: bool  # so its report may be out of date


class Uncommitted(NamedTuple):
    agent: Agent
    files: int | None  # None if it has no worktree


class Letter(NamedTuple):
    kind: str
    sender: str
    text: str


class Advanced(NamedTuple):
    base: str
    tip: str


@operation("owner", "reads", "capture panes")
def screens(project: Project, caller: Caller, lines: int) -> list[Captured]:
    """Capture the last lines of every agent's pane."""
    found = []
    for view in _running(project).views:
        if view.state == live.UNREACHABLE:
            found.append(Captured(view.agent, None, f"({view.agent.host} is out of reach: {view.trouble})"))
        elif view.pane or view.running or view.exit_code is not None:
            found.append(Captured(view.agent, view.pane, _capture(project, view.agent, lines)))
    return found


@operation("owner", "reads", "capture panes")
def screen(project: Project, caller: Caller, pane_name: str, lines: int) -> str:
    """Capture the last lines of a pane, named by its number, its id or its agent."""
    here = _running(project)
    found = _find_pane(project, here, pane_name)
    if isinstance(found, Agent):
        return _capture(project, found, lines)
    return _last_lines(here, found, lines)


@operation("owner", "writes", "approve a prompt")
def approve(project: Project, caller: Caller, pane_name: str) -> Approval:
    """Choose the one-time Yes of the permission prompt in a pane."""
    found = _find_pane(project, _running(project), pane_name)
    if not isinstance(found, Agent):
        return Approval(None)
    is_first_try = once(project, caller, lambda: True)
    if not is_first_try:  # by now another dialog may stand there
        raise PawError("the broker restarted during this call; capture the pane before you approve again")
    return Approval(found, _allow_once(project, found))


@operation("anyone", "reads")
def last_reports(project: Project, caller: Caller) -> list[Report]:
    """List each member's last report."""
    known = {SUPERVISOR, *project.agents.items()}
    known.update(one.agent_id for one in board.watched(project).all())
    hosted = records.by_host(project.agents.all())
    unreachable = {agent.id for host in records.troubles(project, hosted) for agent in hosted[host]}
    found = []
    for row in board.members(project):
        member = row["agent_id"]
        found.append(
            Report(member, row["status"], row["last_seen_seconds"], member not in known, member in unreachable)
        )
    return found


@operation("anyone", "reads")
def uncommitted(project: Project, caller: Caller) -> list[Uncommitted]:
    """Count each agent's uncommitted files."""

    def count(agent: Agent) -> Uncommitted:
        if agent.host:
            shot = records.shots(project).get(agent.id)
            return Uncommitted(agent, len(shot.changed) if shot else None)
        if not (agent.worktree / ".git").exists():
            return Uncommitted(agent, None)
        changed = Git(agent.worktree).names(*INERT, "status", "--porcelain", "-z", "--no-renames", "-uall")
        return Uncommitted(agent, len(changed))

    agents = project.agents.all()
    snapshots.catch_up(project, agents)
    return parallel_map(count, agents)


@operation("owner", "reads", "read the supervisor's inbox")
def inbox(project: Project, caller: Caller) -> list[Letter]:
    """List the supervisor's latest unread mail and, however old they are, the questions that are still open."""
    unread = topics.scan(project, SUPERVISOR, topics.INBOX + SUPERVISOR)
    letters = {}
    for one in deque(unread, INBOX_LENGTH):
        text = f"(answered) {one.body}" if one.type == "agent.question" else one.body
        letters[one.seq] = Letter(one.type, one.sender_id, text)
    for question in board.questions(project).all():
        letters[question.seq] = Letter("agent.question", question.agent_id, question.text)
    return [letters[seq] for seq in sorted(letters)]


@operation("owner", "writes", "announce a merge")
def announce_merge(project: Project, caller: Caller, branch: str, summary: str) -> Advanced:
    """Tell the agents of a merge that `land` did not make."""
    agent = names.find(project.agents.all(), branch)
    base = agent.base if agent else project.git.current_branch()
    tip = project.git.tip(base) if base else None
    if not base or not tip:
        raise PawError(f"cannot tell which local branch {branch} was merged into; check that one out")
    message = {
        "type": "agent.advanced-main",
        "from": SUPERVISOR,
        "summary": summary,
        "merged_branch": agent.branch if agent else branch,
        "new_main_sha": tip,
        "base": base,
    }
    reports.publish(project, caller, message)
    return Advanced(base, tip)


@operation("owner", "writes", "accept a shared file")
def accept_shared_file(
    project: Project, caller: Caller, one: Agent, other: Agent, file: str, note: str | None
) -> tuple[Agent, Agent]:
    """Accept that two agents share a file, so that neither is warned of it again."""
    from paw.radar import conflicts  # it loads the trial merge

    if one.id == other.id:
        raise UsageError("name two different agents")
    once(project, caller, lambda: conflicts.acknowledge(project, one.id, other.id, file, note))
    return one, other


@operation("member", "writes")
def learn(project: Project, caller: Caller, category: str, title: str, body: dict[str, Any]) -> None:
    """Record a learning. The same one twice counts once."""
    learning: dict[str, Any] = {"category": category, "title": title, "body": body}
    digest = hashlib.blake2s(json.dumps(learning, sort_keys=True).encode(), digest_size=8).hexdigest()
    reports.publish(project, caller, protocol.learning(caller.member, **learning, id=digest))


@operation("owner", "writes", "look for stuck agents")
def detect_stuck(project: Project, caller: Caller) -> list[stuck.Finding]:
    """Check every agent for being stuck, and publish what is new."""
    _running(project)
    return list(stuck.survey(project))


@operation("owner", "writes", "look for stuck agents")
def judge_stuck(project: Project, caller: Caller, agent: Agent, evidence: stuck.Evidence) -> stuck.Finding:
    """Check one agent for being stuck, by evidence that the caller has gathered."""
    return stuck.evaluate(project, agent, evidence)


def _running(project: Project) -> Presence:
    here = live.look(project)
    if not here.home:
        raise NotRunning("the session is not running; `git paw start` recovers it")
    return here


def _find_pane(project: Project, here: Presence, name: str) -> Agent | Pane:
    """Find the agent that is meant, or else a pane that holds none.

    Numbers start again in each window, so an agent's pane goes before git-paw's own.
    """
    if not name.removeprefix("%").isdecimal():
        return project.agent(name)

    panes = [pane for pane in here.parts.values() if name in (pane.id, str(pane.position))]
    if not panes:
        raise PawError(f"there is no pane {name}; `git paw list` names the agents")
    views = [view for view in here.views if view.pane in panes]
    if len(views) > 1:
        ids = ", ".join(view.agent.id for view in views)
        raise UsageError(f"several windows have a pane {name}; name one of {ids}")
    if views:
        return views[0].agent
    return max(panes, key=lambda pane: pane.part == live.DASHBOARD)


@beside_agent
def _capture(project: Project, agent: Agent, count: int) -> str:
    here = live.look(project)
    return _last_lines(here, _pane_of(here, agent), count)


@beside_agent
def _allow_once(project: Project, agent: Agent) -> str | None:
    here = live.look(project)
    return allow_once.approve(project, here.tmux, agent, _pane_of(here, agent))


def _pane_of(here: Presence, agent: Agent) -> Pane:
    view = here.of(agent)
    if not view.pane:
        raise PawError(f"{agent.label} has no pane ({view.state})")
    return view.pane


def _last_lines(here: Presence, pane: Pane, count: int) -> str:
    text = here.tmux(["capture-pane", "-p", "-S", f"-{count}", "-t", pane.id])
    return "\n".join(text.rstrip().split("\n")[-count:])
