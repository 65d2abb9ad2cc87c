"""Watches the agents' pull requests, and tells each agent what needs its attention.

What has been seen and what has yet to be told are saved in one transaction, so nothing is lost or repeated.
"""

import logging
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from paw.automation import notices
from paw.automation.pull_requests import held_comments
from paw.automation.pull_requests.news import CALM, URGENT, Watch, advanced, is_by, quoted, signature, wanted
from paw.branches import proposals
from paw.config.automation import PrWatch, seconds
from paw.errors import PawError
from paw.mail import board
from paw.state import tables, trust
from paw.state.database import Table
from paw.state.model import SUPERVISOR, Agent
from paw.state.project import Project
from paw.system.gh import Comment, GitHub, Pull, RateLimited
from paw.system.text import one_line

LOOK_SECONDS = 5  # between looks for a push
HURRY_SECONDS = 120  # after a push or a turn, when a pull request or a check is likely to appear
STUCK_SECONDS = 600  # after this long with no change, a pending check is looked at less and less often
LONGEST_PAUSE = 900
MOST_NOTICES = 5
NOTICE_WINDOW = 1800
_HOW_TO_PUSH = (
    "To push a fix, commit it and run `.git-paw/scripts/broker.sh done`: git-paw pushes it once it passes the gates. "
    "For a conflict, run `.git-paw/scripts/broker.sh sync` first."
)
_NEEDED_ACCESS = "A token from `gh auth login` can read more than a fine-grained one."


class Trouble(NamedTuple):
    cause: str


def trouble(project: Project) -> str | None:
    """Say why the last look at GitHub failed, if it did."""
    found = _troubles(project).get("")
    return found.cause if found else None


class Watcher:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.watches = project.table(tables.PR_WATCH, Watch)
        self._github: GitHub | None = None
        self._settings: PrWatch | None = None
        self._pushes_seen: object = None
        self._turns_seen: object = None
        self._found: object = None
        self._polled_at = 0.0
        self._changed_at = 0.0  # when GitHub's answer last differed
        self._hurry_until = 0.0
        self._pause = 0.0  # after a failure

    def step(self, now: float) -> float | None:
        """Do what is due. Returns the seconds until the next step, or None while the watch is off."""
        settings = self.project.config.pr_watch
        agents = [agent for agent in self.project.agents.all() if agent.phase in ("ready", "stopped")]
        if settings != self._settings:
            self._adopt(trust.settings(self.project, "pr_watch").pr_watch)
        if not settings.enabled:
            watched = proposals.watched(self.project)
            agents = [agent for agent in agents if agent.id in watched]
            if not agents:
                return None
        self._hurry_after_activity(agents, now)
        interval = self._pause or self._pace(settings, agents, now)
        if not 0 <= now - self._polled_at < interval:
            self._polled_at = now
            self._poll_or_back_off(agents, now)
        for agent_id, watch in self.watches.items().items():
            if watch.untold:
                self._tell(agent_id, now)
        return min(LOOK_SECONDS, seconds(settings.poll_pending))

    def poll(self, agents: Sequence[Agent], now: float) -> None:
        self._enrol(agents, now)
        if not agents:
            return
        if not self._github:
            self._github = GitHub(self.project.root)
        github = self._github
        known_refusals = len(github.refusals)
        found = github.pulls([agent.branch for agent in agents], cache(self._remote_owners))
        if found != self._found:
            self._found = found
            self._changed_at = now
        failures = []
        for agent in agents:
            if agent.branch not in found:
                continue
            try:
                self._follow(github, agent, _current(agent, found[agent.branch]))
            except RateLimited:
                raise
            except PawError as error:
                failures.append(error)
        for refusal in github.refusals[known_refusals:]:
            text = f"Part of the pull requests cannot be read: {one_line(refusal)}. {_NEEDED_ACCESS}"
            notices.post(self.project, held_comments.SENDER, SUPERVISOR, text)
        if failures:
            raise failures[0]

    def _remote_owners(self) -> set[str]:
        """Return the accounts that the person pushes to, in lower case."""
        remotes = self.project.git("remote", "-v").lower()
        return set(re.findall(r"[:/]([^/:\s]+)/[^/\s]+/? \(push\)", remotes))

    def _adopt(self, settings: PrWatch) -> None:
        """Start afresh under new settings, and release the comments whose authors they trust."""
        project = self.project
        if not settings.enabled and not proposals.watched(project):
            for table in (self.watches, board.pull_requests(project), _troubles(project)):
                table.clear()
        freed = [
            held
            for held in held_comments.table(project).all()
            if held_comments.trusted(settings, held) and project.agents.get(held.agent_id)
        ]
        self._settings = settings
        self._github = None
        self._polled_at = 0
        self._pause = 0
        if held_comments.release(project, freed):
            notices.deliver(project, {held.agent_id for held in freed}, resume=True)

    def _hurry_after_activity(self, agents: Sequence[Agent], now: float) -> None:
        """Look at once after a push, and more often after a push or a turn of an agent with no pull request yet."""
        known = board.pull_requests(self.project).items()
        pushes = self._pushes(agents)
        turns = [agent.activity.turns for agent in agents if agent.id not in known]
        pushed = pushes != self._pushes_seen
        if pushed and not self._pause:
            self._polled_at = 0
        if pushed or turns != self._turns_seen:
            self._hurry_until = now + HURRY_SECONDS
        self._pushes_seen = pushes
        self._turns_seen = turns

    def _pushes(self, agents: Sequence[Agent]) -> object:
        """Return a value that changes with each push, without asking git."""
        remotes = list(map(str, self.project.common.glob("refs/remotes/*")))
        signs: list[object] = [agent.id for agent in agents]
        for agent in agents:
            for remote in remotes:
                with suppress(OSError):
                    signs.append(os.stat(f"{remote}/{agent.branch}").st_mtime_ns)
        return signs

    def _pace(self, settings: PrWatch, agents: Sequence[Agent], now: float) -> float:
        """Return the seconds between two looks at GitHub: few while a change is likely, and otherwise many."""
        pulls = board.pull_requests(self.project).all()
        live = [pull for pull in pulls if pull.state in ("open", "draft")]
        all_closed = not live and len(pulls) >= len(agents)
        calm = seconds(settings.poll_merged if all_closed else settings.poll_terminal)
        brisk = seconds(settings.poll_pending)
        still = now - self._changed_at
        if now < self._hurry_until:
            return min(brisk, calm)
        if any(pull.ci == "pending" for pull in live):
            return min(brisk * max(still / STUCK_SECONDS, 1), calm)
        return calm

    def _poll_or_back_off(self, agents: Sequence[Agent], now: float) -> None:
        """Poll. After a failure, tell the supervisor once, and pause for twice as long each time."""
        project = self.project
        try:
            self.poll(agents, now)
        except PawError as error:
            least = 60 if isinstance(error, RateLimited) else seconds(project.config.pr_watch.poll_pending)
            self._pause = max(min(self._pause * 2, LONGEST_PAUSE), least)
            logging.warning("pull requests could not be read: %s", error)
            with project.db.transaction():
                if not trouble(project):
                    notices.post(project, held_comments.SENDER, SUPERVISOR, f"Pull requests cannot be read: {error}")
                _troubles(project).put("", Trouble(str(error)))
        else:
            self._pause = 0
            _troubles(project).clear()

    def _enrol(self, agents: Sequence[Agent], now: float) -> None:
        """Keep one watch for each of these agents, and none for an agent that has gone."""
        project = self.project
        with project.db.transaction():
            uids = {agent.id: agent.uid for agent in project.agents.all()}
            gone = [key for key, watch in self.watches.items().items() if uids.get(key) != watch.uid]
            for agent_id in gone:
                self.watches.delete(agent_id)
            if gone:
                held_comments.forget(project, gone)
            for agent in agents:
                if not self.watches.get(agent.id):
                    self.watches.put(agent.id, Watch(agent.uid, int(now)))

    def _follow(self, github: GitHub, agent: Agent, pull: Pull | None) -> None:
        """Fetch what has changed in an agent's pull request, and save it as news."""
        project = self.project
        watch = self.watches.get(agent.id)
        if not pull or not watch:
            self.watches.update(agent.id, since=0)  # all that is said on a pull request yet to come is news
            return
        if pull.number != watch.number:
            said = {key: text for key, text in watch.untold.items() if key not in URGENT + CALM}
            watch = Watch(watch.uid, watch.since, pull.number, untold=said, told_at=watch.told_at, seen=watch.seen)
        asks_checks = pull.ci == "fail" and not pull.closed_at and pull.checks_mark != watch.checks_mark
        checks = github.checks(pull.number) if asks_checks else None
        comments = github.comments(pull.number) if pull.comments_mark != watch.comments_mark else []
        with project.db.transaction():
            if not project.agents.get(agent.id):
                return
            watch = advanced(project.config.pr_watch, watch, pull, checks)
            watch = self._with_comments(agent, pull, watch, comments)
            self.watches.put(agent.id, watch)
            shown = board.PullRequest(pull.number, pull.state, pull.url, watch.ci, pull.review)
            board.pull_requests(project).put(agent.id, shown)

    def _with_comments(self, agent: Agent, pull: Pull, watch: Watch, comments: Sequence[Comment]) -> Watch:
        """Add each new comment that is of interest to the news, or hold it if its author is not trusted."""
        settings = self.project.config.pr_watch
        seen = dict.fromkeys(watch.seen)
        untold = dict(watch.untold)
        for comment in comments:
            key = f"{comment.kind} {comment.id}"
            is_new = key not in seen and comment.at >= watch.since
            if is_new and wanted(settings, comment) and not is_by(agent.id, comment):
                if held_comments.trusted(settings, comment):
                    untold[key] = quoted(pull, comment)
                else:
                    held_comments.hold(self.project, agent.id, pull.number, comment, quoted(pull, comment))
            seen[key] = None
        return watch._replace(seen=list(seen), untold=untold, comments_mark=pull.comments_mark)

    def _tell(self, agent_id: str, now: float) -> None:
        try:
            with self.project.db.transaction():
                must_resume = self._post_news(agent_id, now)
            if must_resume:
                notices.deliver(self.project, [agent_id], resume=True)
        except PawError as error:
            logging.warning("news of its pull request waits for %s: %s", agent_id, error)

    def _post_news(self, agent_id: str, now: float) -> bool:
        """Post a batch of news, unless the agent has had too much lately. Say whether it is worth resuming it for."""
        settings = self.project.config.pr_watch
        watch = self.watches.get(agent_id)
        if not watch or not self.project.agents.get(agent_id):
            return False
        recent = [at for at in watch.told_at if 0 <= now - at < NOTICE_WINDOW]
        if len(recent) >= MOST_NOTICES:
            return False
        if recent and now - recent[-1] < seconds(settings.debounce):
            return False

        urgent_first = sorted(watch.untold, key=lambda subject: subject not in URGENT)
        batch = urgent_first[: notices.BATCH]
        wakes = batch[0] in URGENT or watch.told < settings.max_notifications_per_pr
        text = "\n\n".join(watch.untold[subject] for subject in batch)
        needs_action = any(subject not in CALM for subject in batch)
        proposal = proposals.table(self.project).get(agent_id)
        if needs_action and proposal and proposal.automatic:
            text += f"\n\n{_HOW_TO_PUSH}"
        if any(subject not in URGENT + CALM for subject in batch):
            text += f"\n\nIf you reply there, make this your last line: {signature(agent_id)}"
        notices.post(self.project, held_comments.SENDER, agent_id, text, wakes)
        rest = {subject: news for subject, news in watch.untold.items() if subject not in batch}
        self.watches.update(agent_id, untold=rest, told_at=[*recent, now], told=watch.told + 1)
        return wakes and needs_action and not watch.ended


def _current(agent: Agent, pulls: Sequence[Pull]) -> Pull | None:
    """Pick the newest open pull request, or else the newest that was closed in this agent's lifetime."""
    still_open = [pull for pull in pulls if not pull.closed_at]
    closed = [pull for pull in pulls if pull.closed_at and pull.closed_at >= agent.created_at]
    return next(iter(still_open + closed), None)


def _troubles(project: Project) -> Table[Trouble]:
    return project.table(tables.PR_WATCH_TROUBLE, Trouble)
