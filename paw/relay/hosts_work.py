"""On a host: finds the commits and snapshots that the hub lacks, and packs them for a report."""

import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from paw.branches import reflogs
from paw.errors import PawError
from paw.hosts.snapshots import Snapshots
from paw.link import parcels, snapshots
from paw.link.channel import Channel
from paw.link.messages import Held, Move, Report
from paw.link.records import Shot
from paw.radar.trial_merge import Store
from paw.state.model import Agent
from paw.state.project import Project
from paw.system import files
from paw.system.run import parallel_map
from paw.worktree import worktrees

MAX_MOVES = 50
MAX_CHANGED = 5000  # names of files in one snapshot's list
MAX_STORE_BYTES = 256 << 20
RETRY_SECONDS = 30  # for work that could not be sent and has not changed


class News(NamedTuple):
    """What the hub lacks of one agent's work."""

    agent: Agent
    tip: str
    moves: Sequence[Move]
    shot: Shot | None
    token: str | None  # of the request for a snapshot that this meets


class _Setback(NamedTuple):
    tip: str
    token: str | None
    retry_at: float


class Work:
    """Remembers what the hub has taken in on this connection. `held` is what it had before that."""

    def __init__(self, project: Project, link: Channel, held: Mapping[str, Held]) -> None:
        self.bases: set[str] = set()  # commits that the hub has sent
        self.folder = Path(tempfile.mkdtemp(prefix="reporter-", dir=project.folder))
        self._project = project
        self._link = link
        self._lfs = parcels.lfs_folder(project.git, project.common)
        self._renew_store()
        # These are by uid.
        self._ids: dict[str, str] = {}
        self._tips = {uid: one.tip for uid, one in held.items() if one.tip}
        self._shots = {uid: Shot(one.snapshot) for uid, one in held.items() if one.snapshot}
        self._tokens: dict[str, str | None] = {}  # of the last request for a snapshot that was met
        self._setbacks: dict[str, _Setback] = {}
        self._worktree_ids: dict[str, str] = {}

    def news(self, agents: Sequence[Agent]) -> list[News]:
        """Take the snapshots that have been asked for, and read the branches. Each agent gets one to begin with."""
        self._forget_others(agents)
        self._notice_new_worktrees(agents)
        requests = snapshots.wanted(self._project).items()
        tokens = {agent.uid: requests[agent.id].token for agent in agents if agent.id in requests}
        due = [agent for agent in agents if self._needs_snapshot(agent, tokens.get(agent.uid))]
        shots = self._take_shots(due)

        refs = self._project.git.refs("refs/heads") if agents else {}
        found = []
        for agent in agents:
            tip = refs.get(f"refs/heads/{agent.branch}", "")
            token = tokens.get(agent.uid)
            shot = shots.get(agent.uid)
            if agent in due and not shot:
                self._tokens[agent.uid] = token
            if self._is_set_back(agent, tip, token):
                continue
            moves = self._moves(agent, tip)
            if moves or shot:
                found.append(News(agent, tip, moves, shot, token))
        return found

    def pack(self, report: Report, news: Sequence[News], alone: bool = False) -> Report:
        """Add this work to a report, with its objects. If it goes `alone`, rely on no other agent's objects."""
        moves = {one.agent.uid: one.moves for one in news if one.moves}
        shots = {one.agent.uid: self._numbered(one.agent, one.shot) for one in news if one.shot}
        held = self.bases | {one.agent.start for one in news}
        if alone:
            held |= {self._tips.get(one.agent.uid, "") for one in news}
        else:
            held |= set(self._tips.values())
        moved_to = {move.commit for steps in moves.values() for move in steps}
        commits = parcels.send(self._link, self._project.git, moved_to, held, self._lfs)

        held |= moved_to
        if not alone:
            held |= {shot.commit for shot in self._shots.values()}
        shot_commits = {shot.commit for shot in shots.values() if shot.commit}
        shot_objects = parcels.send(self._link, self._store.git, shot_commits, held, None)
        return report._replace(moves=moves, commits=commits, shots=shots, snapshots=shot_objects)

    def note_taken(self, news: News) -> None:
        """Record that the hub has this."""
        uid = news.agent.uid
        self._setbacks.pop(uid, None)
        if news.moves:
            self._tips[uid] = news.tip
        if news.shot:
            self._shots[uid] = news.shot
            self._tokens[uid] = news.token

    def note_refused(self, news: News) -> None:
        """Record that this could not be sent. It is tried again once it changes, or else later."""
        uid = news.agent.uid
        self._setbacks[uid] = _Setback(news.tip, news.token, time.monotonic() + RETRY_SECONDS)
        self._shots.pop(uid, None)  # the hub is told of the trouble, and only a new snapshot clears that
        self._tokens.pop(uid, None)

    def _forget_others(self, agents: Sequence[Agent]) -> None:
        present = {agent.uid for agent in agents}
        for by_uid in (self._tips, self._shots, self._tokens, self._setbacks, self._worktree_ids):
            for uid in by_uid.keys() - present:
                del by_uid[uid]
        for uid in self._ids.keys() - present:  # a later agent may get its id
            self._camera.forget(self._ids[uid])
        self._ids = {agent.uid: agent.id for agent in agents}

    def _notice_new_worktrees(self, agents: Sequence[Agent]) -> None:
        """Start afresh with each worktree that is not the one that was last looked at."""
        for agent in agents:
            worktree_id = ""
            with suppress(PawError, OSError):  # it is being made or deleted
                worktree_id = worktrees.identity(self._project, agent.worktree)
            if worktree_id != self._worktree_ids.setdefault(agent.uid, worktree_id):
                self._worktree_ids[agent.uid] = worktree_id
                self._camera.forget(agent.id)
                self._tokens.pop(agent.uid, None)
                self._shots.pop(agent.uid, None)

    def _needs_snapshot(self, agent: Agent, token: str | None) -> bool:
        if agent.phase not in ("ready", "stopped"):
            return False
        return agent.uid not in self._tokens or self._tokens[agent.uid] != token

    def _is_set_back(self, agent: Agent, tip: str, token: str | None) -> bool:
        setback = self._setbacks.get(agent.uid)
        return bool(setback and (setback.tip, setback.token) == (tip, token) and time.monotonic() < setback.retry_at)

    def _take_shots(self, agents: Sequence[Agent]) -> dict[str, Shot]:
        """Take snapshots, and return those that the hub lacks. A worktree that is gone leaves it its last one."""
        if agents and self._store.size() > MAX_STORE_BYTES:
            self._renew_store()
        parallel_map(lambda agent: self._camera.look(agent.id, agent.path), agents)
        shots = {}
        for agent in agents:
            shot = self._last_shot(agent)
            if shot and shot != self._shots.get(agent.uid):
                shots[agent.uid] = shot
        return shots

    def _last_shot(self, agent: Agent) -> Shot | None:
        side = self._camera.sides.get(agent.id)
        problem = self._camera.unread.get(agent.id, "")
        if not side or problem:
            return Shot(unreadable=problem) if problem else None
        seen = side.seen
        changed = seen.changed[:MAX_CHANGED]
        worktree_id = self._worktree_ids[agent.uid]
        return Shot(side.commit, seen.head, seen.branch, changed, side.merging, worktree_id=worktree_id)

    def _numbered(self, agent: Agent, shot: Shot) -> Shot:
        """Give a snapshot the next number. The count is not in the database, where a write would wake every reader."""
        path = self._project.agent_folder(agent.id) / "snapshots-sent"
        number = 1
        with suppress(FileNotFoundError, ValueError):
            number += int(path.read_text())
        files.write(path, str(number))
        return shot._replace(number=number)

    def _renew_store(self) -> None:
        self._store = Store(self._project, self.folder)
        self._camera = Snapshots(self._project, self._store.git, self.folder)

    def _moves(self, agent: Agent, tip: str) -> list[Move]:
        """List how a branch got to `tip` from what the hub has. The hub tells an agent's own commits by that."""
        last = self._tips.get(agent.uid)
        if not tip or tip == last:
            return []
        moves: list[Move] = []
        for entry in reflogs.read(self._project.git, f"refs/heads/{agent.branch}"):
            if not moves and entry.commit != tip:
                continue  # it has moved again since it was read
            if entry.commit == (last or agent.start) or len(moves) == MAX_MOVES:
                break
            moves.append(Move(entry.commit, entry.reason))
        return moves[::-1] or [Move(tip, "git-paw: as on its host")]
