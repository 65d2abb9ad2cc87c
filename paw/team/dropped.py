"""Takes out of an agent's branch the commits that its base has dropped, so that a push does not publish them."""

from paw.branches import fresh_clone, history, skipped_hooks
from paw.errors import PawError
from paw.hosts import catching_up
from paw.land import merge
from paw.state.model import Agent
from paw.state.project import Project
from paw.system import trees
from paw.system.text import counted


def any_in(project: Project, agent: Agent, tip: str) -> bool:
    """Say whether the branch holds a commit that its base has dropped."""
    return bool(history.read(project, agent, tip, project.base_ref(agent)).dropped)


def leave_out(project: Project, agent: Agent) -> str:
    """Move the branch to copies of its own commits on top of its base, and say what was done.

    The branch has just merged its base, so no file changes. The caller holds the agent's commit lock.
    """
    git = trees.as_stored(project.git)
    tip = str(git.tip(agent.branch))
    head = str(git.commit_of(project.base_ref(agent)))
    work = merge.work_of(project, agent, tip, head)
    what = f"{counted(len(work.history.dropped), 'commit')} that {agent.base} no longer has"
    with fresh_clone.opened(project) as clone:
        step = merge.step(clone, head, [], work)
        if not isinstance(step, merge.Step) or trees.changes(git, step.merged, tip):
            raise PawError(
                f"its own commits lie both before and after {what}; "
                f"drop those with `git rebase -i {agent.base}` in {agent.place}"
            )
        copy = merge.rebased(clone, step)

    if skipped_hooks.among(project, work.commits):
        skipped_hooks.add(project, agent.branch, git("rev-list", copy, f"^{head}", "--").split())
    catching_up.replace_tip(project, agent, tip, copy)
    return f"Rebased {agent.branch} without {what}. It was at {tip[:7]}."
