"""On the hub: keeps a host up to date with its agents' bases, standing and mail."""

import threading
from collections.abc import Sequence

from paw.link import parcels, records, shared, wire
from paw.link.channel import Channel
from paw.link.messages import Letter, Standing, Update
from paw.mail import deliveries
from paw.session import host_setup
from paw.state import tables
from paw.state.model import Agent
from paw.state.project import Project

MAX_LETTER_CHARACTERS = 4 << 20  # in one update
# `sync` and `commit` read these beside the worktree.
_COPIED = (tables.SQUASHES, tables.REFUSED_COMMITS, tables.REGENERATED)


class Outgoing:
    """Remembers what the host has been sent on this connection. `held` are commits that it had before."""

    def __init__(self, project: Project, host: str, link: Channel, held: Sequence[str]) -> None:
        self._project = project
        self._host = host
        self._link = link
        self._turn = threading.Lock()
        self._lfs = parcels.lfs_folder(project.git, project.common)
        self._held = set(held)
        self._sent = Update()  # all that it has been told, laid together
        self._letters: set[str] = set()

    def flush(self, commits: Sequence[str] = (), with_refs: bool = True) -> None:
        """Return once the host has all that is true now, and these commits. Mail never goes ahead of the refs."""
        with self._turn:
            while self._send(commits, with_refs):
                continue

    def _send(self, commits: Sequence[str], with_refs: bool) -> bool:
        """Send one update if there is news, and say whether mail may be left."""
        project = self._project
        agents = [agent for agent in project.agents.all() if agent.host == self._host and agent.phase != "queued"]
        hosted = records.hosted(project).items()
        there = [agent for agent in agents if agent.id in hosted and hosted[agent.id].state != records.GONE]
        open_deliveries, letters = self._mail(agents, there)
        sent = self._sent
        refs = sent.refs
        rules = sent.rules
        if with_refs or letters:
            rules = host_setup.rules(project)
            refs = shared.bases(project, agents)
        now = Update(
            shallow=self._shallow(),
            refs=refs,
            records=self._records(),
            rules=rules,
            standings={agent.uid: Standing(agent.name, agent.base, agent.parent, agent.work) for agent in there},
            open_deliveries=open_deliveries,
        )
        wanted = {*commits, *refs.values()} - self._held
        if now == sent and not letters and not wanted:
            return False

        tips = {one.tip for agent in there if (one := hosted[agent.id])}
        update = now._replace(
            objects=parcels.send(self._link, project.git, wanted, self._held | tips, self._lfs),
            refs={ref: commit for ref, commit in refs.items() if sent.refs.get(ref) != commit},
            records={space: rows for space, rows in now.records.items() if sent.records.get(space) != rows},
            standings={uid: one for uid, one in now.standings.items() if sent.standings.get(uid) != one},
            rules=None if rules == sent.rules else rules,
            letters=letters,
        )
        self._note_sent(letters)
        unmoved = wire.decode(list[str], self._link.call("update", wire.encode(update)))
        self._sent = now._replace(refs={ref: commit for ref, commit in refs.items() if ref not in unmoved})
        self._held |= wanted
        self._letters.update(letter.delivery["id"] for letter in letters)
        return bool(letters)

    def _mail(self, agents: Sequence[Agent], there: Sequence[Agent]) -> tuple[list[str], list[Letter]]:
        """Return the ids of the open deliveries, and the next of them that have yet to be sent."""
        ids = {agent.id for agent in agents}
        queued = [delivery for delivery in deliveries.table(self._project).all() if delivery.agent_id in ids]
        session = self._project.session
        uids = {agent.id: agent.uid for agent in there} if session and session.status == "active" else {}
        self._letters &= {delivery.id for delivery in queued if delivery.agent_id in uids}
        letters = []
        size = 0
        for delivery in queued:
            if delivery.agent_id in uids and delivery.id not in self._letters and size < MAX_LETTER_CHARACTERS:
                letters.append(Letter(uids[delivery.agent_id], wire.encode(delivery._replace(sent=False))))
                size += len(delivery.text)
        return [delivery.id for delivery in queued], letters

    def _note_sent(self, letters: Sequence[Letter]) -> None:
        """Record that the host may have these. It ignores a repeat, unless it has lost the agent meanwhile."""
        if letters:
            with self._project.db.transaction():
                for letter in letters:
                    deliveries.table(self._project).update(letter.delivery["id"], sent=True)

    def _shallow(self) -> str:
        path = self._project.common / "shallow"
        return path.read_text() if path.exists() else ""

    def _records(self) -> dict[str, dict[str, str]]:
        found = {}
        for space in _COPIED:
            rows = self._project.db.query("SELECT key, value FROM records WHERE space = ? ORDER BY rowid", space.name)
            found[space.name] = dict(rows)
        return found
