"""What the log adds up to, kept current as messages arrive so that no reader has to replay it."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from paw.state import tables
from paw.state.database import Table
from paw.state.project import Project


class Row(NamedTuple):
    """An agent's own latest report."""

    status: str
    seen_at: float
    cli: str = ""
    phase: str | None = None
    message: str | None = None
    modified_files: Sequence[str] = ()
    status_at: float = 0.0
    joined: int = 0  # for a member that git-paw did not launch: where its inbox begins


class Intent(NamedTuple):
    files: Sequence[Any]
    summary: str
    published_at: float
    valid_for_seconds: int


class Question(NamedTuple):
    agent_id: str
    text: str
    seq: int
    at: float


class Watched(NamedTuple):
    """A worktree that someone registered through `POST /watch`."""

    agent_id: str
    cli: str
    joined: int


class Progress(NamedTuple):
    at: int
    threshold: int  # kept here so that `status` need not read the config


class Break(NamedTuple):
    """Branches whose commits each pass the gates alone, and fail them together."""

    branches: Sequence[str]
    agents: Sequence[str]  # their ids
    gate: str
    output: str  # its end
    log: str
    told: bool = False


class Collision(NamedTuple):
    """Two branches whose present work does not merge, as the radar last saw them. One may be a base."""

    branches: Sequence[str]
    files: Sequence[str]
    since: float = 0.0


class PullRequest(NamedTuple):
    number: int
    state: str
    url: str = ""
    ci: str = ""  # pass, fail or pending
    review: str = ""

    def __str__(self) -> str:
        text = f"#{self.number} {self.state}"
        if self.ci:
            text += f" CI:{self.ci}"
        return text


class Reported(NamedTuple):
    """How far an agent's commits have been announced."""

    tip: str
    strays: Sequence[str] = ()  # those that it made on other branches


class Slow(NamedTuple):
    """Why a worktree gets no file events."""

    reason: str


def reported(project: Project) -> Table[Reported]:
    return project.table(tables.RADAR_REPORTED, Reported)


def slow(project: Project) -> Table[Slow]:
    """Return, by branch, the worktrees that the broker sweeps since it can get no file events for them."""
    return project.table(tables.RADAR_SLOW, Slow)


def slow_warning(branches: Sequence[str], reason: str) -> str:
    return (
        f"no file events for {', '.join(branches)} ({reason.rstrip('.')}), so the radar falls back to a slow sweep; "
        "on Linux, raise fs.inotify.max_user_watches and fs.inotify.max_user_instances; "
        "on WSL, keep the repository off Windows drives"
    )


def roster(project: Project) -> Table[Row]:
    """Return the table of what each member last reported, by its id."""
    return project.table(tables.ROSTER, Row)


def members(project: Project) -> list[dict[str, Any]]:
    """List the roster as `GET /status` serves it. An agent that has reported nothing shows what was observed."""
    rows = {}
    for agent in project.agents.all():
        seen_at = agent.activity.since or agent.created_at
        rows[agent.id] = Row(agent.activity.state, seen_at, agent.cli)
    for member, report in roster(project).items().items():
        observed = rows.get(member, report)
        rows[member] = report._replace(
            cli=observed.cli or report.cli,
            seen_at=max(report.seen_at, observed.seen_at),
        )
    return [_served(member, row) for member, row in sorted(rows.items())]


def _served(member: str, row: Row) -> dict[str, Any]:
    served = {
        "agent_id": member,
        "cli": row.cli,
        "status": row.status,
        "last_seen_seconds": int(time.time() - row.seen_at),
    }
    if row.phase:
        served["phase"] = row.phase
    return served


def intents(project: Project) -> Table[Intent]:
    return project.table(tables.INTENTS, Intent)


def live_intents(project: Project) -> dict[str, Intent]:
    """Return the intents that have not run out, by member."""
    now = time.time()
    live = {}
    for member, intent in intents(project).items().items():
        if intent.published_at + intent.valid_for_seconds > now:
            live[member] = intent
    return live


def questions(project: Project) -> Table[Question]:
    """Return the table of questions that nobody has answered."""
    return project.table(tables.QUESTIONS, Question)


def close_questions(project: Project, agent_id: str) -> None:
    """Close all of an agent's open questions."""
    for key, question in questions(project).items().items():
        if question.agent_id == agent_id:
            questions(project).delete(key)


def watched(project: Project) -> Table[Watched]:
    """Return the table of registered worktrees, by path."""
    return project.table(tables.WATCHED, Watched)


def breaks(project: Project) -> Table[Break]:
    return project.table(tables.BREAKS, Break)


def standing_breaks(project: Project) -> list[Break]:
    """List the breaks, but for those of an agent that has landed or gone since."""
    found = breaks(project).all()
    if not found:
        return []
    present = {agent.id for agent in project.agents.all() if not agent.work.landed}
    return [one for one in found if present.issuperset(one.agents)]


def collisions(project: Project) -> Table[Collision]:
    return project.table(tables.COLLISIONS, Collision)


def rivals(project: Project) -> dict[str, list[str]]:
    """Map each branch to those that it collides with."""
    found: dict[str, list[str]] = {}
    for collision in collisions(project).all():
        one, other = collision.branches
        found.setdefault(one, []).append(other)
        found.setdefault(other, []).append(one)
    return found


def pull_requests(project: Project) -> Table[PullRequest]:
    """Return the table of pull requests, by agent id."""
    return project.table(tables.PULL_REQUESTS, PullRequest)


def progressed(project: Project) -> None:
    """Note that the agents' work has just moved on, so that the wave does not count as stalled."""
    progress = Progress(int(time.time()), project.config.broker.wave_stall_minutes * 60)
    project.table(tables.WAVE, Progress).put("", progress)


def wave(project: Project) -> dict[str, Any]:
    """Say how long it is since any agent's work moved on, and whether that is too long."""
    now = int(time.time())
    last = project.table(tables.WAVE, Progress).get("") or Progress(at=now, threshold=0)
    idle = max(now - last.at, 0)
    return {
        "last_progress_unix_secs": last.at,
        "idle_seconds": idle,
        "stall_threshold_seconds": last.threshold,
        "stalled": 0 < last.threshold < idle,
    }
