"""Checkpoints on the hub of agents on other machines, so that their work outlives their host."""

from paw.checkpoints import checkpoints
from paw.checkpoints.checkpoints import Checkpoint
from paw.link import parcels, records, snapshots
from paw.link.records import Fuller, Shot
from paw.mail import log
from paw.state.model import SUPERVISOR, Agent
from paw.state.project import Project
from paw.system.git import Git
from paw.system.text import counted
from paw.worktree import naming, snapshot

LOST = "missing"  # the reason of a checkpoint of a worktree that its host no longer has
MAX_FULLER = 2  # snapshots of one agent


def as_local(project: Project, agent: Agent) -> Agent:
    """Describe a remote agent as it would be on this machine."""
    return agent._replace(host=None, path=str(naming.worktree_paths(project, agent.branch)[0]))


def save(project: Project, agent: Agent, reason: str) -> Checkpoint | None:
    """Store a checkpoint of the last that the hub saw of an agent. Return None if it has nothing of it."""
    return _save(project, agent, reason, records.shots(project).get(agent.id))


def make_way(project: Project, agent: Agent, new: Shot) -> None:
    """Keep what may be needed of an agent's last snapshot, which a new one is about to replace."""
    last = records.shots(project).get(agent.id)
    if not last or not last.commit:
        return
    store = snapshots.store(project, str(agent.host))
    changes = _kinds_of_change(store, last, new) if last.changed else set()
    fuller = records.fuller_shots(project)
    if not new.follows(last) and (changes or fuller.get(agent.id) or not store.is_ancestor(last.head, new.head)):
        save_lost(project, agent)
        return

    if new.head != last.head or (changes and "D" not in changes):
        fuller.delete(agent.id)
    elif changes:
        fuller.put(agent.id, Fuller(_worth_keeping(project, agent, last)[-MAX_FULLER:]))


def save_lost(project: Project, agent: Agent) -> None:
    """Turn what the hub has of a worktree that its host has lost into checkpoints, and tell the person."""
    last = records.shots(project).get(agent.id) or Shot()
    saved = [_save(project, agent, LOST, shot) for shot in _worth_keeping(project, agent, last)]

    with project.db.transaction():
        records.shots(project).delete(agent.id)
        records.fuller_shots(project).delete(agent.id)
        for checkpoint in filter(None, saved):
            envelope = {"type": log.WORK_SAVED, "agent_id": agent.id, "payload": {"text": _way_back(agent, checkpoint)}}
            log.append(project.db, envelope, "git-paw", SUPERVISOR)


def advice(project: Project, agent: Agent) -> list[str]:
    """Say how to get back the worktree that an agent's host has lost, unless that has been done."""
    found = []
    for checkpoint in checkpoints.listed(project, agent.id):
        if checkpoint.reason != LOST or checkpoint.restored or checkpoint.at < agent.created_at:
            break
        if checkpoint.files or not project.git.is_ancestor(checkpoint.head, f"refs/heads/{agent.branch}"):
            found.append(_way_back(agent, checkpoint))
    return found


def _worth_keeping(project: Project, agent: Agent, last: Shot) -> list[Shot]:
    """List an agent's fuller snapshots, and then its last one unless that merely lacks files."""
    kept = (records.fuller_shots(project).get(agent.id) or Fuller()).shots
    if kept and _kinds_of_change(snapshots.store(project, str(agent.host)), kept[-1], last) <= {"D"}:
        return kept
    return [*kept, last]


def _way_back(agent: Agent, checkpoint: Checkpoint) -> str:
    state = f"at {checkpoint.head[:7]}, with {counted(checkpoint.files, 'uncommitted change')}"
    command = f"git paw undo {agent.argument} --to {checkpoint.id}"
    return f"{agent.host} lost the worktree of {agent.branch}; `{command}` brings it back {state}"


def _kinds_of_change(store: Git, old: Shot, new: Shot) -> set[str]:
    """Return git's letters for how the files of two snapshots differ, such as D for a deletion."""
    lines = store("diff-tree", "-r", "--name-status", "--no-renames", old.commit, new.commit).splitlines()
    return {line[0] for line in lines}


def _save(project: Project, agent: Agent, reason: str, shot: Shot | None) -> Checkpoint | None:
    assert agent.host
    tip = project.git.tip(agent.branch)
    hosted = records.hosted(project).get(agent.id)
    if shot and hosted and hosted.tip and shot.branch == agent.branch and shot.head != hosted.tip:
        # The branch has moved since the snapshot, and must not go back with it.
        shot = shot._replace(branch=None) if shot.changed else Shot(hosted.tip, hosted.tip, agent.branch)
    seen = None
    if shot and shot.commit:
        parcels.copy(snapshots.store(project, agent.host), project.git, [shot.commit], [tip or agent.start])
        seen = snapshot.from_shot(shot)
    if not seen:
        last = _saved_when_lost(project, agent, tip)
        if last or not tip:
            return last
    made = checkpoints.draft(project, as_local(project, agent), reason, seen)
    if not made:
        return None
    hosts_tip = [hosted.tip] if hosted and hosted.tip else []
    return checkpoints.write(project, made._replace(host=agent.host), [*hosts_tip, *([tip] if tip else [])])


def _saved_when_lost(project: Project, agent: Agent, tip: str | None) -> Checkpoint | None:
    """Return the checkpoint that took the agent's last snapshot. A newer one of the bare branch would hide it."""
    for checkpoint in checkpoints.listed(project, agent.id)[:1]:
        if checkpoint.reason == LOST and checkpoint.at >= agent.created_at and checkpoint.tip == tip:
            return checkpoint
    return None
