"""Puts git-paw's files back in a running agent's worktree.

git overwrites an ignored file without asking. So a merge, rebase or reset can bring in a helper script or a briefing
that the repository tracks, and `git clean` can take git-paw's away. The agent's git hooks, `sync` and the broker each
call this.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from paw.agent import briefing, git_hooks, helper_files
from paw.errors import PawError
from paw.state.model import Agent, Task
from paw.state.project import Project
from paw.system import checkouts
from paw.system.files import Busy
from paw.worktree.own_files import SCRIPT_PATHS

RENEWED = (*SCRIPT_PATHS, helper_files.SIDECAR)


@contextmanager
def giving_way(project: Project, agent: Agent, untracked: Sequence[str]) -> Iterator[None]:
    """Take git-paw's files out of the way of a merge, and renew afterwards. `untracked` are among the RENEWED."""
    helper_files.put_back_tracked(agent.worktree)
    for name in untracked:
        checkouts.delete(agent.worktree, name)
    try:
        yield
    finally:
        with suppress(PawError):  # a conflict in one of them is the agent's to resolve first
            renew(project, agent)


def renew(project: Project, agent: Agent) -> None:
    """Write the helpers and the briefing again, if git has replaced or removed any."""
    session = project.session
    if not session or agent.phase != "ready" or not (agent.worktree / ".git").exists():
        return
    if helper_files.need_renewal(agent.worktree):
        helper_files.equip(project, agent.worktree, agent.id)
        task = project.tasks.get(agent.id) or Task(agent.branch)
        briefing.write_sidecar(project, session, agent, task)
    git_hooks.mark_equipped(project, agent)


def renew_unless_busy(project: Project, agent_id: str, patience: float = 0) -> bool:
    """Renew, unless a command may be launching or removing the agent. Return whether it was done."""
    with suppress(Busy), project.lock(timeout=patience):
        agent = project.agents.get(agent_id)
        if agent and agent.launch.id:
            renew(project, agent)
        return True
    return False
