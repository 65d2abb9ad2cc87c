"""On a host: tells the hub whatever has changed here, and hands it the agents' calls in order."""

import shutil
import tempfile
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from paw.branches import history
from paw.errors import PawError, Unreachable
from paw.hosts.snapshots import Snapshots
from paw.link import channel, outbox, parcels, snapshots, wire
from paw.link.channel import Channel
from paw.link.messages import Ending, Held, Move, Report, Said, Seen
from paw.link.outbox import Call
from paw.link.records import Shot
from paw.mail import deliveries
from paw.mail.deliveries import FROM_HUB
from paw.panes import live
from paw.radar.trial_merge import Store
from paw.state.model import Agent
from paw.state.project import Project
from paw.status import last_replies, listing, overview
from paw.system.run import parallel_map

LOOK_SECONDS = 5  # nothing announces a pane that was killed
MAX_MOVES = 50
MAX_CHANGED = 5000  # names of files in one snapshot's list
MAX_CALL_BYTES = 8 << 20  # in one report
MAX_STORE_BYTES = 256 << 20


class Reporter:
    """Remembers what the hub has taken in on this connection. `held` is what it had before that."""

    def __init__(self, project: Project, link: Channel, held: Mapping[str, Held]) -> None:
        self.bases: set[str] = set()  # commits that the hub has sent
        self._project = project
        self._link = link
        self._turn = threading.Lock()
        self._lfs = parcels.lfs_folder(project.git, project.common)
        self._folder = Path(tempfile.mkdtemp(prefix="reporter-", dir=project.folder))
        self._renew_store()
        # These are by uid.
        self._seen: dict[str, Seen] = {}
        self._tips = {uid: one.tip for uid, one in held.items() if one.tip}
        self._shots = {uid: Shot(one.snapshot) for uid, one in held.items() if one.snapshot}
        self._tokens: dict[str, object] = {}  # of the last request for a snapshot that was met
        self._present: list[str] | None = None
        self._ended: set[str] = set()  # deliveries
        self._asking: set[str] = set()  # calls that the hub is working on

    def run(self) -> None:
        """Report at each change, until the link is lost."""
        with self._project.db.listen() as bell, suppress(Unreachable):
            while not self._link.closed.is_set():
                with suppress(PawError):  # the next look tries again, and a call of the hub's is told the cause
                    self.flush()
                bell.wait(LOOK_SECONDS, gather=0.03)

    def close(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def flush(self) -> None:
        """Return once the hub has taken in all that is true now."""
        with self._turn:
            # The calls are read first, so that the hub has the commit of a `done` before it hears that.
            calls = outbox.table(self._project).all()
            waiting = [call for call in calls if call.can_wait and not call.reply]
            batch = _first_batch(waiting)
            self._report(batch)
            while len(batch) < len(waiting):
                waiting = waiting[len(batch) :]
                batch = _first_batch(waiting)
                self._report(batch)
            self._pass_on_questions([call for call in calls if not call.can_wait and not call.reply])

    def _report(self, calls: list[Call]) -> None:
        agents = self._project.agents.all()
        tokens = self._due_for_snapshot(agents)
        shots = self._take_shots([agent for agent in agents if agent.uid in tokens])
        seen = self._look()
        present = [one.uid for one in seen]
        changed = [one for one in seen if one != self._seen.get(one.uid)]
        endings = self._endings()
        if changed or shots or endings or calls or present != self._present:
            report = Report(time.time(), present, changed, shots=shots, endings=endings, calls=calls)
            replies = self._link.call("report", wire.encode(self._with_objects(report, agents)))
            self._settle(calls, replies)

        self._present = present
        self._seen = {one.uid: one for one in seen}
        self._tips = {one.uid: one.tip for one in seen if one.tip}
        self._shots = {uid: shot for uid, shot in (self._shots | shots).items() if uid in self._seen}
        self._tokens |= tokens
        self._ended.update(endings)

    def _look(self) -> list[Seen]:
        project = self._project
        if not project.session:
            return []
        presence = overview.current(project)
        refs = project.git.refs("refs/heads")
        replies = last_replies.current(project, [view.agent for view in presence.views])
        seen = []
        for view in presence.views:
            agent = view.agent
            reply = replies.get(agent.id)
            one = Seen(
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
                tip=refs.get(f"refs/heads/{agent.branch}", ""),
            )
            seen.append(one)
        return seen

    def _due_for_snapshot(self, agents: list[Agent]) -> dict[str, object]:
        """Return, by uid, the requests for a snapshot that have not been met. Each agent gets one to begin with."""
        wanted = snapshots.wanted(self._project).items()
        due: dict[str, object] = {}
        for agent in agents:
            token = wanted.get(agent.id)
            is_new = agent.uid not in self._tokens or self._tokens[agent.uid] != token
            if is_new and agent.phase in ("ready", "stopped"):
                due[agent.uid] = token
        return due

    def _take_shots(self, agents: list[Agent]) -> dict[str, Shot]:
        """Take snapshots, and return those that the hub lacks. A worktree that is gone leaves it its last one."""
        if agents and self._store.size() > MAX_STORE_BYTES:
            self._renew_store()
        parallel_map(lambda agent: self._camera.look(agent.id, agent.path), agents)
        shots = {}
        for agent in agents:
            side = self._camera.sides.get(agent.id)
            problem = self._camera.unread.get(agent.id, "")
            shot = Shot(unreadable=problem)
            if side:
                seen = side.seen
                shot = Shot(side.commit, seen.head, seen.branch, seen.changed[:MAX_CHANGED], side.merging, problem)
            if (side or problem) and shot != self._shots.get(agent.uid):
                shots[agent.uid] = shot
        return shots

    def _renew_store(self) -> None:
        self._store = Store(self._project, self._folder)
        self._camera = Snapshots(self._project, self._store.git, self._folder)

    def _with_objects(self, report: Report, agents: list[Agent]) -> Report:
        """Add the branches' moves, and the objects that these and the snapshots need."""
        starts = {agent.uid: agent.start for agent in agents}
        branches = {agent.uid: agent.branch for agent in self._project.agents.all()}
        moves = {}
        for one in report.agents:
            last = self._tips.get(one.uid)
            if one.tip and one.tip != last and one.uid in branches:
                moves[one.uid] = self._moves(branches[one.uid], last or starts.get(one.uid, ""), one.tip)
        moved_to = {move.commit for steps in moves.values() for move in steps}
        held = {*self.bases, *self._tips.values(), *starts.values()}
        commits = parcels.send(self._link, self._project.git, moved_to, held, self._lfs)

        held |= moved_to | {shot.commit for shot in self._shots.values()}
        shot_commits = {shot.commit for shot in report.shots.values() if shot.commit}
        shots = parcels.send(self._link, self._store.git, shot_commits, held, None)
        return report._replace(moves=moves, commits=commits, snapshots=shots)

    def _moves(self, branch: str, last: str, tip: str) -> list[Move]:
        """List how a branch got from `last` to `tip`. The hub tells an agent's own commits from others by that."""
        moves: list[Move] = []
        for entry in history.reflog(self._project.git, f"refs/heads/{branch}"):
            if not moves and entry.commit != tip:
                continue  # it has moved again since it was read
            if entry.commit == last or len(moves) == MAX_MOVES:
                break
            moves.append(Move(entry.commit, entry.reason))
        return moves[::-1] or [Move(tip, "git-paw: as on its host")]

    def _endings(self) -> dict[str, Ending]:
        """Return what has become of the hub's deliveries, as far as it has not been told."""
        outcomes = deliveries.outcomes(self._project).items()
        ended = {key.removeprefix(FROM_HUB): one for key, one in outcomes.items() if key.startswith(FROM_HUB)}
        self._ended &= ended.keys()
        return {
            key: Ending(one.state == "delivered", one.reason) for key, one in ended.items() if key not in self._ended
        }

    def _settle(self, calls: list[Call], replies: Mapping[str, Any]) -> None:
        """Give each reply to its caller. If that has stopped waiting, tell its agent of a failure."""
        project = self._project
        ids = {agent.uid: agent.id for agent in project.agents.all()}
        table = outbox.table(project)
        with project.db.transaction():
            for call in calls:
                reply = replies.get(call.id)
                stored = table.get(call.id)
                if stored and stored.awaited and reply:
                    table.update(call.id, reply=reply)
                    continue
                table.delete(call.id)
                if stored and reply and "error" in reply and call.uid in ids:
                    with suppress(PawError):  # its queue is full
                        text = f"A call of yours that had been queued failed: {reply['error'][:2000]}"
                        deliveries.queue(project, ids[call.uid], text, ids[call.uid])

    def _pass_on_questions(self, calls: list[Call]) -> None:
        """Ask each in a thread of its own, since it may wait for news. Call off those whose callers have gone."""
        ids = {call.id for call in calls}
        for gone in self._asking - ids:
            threading.Thread(target=channel.answer, args=(lambda gone=gone: self._link.call("cancel", gone),)).start()
        for call in calls:
            if call.id not in self._asking:
                threading.Thread(target=self._ask, args=(call,), daemon=True).start()
        self._asking = ids

    def _ask(self, call: Call) -> None:
        reply = channel.answer(lambda: self._link.call("ask", wire.encode(call)))
        outbox.table(self._project).update(call.id, reply=reply)


def _first_batch(calls: list[Call]) -> list[Call]:
    """Take as many as fit in one report, and at least one."""
    size = 0
    for count, call in enumerate(calls):
        size += len(ascii(call.arguments))
        if count and size > MAX_CALL_BYTES:
            return calls[:count]
    return calls
