"""On a host: the clone in which the hub's agents work, kept in step with what the hub says."""

import logging
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

from paw.delivery import wake
from paw.errors import PawError
from paw.link import wire
from paw.link.messages import Letter, Standing, Update
from paw.mail import board, deliveries
from paw.mail.deliveries import FROM_HUB, Delivery
from paw.panes import live, windows
from paw.session import host_keeping, host_setup
from paw.session.host_survey import clones_folder
from paw.state import location
from paw.state.project import Project
from paw.system import files
from paw.system.git import NO_HOOKS, Git


def open_or_make(name: str, object_format: str) -> Project:
    """Return the project of a clone, which starts empty."""
    root = clones_folder() / name
    clones_folder().mkdir(parents=True, exist_ok=True, mode=0o700)
    if not (root / ".git/git-paw/state").exists():
        root.mkdir(parents=True, exist_ok=True)
        Git(root)("init", "--quiet", f"--object-format={object_format}", "--initial-branch=git-paw-nothing-yet")
    project = Project.find(root)
    project.register()
    if not project.hub_file.exists():
        _stop_predecessors(project)
        files.write(project.hub_file, "{}", 0o600)
    return Project(project.common, project.root, key=project.key)


def is_gone(project: Project) -> bool:
    """Say whether the clone, or git-paw's state of it, has been deleted."""
    return not (project.common / "git-paw/state").exists() or not project.hub_file.exists()


def _stop_predecessors(project: Project) -> None:
    """End the agents of a deleted clone that stood at the same place. Nothing else could reach them."""
    from paw.session import stopping

    for other in Project.known():
        place = location.last_seen(other.key)
        if other.key != project.key and other.session and place and place.root == project.root:
            with suppress(PawError):
                stopping.stop_session(other, take_over=True)


def set_shallow(project: Project, commits: str) -> None:
    """Cut the history where the hub's is cut."""
    if commits:
        files.write(project.common / "shallow", commits)
    else:
        (project.common / "shallow").unlink(missing_ok=True)


def take(project: Project, update: Update) -> list[str]:
    """Apply an update whose objects are here. Return the refs that could not be moved, for the hub to send again."""
    unmoved = _set_refs(project, update.refs)
    host_setup.adopt_rules(project, update.rules)
    with project.db.transaction():
        for space, rows in update.records.items():
            project.db.execute("DELETE FROM records WHERE space = ?", space)
            for key, value in rows.items():
                project.db.execute("INSERT INTO records VALUES (?, ?, ?)", space, key, value)
        renamed = _set_standings(project, update.standings)
        _queue(project, update.letters)
        if update.open_deliveries is not None:
            deliveries.keep_only(project, {FROM_HUB + name for name in update.open_deliveries})
    with suppress(PawError):  # trouble with tmux is no reason to hang up
        if renamed:
            _retitle(project)
        if update.letters:
            wake.ensure(project)
    return unmoved


def _set_refs(project: Project, refs: Mapping[str, str]) -> list[str]:
    """Move the bases, but no branch that a worktree here is on. Return those that are not as the hub has them."""
    if not refs:
        return []
    in_use = {f"refs/heads/{tree.branch}" for tree in project.git.worktrees()}
    present = project.git.refs("refs/heads", "refs/remotes")
    unmoved = []
    for ref, commit in refs.items():
        if present.get(ref) == commit:
            continue
        if ref in in_use:
            unmoved.append(ref)
            continue
        for other in present:  # git cannot hold both `a` and `a/b`, and the hub has only one of them
            if other not in in_use and (other.startswith(f"{ref}/") or ref.startswith(f"{other}/")):
                host_keeping.before_moving(project, other)
                project.git.run(*NO_HOOKS, "update-ref", "-d", other)
        if ref in present:
            host_keeping.before_moving(project, ref)
        moved = project.git.run(*NO_HOOKS, "update-ref", "--create-reflog", "-m", host_keeping.FOLLOWS_HUB, ref, commit)
        if moved.code:
            logging.warning("%s", moved.err)
            unmoved.append(ref)
    return unmoved


def _set_standings(project: Project, standings: Mapping[str, Standing]) -> bool:
    """Record what the hub has decided, and say whether an agent has a new name."""
    renamed = False
    for agent in project.agents.all():
        standing = standings.get(agent.uid)
        if standing:
            project.agents.put(agent.id, agent._replace(**standing._asdict()))
            renamed |= standing.name != agent.name
    return renamed


def _queue(project: Project, letters: Sequence[Letter]) -> None:
    ids = {agent.uid: agent.id for agent in project.agents.all()}
    for letter in letters:
        delivery = wire.decode(Delivery, letter.delivery)
        if letter.uid in ids:
            deliveries.queue_once(project, delivery._replace(id=FROM_HUB + delivery.id, at=time.time(), seq=0))
            if delivery.from_person and not delivery.tag:
                board.close_questions(project, delivery.agent_id)


def _retitle(project: Project) -> None:
    here = live.look(project)
    for view in here.views:
        if view.pane:
            here.tmux(*windows.titled(view.pane.id, view.agent.label))
