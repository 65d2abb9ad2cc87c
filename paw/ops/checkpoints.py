"""Operations that list, restore and delete checkpoints."""

from collections.abc import Sequence

from paw.checkpoints.checkpoints import Checkpoint
from paw.ops import authority
from paw.ops.operation import agent_on_host, operation
from paw.session import hosted_undo, undo
from paw.state.caller import Caller
from paw.state.project import Project


@operation("anyone", "reads")
def listed(project: Project, caller: Caller, name: str | None = None) -> list[Checkpoint]:
    """List the checkpoints of one agent, which may be gone, or of all; the newest first."""
    found = hosted_undo.listed(project, name)
    remote_caller = agent_on_host(project, caller)
    if remote_caller:  # the others name the person's branches, commits and files
        return [checkpoint for checkpoint in found if checkpoint.host == remote_caller.host]
    return found


@operation("family", "writes", "undo")
def restore(project: Project, caller: Caller, name: str, checkpoint_id: str | None = None) -> undo.Restored:
    """Restore a branch and its worktree from a checkpoint. Only the person may name an agent that is gone."""
    if caller.worker_id:
        authority.require_family(project, caller, [project.agent(name)], "undo")
    return hosted_undo.restore(project, name, checkpoint_id)


@operation("owner", "reads", "delete checkpoints")
def choose(project: Project, caller: Caller, names: Sequence[str]) -> list[Checkpoint]:
    """List the checkpoints that `forget` would delete for these branches or ids; with none, those of past agents."""
    return hosted_undo.choose(project, names)


@operation("owner", "destroys", "delete checkpoints")
def forget(project: Project, caller: Caller, chosen: Sequence[Checkpoint]) -> int:
    """Delete these checkpoints for good, and return how many bytes lay beside them."""
    return hosted_undo.forget(project, chosen)
