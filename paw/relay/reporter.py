"""On a host: tells the hub whatever has changed here, and hands it the agents' calls in order."""

import os
import shutil
import signal
import threading
import time
from collections.abc import Mapping, Sequence
from typing import Any

from paw.errors import PawError, Unreachable
from paw.link import channel, outbox, wire
from paw.link.channel import Channel, Fault
from paw.link.messages import Ending, Held, Report, Said, Seen
from paw.link.outbox import Call
from paw.link.records import Shot
from paw.mail import deliveries
from paw.mail.deliveries import FROM_HUB
from paw.panes import live
from paw.relay import clone, hosts_calls
from paw.relay.hosts_work import News, Work
from paw.state.project import Project
from paw.status import last_replies, listing, overview

LOOK_SECONDS = 5  # nothing announces a pane that was killed


class Reporter:
    """Remembers what the hub has taken in on this connection. `held` is what it had before that."""

    def __init__(self, project: Project, link: Channel, held: Mapping[str, Held]) -> None:
        self._project = project
        self._link = link
        self._turn = threading.Lock()
        self._work = Work(project, link, held)
        self._questions = hosts_calls.Questions(project, link)
        self._seen: dict[str, Seen] | None = None  # by uid
        self._ended: set[str] = set()  # deliveries
        self.bases = self._work.bases

    def run(self) -> None:
        """Report at each change, until the link is lost."""
        with self._project.db.listen() as bell:
            while not self._link.closed.is_set():
                # After a failure the next look tries again, and a call of the hub's is told the cause.
                channel.answer(self.flush)
                bell.wait(LOOK_SECONDS, gather=0.03)

    def close(self) -> None:
        shutil.rmtree(self._work.folder, ignore_errors=True)

    def require_clone(self) -> None:
        """End this process if the clone has been deleted. The hub then dials again, and a new one is made."""
        if clone.is_gone(self._project):
            os.kill(os.getpid(), signal.SIGTERM)
            raise Unreachable("its clone has been deleted; run this again, and a new one is made")

    def flush(self) -> None:
        """Return once the hub has taken in all that is true now."""
        with self._turn:
            if self._link.closed.is_set():
                raise Unreachable("the connection was lost")
            self.require_clone()
            # The calls are read first, so that the hub has the commit of a `done` before it hears that.
            calls = [call for call in outbox.table(self._project).all() if not call.reply]
            for batch in hosts_calls.batches([call for call in calls if call.can_wait]):
                self._report(batch)
            self._questions.pass_on([call for call in calls if not call.can_wait])

    def _report(self, calls: list[Call]) -> None:
        news = self._work.news(self._project.agents.all())
        seen = _look(self._project)
        changed = [one for uid, one in seen.items() if one != (self._seen or {}).get(uid)]
        endings = self._endings()
        if seen == self._seen and not (news or endings or calls):
            return

        report = Report(time.time(), list(seen), changed, endings=endings, calls=calls)
        try:
            replies = self._send(report, news)
        except (Unreachable, Fault):
            raise
        except PawError:
            replies = self._send_apart(report, news)
        hosts_calls.settle(self._project, calls, replies)
        self._seen = seen
        self._ended.update(endings)

    def _send(self, report: Report, news: Sequence[News], alone: bool = False) -> dict[str, Any]:
        packed = self._work.pack(report, news, alone)._replace(clock=time.time())
        replies: dict[str, Any] = self._link.call("report", wire.encode(packed))
        for one in news:
            self._work.note_taken(one)
        return replies

    def _send_apart(self, report: Report, news: Sequence[News]) -> dict[str, Any]:
        """Send each agent's work by itself and then the rest, so that what one has broken holds up no other."""
        troubles = {}
        for one in news:
            try:
                self._send(Report(report.clock, report.present), [one], alone=True)
            except (Unreachable, Fault):
                raise
            except PawError as error:
                self._work.note_refused(one)
                troubles[one.agent.uid] = Shot(unreadable=f"its work could not be sent from its host: {error}")
        rest = report._replace(clock=time.time(), shots=troubles)
        replies: dict[str, Any] = self._link.call("report", wire.encode(rest))
        return replies

    def _endings(self) -> dict[str, Ending]:
        """Return what has become of the hub's deliveries, as far as it has not been told."""
        endings = {}
        for key, outcome in deliveries.outcomes(self._project).items().items():
            if key.startswith(FROM_HUB):
                endings[key.removeprefix(FROM_HUB)] = Ending(outcome.state == "delivered", outcome.reason)
        self._ended &= endings.keys()
        return {key: ending for key, ending in endings.items() if key not in self._ended}


def _look(project: Project) -> dict[str, Seen]:
    """Describe each agent, by uid."""
    if not project.session:
        return {}
    presence = overview.current(project)
    replies = last_replies.current(project, [view.agent for view in presence.views])
    seen = {}
    for view in presence.views:
        agent = view.agent
        reply = replies.get(agent.id)
        seen[agent.uid] = Seen(
            uid=agent.uid,
            path=agent.path,
            phase=agent.phase,
            cli=agent.cli,
            model=agent.model,
            headless=agent.headless,
            launch=agent.launch._replace(homes={}),
            activity=agent.activity,
            state=live.pane_state(agent, view.pane, session_alive=bool(presence.home)),
            running=view.running,
            exit_code=view.exit_code,
            reply=Said(*reply) if reply else Said(),
            ports=listing.ports(project, agent),
        )
    return seen
