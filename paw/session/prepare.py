"""Brings one agent's worktree from wherever it stands to ready for its CLI."""

from paw.config.load import REPO_CONFIG
from paw.errors import PawError
from paw.progress import Progress
from paw.state.model import Agent, Task
from paw.state.project import Project
from paw.system import environment
from paw.worktree import naming, worktrees
from paw.worktree.redirect_agent import AgentRedirect
from paw.worktree.setup import Provisioner


def worktree_for(project: Project, agent: Agent, task: Task, provisioner: Provisioner, progress: Progress) -> None:
    """Make the agent's worktree if it is not there, and set it up if it is new."""
    is_first_launch = agent.phase == "creating"
    if not is_first_launch:
        if worktrees.admin_folder(project, agent.worktree) or _follow_move(project, agent):
            return
        if not project.git.tip(agent.branch):
            raise PawError(f"its worktree and branch are gone; try `git paw undo`, or `git paw remove {agent.id}`")
        provisioner.notes.append(f"the worktree of {agent.branch} was gone, and has been made again from the branch")

    is_new = _create(project, agent, provisioner)
    if agent.rebase and worktrees.is_marked(project, agent.worktree):
        provisioner.notes += _rebase(project, agent, progress)
    if is_first_launch and task.fork_of:
        from paw.session import forks

        forks.copy_uncommitted(project, agent, task.fork_of)
    if not is_new and _is_adopted(project, agent):  # it stays as the person has set it up
        project.tasks.update(agent.id, env={**provisioner.ports(agent.slot), **task.env})
        if project.governed and not task.spec_id:
            _follow_claim(project, agent)
    elif is_first_launch or is_new:
        variables = _set_up(project, agent, provisioner)
        project.tasks.update(agent.id, env={**variables, **task.env})
    if task.spec_format == "caws":
        from paw.caws import binding

        binding.bind(project, agent)


def _set_up(project: Project, agent: Agent, provisioner: Provisioner) -> dict[str, str]:
    """Give a new worktree its local files and dependencies, and return its variables."""
    if not provisioner.settings.hooks.on_create and not (project.root / REPO_CONFIG).exists():
        provisioner.notes += _install_advice(project)
    if not provisioner.adds_files:
        return provisioner.prepare(agent.worktree, agent.id, agent.slot, {})
    from paw.worktree import redirect_set_up

    inherited = environment.inherited()
    redirect = AgentRedirect(project, agent.worktree, agent.id, inherited)
    variables = provisioner.prepare(agent.worktree, agent.id, agent.slot, redirect.tool_variables(inherited))
    redirect_set_up.repair(redirect, project.root)
    provisioner.ignore_dependencies(agent.worktree)
    return variables


def _install_advice(project: Project) -> list[str]:
    """Point to `init` if the main checkout has installed dependencies, which a new worktree lacks."""
    for name in ("node_modules", ".venv"):
        if (project.root / name).is_dir():
            return [f"new worktrees have no {name}; run `git paw init` to have dependencies installed in each"]
    return []


def _follow_claim(project: Project, agent: Agent) -> None:
    """Give an adopted worktree's agent the spec for which the person has claimed it, so that its gates hold."""
    from paw.caws import authority
    from paw.caws.store import Store

    project.agents.update(agent.id, spec_id=authority.spec_id_at(Store(project), agent.worktree))


def _is_adopted(project: Project, agent: Agent) -> bool:
    if worktrees.is_marked(project, agent.worktree):
        return False
    return agent.worktree not in naming.worktree_paths(project, agent.branch)


def _create(project: Project, agent: Agent, provisioner: Provisioner) -> bool:
    """Check the worktree out, unless it is there already or is the person's own. Say whether that was done now."""
    if worktrees.admin_folder(project, agent.worktree):
        if not agent.created_worktree:
            return False
    else:
        leftover = worktrees.registration(project, agent.worktree)
        if leftover and (leftover / "index").exists():
            _save_git_state(project, agent)
    return worktrees.create(project, agent.worktree, agent.branch, registrar=provisioner.registrar)


def _rebase(project: Project, agent: Agent, progress: Progress) -> list[str]:
    """Bring a branch that existed before up to date with its base, and return any warning."""
    from paw.branches import rebase

    rebase.abort_interrupted(project, agent)
    complaint = rebase.onto_base(project, agent, progress)
    project.agents.update(agent.id, rebase=False)
    if complaint:
        return [f"{agent.branch} was not rebased onto {agent.base}: {complaint}"]
    return []


def _follow_move(project: Project, agent: Agent) -> bool:
    """Take note if the branch's worktree is now elsewhere. Only its mark says then whether git-paw made it."""
    for tree in project.git.worktrees():
        if tree.branch == agent.branch and tree.path != project.root and worktrees.admin_folder(project, tree.path):
            project.agents.update(agent.id, path=str(tree.path), created_worktree=False)
            return True
    return False


def _save_git_state(project: Project, agent: Agent) -> None:
    """Move aside what git still has of a worktree that is gone, such as its index and its submodules' commits."""
    from paw.checkpoints import saved, shelving

    checkpoint = shelving.checkpoint(project, agent, "missing", None)
    if checkpoint:
        with saved.lock(project, checkpoint):
            shelving.move_aside(project, agent, checkpoint)
            saved.thin(project, checkpoint)
