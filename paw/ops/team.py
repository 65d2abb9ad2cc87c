"""Operations for work that is merged on a forge."""

from paw.errors import UsageError
from paw.land import rivals
from paw.ops.operation import operation
from paw.progress import Progress, quietly
from paw.review import reading
from paw.state.caller import Caller
from paw.state.model import Agent
from paw.state.project import Project
from paw.team import propose
from paw.team import sync as syncing


@operation("owner", "publishes", "push or open a pull request")
def pr(
    project: Project,
    caller: Caller,
    agents: list[Agent] | None = None,
    draft: bool = False,
    dry_run: bool = False,
    at: str | None = None,
    *,
    no_gates: bool = False,
    progress: Progress = quietly,
) -> propose.Proposed:
    """Test these agents' branches, or all that are done, push those that pass, and open or update their requests.

    With `at`, one agent's branch is pushed only if it is still at that commit.
    """
    if at is not None:
        if not agents or len(agents) != 1:
            raise UsageError("a commit to push belongs to one agent; name exactly that one")
        at = reading.tip_of(project, agents[0], at)
    unattended = project.require_session().unattended and caller.is_ai  # an orchestrator is not the person
    if agents and not dry_run:
        rivals.choose_named(project, agents)
    options = propose.Options(draft=draft, no_gates=no_gates, dry_run=dry_run, unattended=unattended, at=at)
    return propose.propose(project, agents, options, progress)


@operation("owner", "writes")
def sync(
    project: Project,
    caller: Caller,
    agents: list[Agent] | None = None,
    dry_run: bool = False,
    *,
    progress: Progress = quietly,
) -> syncing.Synced:
    """Fetch, notice what was merged, bring these agents or all up to date, and start those that waited."""
    return syncing.sync(project, agents, dry_run, progress)
