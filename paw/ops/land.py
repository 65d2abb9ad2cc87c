"""Operations that test and land the agents' work."""

from collections.abc import Callable, Sequence

from paw.automation import land_watch
from paw.branches.merged import Judge
from paw.errors import UsageError
from paw.gates import gate_worktree
from paw.land import elsewhere, landings, leftovers, rivals
from paw.land import land as queue
from paw.land import verify as verifying
from paw.ops.operation import operation
from paw.progress import Progress, quietly
from paw.review import reading
from paw.session.removed import Report
from paw.state.caller import Caller
from paw.state.model import Agent
from paw.state.project import Project


@operation("owner", "writes")
def verify(
    project: Project, caller: Caller, agents: list[Agent] | None = None, *, progress: Progress = quietly
) -> list[verifying.Verdict]:
    """Run the gates on these agents' commits, or on all, merged with their base. A failure goes back to its agent."""
    return verifying.verify(project, agents, progress)


@operation("owner", "publishes")
def land(
    project: Project,
    caller: Caller,
    agents: list[Agent] | None = None,
    into: str | None = None,
    squash: bool = False,
    remove: bool = False,
    dry_run: bool = False,
    push: bool = False,
    at: str | None = None,
    *,
    no_gates: bool = False,
    no_verify: bool = False,
    progress: Progress = quietly,
) -> queue.Landing:
    """Merge these agents' branches, or all that are done, if they pass the gates together.

    With `push` they land on the remote branch. Otherwise nothing is pushed.
    With `at`, one agent's work lands as it was at that commit, and nothing that it committed since.
    Nothing lands if its branch no longer holds that commit.
    """
    tips = {}
    if at is not None:
        if not agents or len(agents) != 1:
            raise UsageError("a commit to land belongs to one agent; name exactly that one")
        tips[agents[0].id] = reading.tip_of(project, agents[0], at)
    if agents and not dry_run:
        rivals.choose_named(project, agents)
    options = queue.Options(
        into=into,
        squash=squash,
        remove=remove,
        no_gates=no_gates,
        dry_run=dry_run,
        no_verify=no_verify,
        push=push,
        tips=tips,
        unattended=project.require_session().unattended and caller.is_ai,  # an orchestrator is not the person
    )
    return queue.land(project, agents, options, progress)


@operation("owner", "publishes", "land")
def watch(
    project: Project,
    caller: Caller,
    agents: list[Agent] | None,
    options: queue.Options,
    *,
    report: Callable[[queue.Landing], None],
    progress: Progress = quietly,
) -> land_watch.Watched:
    """Land these agents, or all, each as it finishes. This returns on Ctrl-C, or when there is no more to wait for."""
    land_watch.check(project, options)
    if agents:
        rivals.choose_named(project, agents)
    return land_watch.watch(project, agents, options, report, progress)


@operation("owner", "writes", "remove the agents that have landed")
def landed(project: Project, caller: Caller, *, progress: Progress = quietly) -> list[Agent]:
    """List the agents whose work is merged, here or on a remote, and that are not at work on more."""
    project.require_session()
    from paw.team import propose  # `land` and `verify` need none of it

    for warning in propose.catch_up(project, project.agents.all(), progress):
        progress(warning)
    with gate_worktree.turn(project, "land", progress):
        elsewhere.notice(project)
    judge = Judge(project)
    at_rest = [agent for agent in project.agents.all() if agent.phase != "ready" or agent.activity.state != "working"]
    return [agent for agent in at_rest if agent.work.landed and judge.is_merged(agent)]


@operation("owner", "destroys", "remove the agents that have landed")
def clear_away(project: Project, caller: Caller, report: Report, landed: Sequence[Agent]) -> Report:
    """Delete what their removal has kept of these landed agents, unless it is the only copy of something."""
    return leftovers.clear(project, report, landed)


@operation("owner", "writes", "take back a landing")
def take_back(project: Project, caller: Caller, progress: Progress = quietly) -> landings.Undone:
    """Take back the last landing, provided that its target has not moved since."""
    return landings.undo(project, progress)
