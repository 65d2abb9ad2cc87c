"""Takes out of an agent's branch the commits that its base has dropped, so that a push does not publish them."""

from collections.abc import Sequence

from paw.branches import fresh_clone, history, skipped_hooks
from paw.errors import PawError
from paw.hosts import catching_up
from paw.land import merge
from paw.state.model import Agent
from paw.state.project import Project
from paw.system import trees
from paw.system.text import listed


def should_leave_out(project: Project, agent: Agent, tip: str) -> bool:
    """Say whether the branch holds a commit that its base has dropped, and a rebase would rewrite nobody else's."""
    found = history.read(project, agent, tip, project.base_ref(agent))
    return bool(found.dropped) and not _others_who_pushed(project, found.commits)


def remedy(project: Project, work: merge.Work) -> str:
    """Say how the dropped commits can be taken out of a branch."""
    agent = work.agent
    others = _others_who_pushed(project, work.commits)
    if others:
        return (
            f"taking that out rewrites what {listed(others, 3)} pushed, so agree on it first, "
            f"then use `git rebase -i {agent.base}` in {agent.place}"
        )
    agent = project.fresh(agent)  # with its own base, and not its stack's
    stack = [*reversed(history.stack_below(agent, project.agents.all())), agent]
    return f"`git paw sync {' '.join(one.argument for one in stack)}` takes that out"


def _others_who_pushed(project: Project, commits: Sequence[str]) -> list[str]:
    """List the addresses, other than the person's, that committed any of these commits which a remote has."""
    if not commits:
        return []
    git = project.git
    unpushed = git("rev-list", *commits, "--not", "--remotes", "--").split()
    listing = git("rev-list", "--no-walk", "--no-merges", "--no-commit-header", "--format=%H %ce", *commits, "--")
    identity = git("var", "GIT_COMMITTER_IDENT")
    others = set()
    for line in listing.splitlines():
        commit, _, email = line.partition(" ")
        if commit not in unpushed and f"<{email}>" not in identity:
            others.add(email)
    return sorted(others)


def leave_out(project: Project, agent: Agent) -> str:
    """Move the branch to copies of its own commits on top of its base, and say what was done.

    The branch has just merged its base, so no file changes. The caller holds the agent's commit lock.
    """
    git = trees.as_stored(project.git)
    tip = str(git.tip(agent.branch))
    head = str(git.commit_of(project.base_ref(agent)))
    work = merge.work_of(project, agent, tip, head)
    what = merge.dropped_in_words(project, work)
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
