"""The board: every repository's rows, as the dashboard's feeds keep them, handed to each tab when they change."""

import hashlib
import json
import time
from collections.abc import Mapping, Sequence
from typing import Any

from paw.dashboard.feed import Pace
from paw.dashboard.feeds import Feeds
from paw.dashboard.picture import Health, Repository, Row, combined
from paw.errors import PawError
from paw.ops import board, queue
from paw.review.patch import visible
from paw.state.model import Task
from paw.status import wording
from paw.status.agents import AgentStatus
from paw.system.text import jsonable, one_line, plain
from paw.web.app import has_hung_up
from paw.web.calls import Call
from paw.web.jobs import Jobs
from paw.web.news import News
from paw.web.recent import Recent

LONGEST_WAIT_SECONDS = 10  # the page takes a longer silence to mean that it has lost the server
GLANCE_SECONDS = 0.5  # between two looks at whether the tab has gone, and at the output of a running job
_EAGER = Pace(least_seconds=0.05, times_the_work=1)


class Board:
    def __init__(self, news: News, jobs: Jobs) -> None:
        self._news = news
        self._jobs = jobs
        self._latest: Recent[tuple[dict[str, Any] | None, str]] = Recent(1)  # by the count of news
        self._feeds = Feeds(None, news.announce, _EAGER)
        self._feeds.show((), everywhere=True)

    def await_change(self, call: Call) -> dict[str, Any]:
        """Wait for news since the count `seen`. The board is left out if it is the one that has `digest`.

        With `look`, the sessions that may lag are read again.
        """
        if call.flag("look") and self._may_lag():
            self._feeds.hasten()
        seen = call.number("seen", 0)
        if seen:
            self._wait(seen)
        count = self._news.count
        sessions, sessions_digest = self._latest.get(count, self._sessions)
        jobs = jsonable(self._jobs.listed())
        document = sessions | {"jobs": jobs} if sessions else None
        digest = _digest([sessions_digest, jobs])
        if digest == call.text("digest", ""):
            document = None
        return {"count": count, "digest": digest, "now": time.time(), "board": document}

    def row(self, key: str) -> Row:
        picture = self._feeds.picture
        for row in picture.rows if picture else ():
            if row.key == key:
                return row
        raise PawError("that agent has been removed")

    def _may_lag(self) -> bool:
        """Say whether a session has no broker, without which a commit or an edit rings no bell."""
        picture = self._feeds.picture
        return any(health.broker != "up" for health in picture.sessions.values()) if picture else False

    def _wait(self, seen: int) -> None:
        deadline = time.monotonic() + LONGEST_WAIT_SECONDS
        while not self._news.wait(seen, GLANCE_SECONDS):
            if self._jobs.is_busy or has_hung_up() or time.monotonic() > deadline:
                return

    def _sessions(self) -> tuple[dict[str, Any] | None, str]:
        """Describe the sessions, once there is something to show, and return that with its digest."""
        picture = self._feeds.picture
        if not picture and not self._feeds.trouble:
            return None, ""
        picture = picture or combined([])
        tasks = {repository: repository.project.tasks.items() for repository in picture.sessions}
        described = {
            "repositories": [_repository(*session) for session in picture.sessions.items()],
            "rows": [_row(row, tasks[row.repository]) for row in picture.rows],
            "trouble": plain(self._feeds.trouble),
        }
        return described, _digest(described)


def _digest(document: object) -> str:
    return hashlib.blake2s(json.dumps(document).encode()).hexdigest()


def _repository(repository: Repository, health: Health) -> dict[str, Any]:
    project, caller = repository
    links = [link._replace(about=_all_visible(link.about)) for link in board.links(project, caller)]
    return {
        "key": project.key,
        "name": visible(project.name),
        "status": health.here.status,
        "broker": health.broker,
        "links": jsonable(links),
        "runs": jsonable(queue.runs(project, caller)),
    }


def _row(row: Row, tasks: Mapping[str, Task]) -> dict[str, Any]:
    task = tasks.get(row.agent.id) if row.agent else None
    questions = [{"key": key, "text": plain(question.text)} for key, question in row.questions.items()]
    return {
        "key": row.key,
        "repository": row.repository.project.key,
        "label": visible(row.label),
        "state": row.state,
        "remark": plain(_remark(row.status) if row.status else row.remark),
        "task": one_line(task.prompt, 140) if task else "",
        "since": row.since,
        "urgent": row.urgent,
        "cli": row.cli,
        "at_dialog": row.at_dialog,
        "questions": questions,
        "agent": _agent(row.status) if row.status else None,
    }


def _remark(status: AgentStatus) -> str:
    """Word an agent's remark without what the page shows as signs: its conflicts, and that it is done or verified."""
    agent = status.agent._replace(work=status.agent.work._replace(done_tip=None))
    reported = None if status.reported == "verified" else status.reported
    return wording.remark(status._replace(agent=agent, conflicts=(), breaks_with=(), reported=reported))


def _agent(status: AgentStatus) -> dict[str, Any]:
    agent = status.agent
    return {
        "id": agent.id,
        "uid": agent.uid,
        "branch": agent.branch,
        "base": visible(agent.base),
        "host": agent.host,
        "group": agent.group,
        "picked": status.picked,
        "model": agent.model,
        "done": status.done,
        "rejected": status.rejected,
        "interrupted": bool(status.interruption),
        "conflicts": status.conflicts,
        "breaks_with": status.breaks_with,
        "request": wording.pull_request(status),
        "request_url": status.pull_request_url,
        "reply": plain(status.reply.text),
        "reply_id": reply_id(status.reply.text),
        "last_words": wording.last_words(status),
        "unread": status.reply.unread,
        "ports": dict(status.ports),
        "tokens": status.spent.tokens_text,
        **status.git._asdict(),
    }


def reply_id(text: str) -> str:
    """Name a reply, so that the page can say which one the person has seen."""
    return hashlib.blake2s(ascii(text).encode(), digest_size=8).hexdigest()


def _all_visible(texts: Sequence[str]) -> list[str]:
    return [visible(text) for text in texts]
