"""On the hub: moves a remote agent's branch as it has moved on its host, unless the person has a hand on it."""

from collections.abc import Mapping, Sequence

from paw.branches import reflogs, skipped_hooks, unsigned
from paw.link.messages import Move
from paw.link.records import GONE, Hosted, side_ref
from paw.state.model import Agent
from paw.state.project import Project
from paw.system.git import NO_HOOKS
from paw.system.text import one_line

MAX_UNCHECKED = 1000


def follow(project: Project, agent: Agent, hosted: Hosted, moves: Sequence[Move]) -> Hosted:
    """Make these moves, with their reasons in the reflog. Return the record as it then is."""
    git = project.git
    tip = moves[-1].commit
    present = git.tip(agent.branch)
    _mark_unchecked(project, agent, tip)
    _mark_unsigned(project, tip)
    held_up = _held_up(project, agent) if hosted.trouble else []
    trouble = _obstacle(project, agent, hosted, present, [*held_up, *moves])
    if trouble:
        for move in moves:
            git(*NO_HOOKS, "update-ref", "--create-reflog", "-m", _reason(move), side_ref(agent), move.commit)
        return hosted._replace(tip=tip, trouble=trouble)

    moves = () if present == tip else [*held_up, *moves]
    for move in moves:
        reason = _reason(move)
        ref = f"refs/heads/{agent.branch}"
        git(*NO_HOOKS, "update-ref", "--no-deref", "--create-reflog", "-m", reason, ref, move.commit, present or "")
        present = move.commit
    if hosted.trouble:
        git(*NO_HOOKS, "update-ref", "-d", side_ref(agent))
    return hosted._replace(tip=tip, mirrored=tip, trouble="")


def has_fallen_behind(project: Project, agent: Agent, hosted: Hosted, refs: Mapping[str, str]) -> bool:
    """Say whether the branch has been deleted or set back here. git allows that, since no worktree here is on it."""
    if not hosted.tip or hosted.state == GONE or agent.phase not in ("ready", "stopped"):
        return False
    present = refs.get(f"refs/heads/{agent.branch}")
    return not present or (present != hosted.tip and project.git.is_ancestor(present, hosted.tip))


def _reason(move: Move) -> str:
    return one_line(move.reason) or "git-paw: as on its host"


def _held_up(project: Project, agent: Agent) -> list[Move]:
    """List the moves that the branch could not follow, oldest first. Their reasons tell the agent's own commits."""
    return [Move(entry.commit, entry.reason) for entry in reversed(reflogs.read(project.git, side_ref(agent)))]


def _obstacle(project: Project, agent: Agent, hosted: Hosted, present: str | None, moves: Sequence[Move]) -> str:
    tip = moves[-1].commit
    if present in (None, tip):
        return ""
    for tree in project.git.worktrees():
        if tree.branch == agent.branch:
            return f"its branch is checked out in {tree.path}, so it stands still here; switch that to another"
    ours = {hosted.mirrored or agent.start, *(move.commit for move in moves)}
    if present in ours or project.git.is_ancestor(str(present), tip):
        return ""
    return f"its branch has commits here that {agent.host} lacks; `git paw sync {agent.argument}` brings them there"


def _mark_unsigned(project: Project, tip: str) -> None:
    """Have `land` and `pr` sign the commits that are new here, since no host has the person's key."""
    if unsigned.person_signs(project.git):
        unsigned.note(project, project.git("rev-list", tip, "--not", "--branches", "--remotes", "--tags", "--").split())


def _mark_unchecked(project: Project, agent: Agent, tip: str) -> None:
    """Have `land` run the person's commit hooks, which no host has."""
    if not skipped_hooks.installed(project):
        return
    others = ("--not", agent.start, project.base_ref(agent))
    commits = project.git("rev-list", "--ignore-missing", f"-{MAX_UNCHECKED}", tip, *others, "--")
    skipped_hooks.table(project).put(agent.branch, skipped_hooks.Unchecked(commits.split()[::-1]))
