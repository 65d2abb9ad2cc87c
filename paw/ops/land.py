"""Operations that test and land the agents' work."""

from paw.land import land as queue
from paw.land import landings
from paw.land import verify as verifying
from paw.ops.operation import operation
from paw.progress import Progress, quietly
from paw.state.caller import Caller
from paw.state.model import Agent
from paw.state.project import Project


@operation("owner", "writes")
def verify(
    project: Project, caller: Caller, agents: list[Agent] | None = None, *, progress: Progress = quietly
) -> list[verifying.Verdict]:
    """Run the gates on these agents' commits, or on all, merged with their base. A failure goes back to its agent."""
    return verifying.verify(project, agents, progress)


@operation("owner", "writes")
def land(
    project: Project,
    caller: Caller,
    agents: list[Agent] | None = None,
    into: str | None = None,
    squash: bool = False,
    remove: bool = False,
    dry_run: bool = False,
    *,
    no_gates: bool = False,
    no_verify: bool = False,
    progress: Progress = quietly,
) -> queue.Landing:
    """Merge these agents' branches, or all that are done, if they pass the gates together. Nothing is pushed."""
    options = queue.Options(
        into=into,
        squash=squash,
        remove=remove,
        no_gates=no_gates,
        dry_run=dry_run,
        no_verify=no_verify,
        unattended=project.require_session().unattended and caller.is_ai,  # an orchestrator is not the person
    )
    return queue.land(project, agents, options, progress)


@operation("owner", "writes", "take back a landing")
def take_back(project: Project, caller: Caller, progress: Progress = quietly) -> landings.Undone:
    """Take back the last landing, provided that its target has not moved since."""
    return landings.undo(project, progress)
