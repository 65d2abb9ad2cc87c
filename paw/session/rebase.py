"""Rebases an agent's branch in its own worktree, or leaves it exactly as it was."""

from paw.errors import PawError
from paw.session import checkpoints, committer, snapshot, squashes
from paw.state.model import Agent
from paw.state.project import Project
from paw.system.git import INERT, NO_HOOKS, Git, git_dir

# The user's settings must not make this move another branch, or stash, squash or resolve anything.
_PLAIN = [
    word
    for setting in ("rebase.updateRefs", "rebase.autoStash", "rebase.autoSquash", "rerere.enabled")
    for word in ("-c", f"{setting}=false")
]


def onto_base(project: Project, agent: Agent, resuming: bool = False) -> str | None:
    """Returns why the branch was left alone; None if it now holds its base.

    With `resuming`, a rebase in progress is our own, cut short by a crash.
    """
    git, base, tip = Git(agent.worktree), project.base_ref(agent), f"refs/heads/{agent.branch}"
    if resuming and (git_dir(agent.worktree) / "rebase-merge").exists():
        git("rebase", "--abort")
    if git.is_ancestor(base, tip):
        return None
    if git.count(tip, base) != int(git("rev-list", "--count", tip, "--not", base, "--remotes")):
        return "it has been pushed"
    seen = snapshot.of(project, agent)
    if seen.branch != agent.branch:
        return "its worktree is on another branch"
    if seen.changed or seen.unheld:
        return "it has uncommitted changes"
    incoming = git.names("diff", "--name-only", "-z", "--no-renames", "--diff-filter=A", tip, base)
    if in_the_way := [name for name in incoming if (agent.worktree / name).is_file()]:
        return f"that would overwrite the ignored file {in_the_way[0]}"
    checkpoints.save(project, agent, "rebase", seen)
    hooks = NO_HOOKS if project.config.sandbox.enabled else ()  # they would run its code outside the sandbox
    result = git.run(*hooks, *_PLAIN, "rebase", "--rebase-merges", "--no-fork-point", base)
    if not result.code:
        return None
    conflicted = git.names("diff", "--name-only", "-z", "--diff-filter=U")
    git.run("rebase", "--abort")
    return f"it would conflict in {', '.join(conflicted[:5])}" if conflicted else result.err.strip()


def sync(project: Project, agent: Agent) -> str:
    """Merge the agent's base into its branch, leaving any conflicts for it to resolve."""
    with project.lock(f"agents/{agent.id}/commit", 120):
        git, seen = Git(agent.worktree), committer.on_own_branch(project, agent)
        if seen.changed:
            raise PawError("you have uncommitted changes; commit them, then sync")
        checkpoints.save(project, agent, "sync")
        base = project.base_ref(agent)
        base = squashes.grafted(project, base, squashes.held(project, seen.head, base))
        merge = ("merge", "--ff", "--no-edit", "--no-stat", "--no-autostash", "--no-overwrite-ignore")
        result = git.run(*INERT, *merge, "-m", f"Merge {agent.base} into {agent.branch}", base)
        if conflicted := committer.unmerged(git):
            return f"Merging {agent.base} left conflicts in: {', '.join(conflicted)}\nResolve them, then commit."
        if result.code:
            raise PawError(f"could not merge {agent.base}: {(result.err or result.out).strip()}")
        return f"{agent.branch} now holds all of {agent.base}."
