"""Brings one agent's worktree from wherever it stands to ready for its CLI."""

from paw.errors import PawError
from paw.session import worktree
from paw.session.provision import Provisioner
from paw.state.model import Agent, Task
from paw.state.project import Project
from paw.system.git import Git


def worktree_for(project: Project, agent: Agent, task: Task, provisioner: Provisioner) -> None:
    if agent.phase != "creating":
        if worktree.admin_folder(project, agent.worktree) or _followed(project, agent):
            return
        if not project.git.tip(agent.branch):
            raise PawError(f"its worktree and branch are gone; try `git paw undo`, or `git paw remove {agent.id}`")
        provisioner.notes.append(f"the worktree of {agent.branch} was gone, and has been made again from the branch")
    made = worktree.create(project, agent.worktree, agent.branch)
    if agent.rebase:
        from paw.session import rebase

        if complaint := rebase.onto_base(project, agent, resuming=True):
            provisioner.notes.append(f"{agent.branch} was not rebased onto {agent.base}: {complaint}")
        project.agents.update(agent.id, rebase=False)
    if task.fork_of and agent.phase == "creating" and (source := project.agents.get(task.fork_of)):
        _copy_work(project, source, agent)
    if made or agent.phase == "creating":
        variables = provisioner.prepare(agent.worktree, agent.id, agent.slot)
        project.tasks.update(agent.id, env={**variables, **task.env})
    if task.spec_format == "caws":
        from paw.governance import binding

        binding.bind(project, agent)


def _followed(project: Project, agent: Agent) -> bool:
    """Take note if the person moved the worktree with git."""
    for tree in project.git.worktrees():
        if tree.branch == agent.branch and tree.path != project.root and worktree.admin_folder(project, tree.path):
            project.agents.update(agent.id, path=str(tree.path))
            return True
    return False


def _copy_work(project: Project, source: Agent, agent: Agent) -> None:
    from paw.session import snapshot

    git = Git(agent.worktree)
    git("read-tree", "--reset", "-u", snapshot.of(project, source).tree)
    git("read-tree", "--reset", "HEAD")
