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
        return f"#{self.number} {self.state}" + (f" CI:{self.ci}" if self.ci else "")


class Reported(NamedTuple):
    """How far an agent's commits have been announced."""

    tip: str
    strays: Sequence[str] = ()  # those that it made on other branches


class Slow(NamedTuple):
    reason: str


def reported(project: Project) -> Table[Reported]:
    return project.table(tables.RADAR_REPORTED, Reported)


def slow(project: Project) -> Table[Slow]:
    """By branch: the worktrees that the broker sweeps, since it can get no file events for them."""
    return project.table(tables.RADAR_SLOW, Slow)


def slow_warning(branches: Sequence[str], reason: str) -> str:
    return (
        f"no file events for {', '.join(branches)} ({reason.rstrip('.')}), so the radar falls back to a slow sweep; "
        "on Linux, raise fs.inotify.max_user_watches and fs.inotify.max_user_instances; "
        "on WSL, keep the repository off Windows drives"
    )


def roster(project: Project) -> Table[Row]:
    return project.table(tables.ROSTER, Row)


def members(project: Project) -> list[dict[str, Any]]:
    """The roster as `GET /status` serves it. An agent that has reported nothing shows what was observed."""
    rows = {
        agent.id: Row(agent.activity.state, agent.activity.since or agent.created_at, agent.cli)
        for agent in project.agents.all()
    }
    for member, row in roster(project).items().items():
        seen = rows.get(member, row)
        rows[member] = row._replace(cli=seen.cli or row.cli, seen_at=max(row.seen_at, seen.seen_at))
    return [
        {"agent_id": member, "cli": row.cli, "status": row.status, "last_seen_seconds": int(time.time() - row.seen_at)}
        | ({"phase": row.phase} if row.phase else {})
        for member, row in sorted(rows.items())
    ]


def intents(project: Project) -> Table[Intent]:
    return project.table(tables.INTENTS, Intent)


def live_intents(project: Project) -> dict[str, Intent]:
    every = intents(project).items()
    return {who: it for who, it in every.items() if it.published_at + it.valid_for_seconds > time.time()}


def questions(project: Project) -> Table[Question]:
    """Those that nobody has answered."""
    return project.table(tables.QUESTIONS, Question)


def close_questions(project: Project, agent_id: str) -> None:
    for key, question in questions(project).items().items():
        if question.agent_id == agent_id:
            questions(project).delete(key)


def watched(project: Project) -> Table[Watched]:
    """By worktree path."""
    return project.table(tables.WATCHED, Watched)


def collisions(project: Project) -> Table[Collision]:
    return project.table(tables.COLLISIONS, Collision)


def rivals(project: Project) -> dict[str, list[str]]:
    """For each branch, those that it collides with."""
    found: dict[str, list[str]] = {}
    for one, other in (collision.branches for collision in collisions(project).all()):
        found.setdefault(one, []).append(other)
        found.setdefault(other, []).append(one)
    return found


def pull_requests(project: Project) -> Table[PullRequest]:
    """By agent id."""
    return project.table(tables.PULL_REQUESTS, PullRequest)


def progressed(project: Project) -> None:
    progress = Progress(int(time.time()), project.config.broker.wave_stall_minutes * 60)
    project.table(tables.WAVE, Progress).put("", progress)


def wave(project: Project) -> dict[str, Any]:
    last, threshold = project.table(tables.WAVE, Progress).get("") or Progress(int(time.time()), 0)
    idle = max(int(time.time()) - last, 0)
    return {
        "last_progress_unix_secs": last,
        "idle_seconds": idle,
        "stall_threshold_seconds": threshold,
        "stalled": 0 < threshold < idle,
    }
