"""On the hub: takes in a host's reports. A host speaks only for its own agents, and the rest is ignored."""

import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from paw.checkpoints import of_hosts
from paw.delivery import replies
from paw.errors import PawError
from paw.link import parcels, records, shared, snapshots
from paw.link.messages import Ending, Held, Move, Report, Said, Seen
from paw.link.records import Hosted, Shot
from paw.mail import deliveries
from paw.relay import agents_calls, mirror
from paw.state.model import Agent
from paw.state.project import Project
from paw.system import disk, trees
from paw.system.git import Git
from paw.system.text import one_line

MAX_STORE_BYTES = 64 << 20  # beyond twice what the present snapshots need
MEASURE_SECONDS = 60
MAX_VARIABLES = 200
_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,99}")


class Intake:
    def __init__(self, project: Project, host: str) -> None:
        self.parcels = parcels.Receiver(project.folder)
        self.strays: list[str] = []  # the uids of agents that the host has, and the hub has given up
        self._project = project
        self._host = host
        self._store = snapshots.store(project, host)
        self._lfs = parcels.lfs_folder(project.git, project.common)
        self._needed_bytes = 0
        self._measure_at = 0.0

    def agents(self) -> dict[str, Agent]:
        """Return the agents for which this host speaks, by uid."""
        return {agent.uid: agent for agent in records.by_host(self._project.agents.all()).get(self._host, [])}

    def held(self) -> dict[str, Held]:
        """Say what the hub has of each agent already."""
        hosted = records.hosted(self._project).items()
        shots = records.shots(self._project).items()
        held = {}
        for uid, agent in self.agents().items():
            held[uid] = Held(hosted.get(agent.id, Hosted()).tip, shots.get(agent.id, Shot()).commit)
        present = set(parcels.existing(self._store, [commit for one in held.values() for commit in one]))
        return {uid: Held(*(commit if commit in present else "" for commit in one)) for uid, one in held.items()}

    def take(self, report: Report) -> dict[str, Any]:
        """Apply a report, and return the replies to its calls, by id."""
        project = self._project
        agents = self.agents()
        uids = {agent.uid for agent in project.agents.all()}
        self.strays = [uid for uid in report.present if uid not in uids]
        shots = {uid: shot for uid, shot in report.shots.items() if uid in agents}
        moves = {uid: steps for uid, steps in report.moves.items() if uid in agents and steps}
        self._store_objects(report, shots, moves, agents)
        for uid, shot in shots.items():
            if shot.commit:
                of_hosts.make_way(project, agents[uid], shot)

        known = records.hosted(project).items()
        hosted = {uid: known.get(agent.id, Hosted()) for uid, agent in agents.items()}
        for uid, steps in moves.items():
            hosted[uid] = self._follow(agents[uid], hosted[uid], steps)
        for uid in agents.keys() - set(report.present):
            self._keep_lost(agents[uid])
            hosted[uid] = hosted[uid]._replace(state=records.GONE, running=False, exit_code=None, dirty=None)
        for seen in report.agents:
            if seen.state == records.GONE and seen.uid in agents:
                self._keep_lost(agents[seen.uid])
                hosted[seen.uid] = hosted[seen.uid]._replace(dirty=None)

        with project.db.transaction():
            agents = self.agents()  # one may have been removed meanwhile
            for seen in report.agents:
                if seen.uid in agents and seen.uid in hosted:
                    hosted[seen.uid] = self._record(agents[seen.uid], hosted[seen.uid], seen, report.clock)
            for uid in shots.keys() & agents.keys():
                hosted[uid] = hosted[uid]._replace(dirty=self._record_shot(agents[uid], shots[uid]))
            for uid in hosted.keys() & agents.keys():
                records.hosted(project).put(agents[uid].id, hosted[uid])
            self._settle(report.endings, agents)
            for uid in agents.keys() - set(report.present):
                deliveries.drop_sent(project, agents[uid].id, None)
        return {call.id: agents_calls.do_once(project, self._host, call) for call in report.calls}

    def retry_branches(self) -> None:
        """Let the branches that the person had a hand on follow their host again, where they now can."""
        table = records.hosted(self._project)
        known = table.items()
        refs = shared.branches(self._project, self.agents().values())  # first: a removal marks, and then deletes
        for agent in self.agents().values():
            hosted = known.get(agent.id)
            if hosted and (hosted.trouble or mirror.has_fallen_behind(self._project, agent, hosted, refs)):
                followed = self._follow(agent, hosted, [Move(hosted.tip, "")])
                table.update(agent.id, mirrored=followed.mirrored, trouble=followed.trouble)

    def _follow(self, agent: Agent, hosted: Hosted, moves: Sequence[Move]) -> Hosted:
        """Move an agent's branch. If git will not, that is this agent's trouble, and holds up no other."""
        try:
            return mirror.follow(self._project, agent, hosted, moves)
        except PawError as error:
            return hosted._replace(
                tip=moves[-1].commit, trouble=f"its branch could not be moved here: {one_line(str(error), 500)}"
            )

    def _store_objects(
        self, report: Report, shots: Mapping[str, Shot], moves: Mapping[str, Any], agents: Mapping[str, Agent]
    ) -> None:
        """Unpack what came with a report, and refuse it unless every commit that it names is whole."""
        project = self._project
        if not (shots or moves or report.commits or report.snapshots):
            return
        self._compact_if_large(agents)
        held = [agent.start for agent in agents.values()]
        held += [one.tip for one in records.hosted(project).all()]
        self.parcels.unpack(report.commits, project.git, self._lfs)
        moved_to = [move.commit for steps in moves.values() for move in steps]
        parcels.require_whole(project.git, moved_to, held)
        self.parcels.unpack(report.snapshots, self._store, None)
        named = [commit for shot in shots.values() if shot.commit for commit in (shot.commit, shot.head, *shot.merging)]
        parcels.require_whole(self._store, named, [*held, *moved_to])

        hosted = records.hosted(project).items()
        newest = [(uid, steps[-1].commit) for uid, steps in moves.items()]
        newest += [(uid, commit) for uid, shot in shots.items() if shot.commit for commit in (shot.commit, shot.head)]
        checked = {uid: hosted.get(agent.id, Hosted()).tip or agent.start for uid, agent in agents.items()}
        _require_ordinary_paths(self._store, [(commit, checked[uid]) for uid, commit in newest])

    def _compact_if_large(self, agents: Mapping[str, Agent]) -> None:
        if time.monotonic() < self._measure_at:
            return
        self._measure_at = time.monotonic() + MEASURE_SECONDS
        folder = snapshots.folder(self._project, self._host)
        if disk.size([folder]) <= MAX_STORE_BYTES + 2 * self._needed_bytes:
            return
        shots = records.shots(self._project).all()
        shots += [shot for fuller in records.fuller_shots(self._project).all() for shot in fuller.shots]
        kept = parcels.existing(self._store, [shot.commit for shot in shots])
        starts = parcels.existing(self._store, [agent.start for agent in agents.values()])
        snapshots.compact(self._project, self._host, [*kept, *(f"^{start}" for start in starts)])
        self._needed_bytes = disk.size([folder])

    def _keep_lost(self, agent: Agent) -> None:
        """Save the last snapshot of a worktree that is gone. If that fails, it stays until `make_way` saves it."""
        if records.shots(self._project).get(agent.id) and agent.phase != "removing":
            with suppress(PawError):
                of_hosts.save_lost(self._project, agent)

    def _record(self, agent: Agent, old: Hosted, seen: Seen, clock: float) -> Hosted:
        """Copy the parts of an agent that its host owns, with their times on the hub's clock."""
        project = self._project
        launched_at = agent.launch.at if seen.launch.at == old.launched_at else _here(seen.launch.at, clock)
        since = agent.activity.since if seen.activity.since == old.active_since else _here(seen.activity.since, clock)
        phase = agent.phase
        if phase != "removing" and seen.phase in ("ready", "stopped"):
            phase = seen.phase
        agent = agent._replace(
            path=one_line(seen.path, 4096),
            phase=phase,
            cli=one_line(seen.cli),
            model=seen.model and one_line(seen.model),
            headless=seen.headless,
            rebase=agent.rebase and phase == "creating",
            launch=seen.launch._replace(at=launched_at, homes={}),
            activity=seen.activity._replace(since=since),
        )
        project.agents.put(agent.id, agent)
        self._record_ports(agent, seen.ports)
        self._record_reply(agent, old, seen.reply, clock)
        return old._replace(
            state=seen.state,
            running=seen.running,
            exit_code=seen.exit_code,
            launched_at=seen.launch.at,
            active_since=seen.activity.since,
            replied_at=seen.reply.at,
        )

    def _record_ports(self, agent: Agent, ports: Mapping[str, int]) -> None:
        """Put the ports that the host has given an agent among its variables. A host replaces nothing but a number."""
        task = self._project.tasks.get(agent.id)
        if not task:
            return
        env = dict(task.env)
        for name, port in ports.items():
            has_room = name in env or len(env) < MAX_VARIABLES
            if has_room and _VARIABLE.fullmatch(name) and env.get(name, "0").isdecimal():
                env[name] = str(port)
        self._project.tasks.update(agent.id, env=env)

    def _record_reply(self, agent: Agent, old: Hosted, said: Said, clock: float) -> None:
        """Keep a new reply. The person may have read one on either machine."""
        table = replies.table(self._project)
        last = table.get(agent.id) or replies.Reply()
        text = replies.ending(said.text)
        if said.at != old.replied_at:
            table.put(agent.id, replies.Reply(text, _here(said.at, clock), said.unread))
        elif last.unread and not said.unread:
            table.put(agent.id, last._replace(unread=False))

    def _record_shot(self, agent: Agent, shot: Shot) -> bool:
        """Keep a snapshot, or only why there is no new one. Say whether the worktree is dirty."""
        table = records.shots(self._project)
        if not shot.commit:
            shot = (table.get(agent.id) or Shot())._replace(unreadable=shot.unreadable)
        table.put(agent.id, shot)
        return bool(shot.changed)

    def _settle(self, endings: Mapping[str, Ending], agents: Mapping[str, Agent]) -> None:
        ids = {agent.id for agent in agents.values()}
        for key, ending in endings.items():
            delivery = deliveries.table(self._project).get(key)
            if not delivery or delivery.agent_id not in ids:
                continue
            if ending.delivered:
                deliveries.settle(self._project, delivery, deliveries.DeliveryOutcome("delivered"))
            else:
                deliveries.drop(self._project, delivery, one_line(ending.reason))


def _require_ordinary_paths(git: Git, pairs: Sequence[tuple[str, str]]) -> None:
    """Refuse commits with a path that leaves a worktree or enters `.git`. Each is paired with one that has none.

    git would not check such a path out, but `undo` and `land` first move aside whatever is in its way.
    """
    lines = "".join(f"{commit} {sound}\n" for commit, sound in dict.fromkeys(pairs) if commit != sound)
    if not lines:
        return
    options = ["-r", "-z", "--name-only", "--no-commit-id", "--no-renames"]
    for path in trees.as_stored(git)("diff-tree", "--stdin", *options, input=lines).split("\0"):
        if path and {"", ".", "..", ".git"}.intersection(path.lower().split("/")):
            raise PawError(f"a commit has the path {one_line(path)}, which no worktree can hold")


def _here(at: float, clock: float) -> float:
    """Turn a time on the host's clock into one on the hub's, by its age. The two clocks need not agree."""
    if not at:
        return 0.0
    now = time.time()
    age = clock - at
    return now - age if 0 < age < now else now
