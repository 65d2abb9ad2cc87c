"""Brings one agent's worktree from wherever it stands to ready for its CLI."""

from paw.errors import PawError
from paw.progress import Progress
from paw.state.model import Agent, Task
from paw.state.project import Project
from paw.system.git import Git
from paw.worktree import worktrees
from paw.worktree.setup import Provisioner


def worktree_for(project: Project, agent: Agent, task: Task, provisioner: Provisioner, progress: Progress) -> None:
    """Make the agent's worktree if it is not there, and set it up if it is new."""
    if agent.phase != "creating":
        if worktrees.admin_folder(project, agent.worktree) or _followed(project, agent):
            return
        if not project.git.tip(agent.branch):
            raise PawError(f"its worktree and branch are gone; try `git paw undo`, or `git paw remove {agent.id}`")
        provisioner.notes.append(f"the worktree of {agent.branch} was gone, and has been made again from the branch")
    exists = worktrees.admin_folder(project, agent.worktree)
    if not exists and (leftover := worktrees.registration(project, agent.worktree)) and (leftover / "index").exists():
        _save_git_state(project, agent)
    made = (agent.created_worktree or not exists) and worktrees.create(project, agent.worktree, agent.branch)
    if agent.rebase and worktrees.is_marked(project, agent.worktree):
        from paw.branches import rebase

        rebase.abort_interrupted(project, agent)
        if complaint := rebase.onto_base(project, agent, progress):
            provisioner.notes.append(f"{agent.branch} was not rebased onto {agent.base}: {complaint}")
        project.agents.update(agent.id, rebase=False)
    if task.fork_of and agent.phase == "creating" and (source := project.agents.get(task.fork_of)):
        _copy_work(project, source, agent)
    if made or agent.phase == "creating":
        variables = provisioner.prepare(agent.worktree, agent.id, agent.slot)
        project.tasks.update(agent.id, env={**variables, **task.env})
    if task.spec_format == "caws":
        from paw.caws import binding

        binding.bind(project, agent)


def _followed(project: Project, agent: Agent) -> bool:
    """Take note if the branch's worktree is now elsewhere. Only its mark says then whether git-paw made it."""
    for tree in project.git.worktrees():
        if tree.branch == agent.branch and tree.path != project.root and worktrees.admin_folder(project, tree.path):
            project.agents.update(agent.id, path=str(tree.path), created_worktree=False)
            return True
    return False


def _save_git_state(project: Project, agent: Agent) -> None:
    """Move aside what git still has of a worktree that is gone, such as its index and its submodules' commits."""
    from paw.checkpoints import saved, shelving

    if checkpoint := shelving.checkpoint(project, agent, "missing", None):
        with saved.lock(project, checkpoint):
            shelving.move_aside(project, agent, checkpoint)
            saved.thin(project, checkpoint)


def _copy_work(project: Project, source: Agent, agent: Agent) -> None:
    from paw.worktree import snapshot

    git = Git(agent.worktree)
    git("read-tree", "--reset", "-u", snapshot.of(project, source).tree)
    git("read-tree", "--reset", "HEAD")
