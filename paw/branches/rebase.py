"""Brings an agent's branch up to date with its base, by rebase or by merge, or leaves it exactly as it was."""

import shlex
from collections.abc import Sequence

from paw.agent import renewal
from paw.branches import committer, fresh_clone, history, regenerated
from paw.branches.fresh_clone import Conflict
from paw.branches.remotes import RemoteBranch
from paw.checkpoints import checkpoints, git_state, rewrite
from paw.checkpoints.checkpoints import Checkpoint
from paw.errors import PawError
from paw.progress import Progress, quietly
from paw.state.model import Agent
from paw.state.project import Project
from paw.system.git import INERT, NO_HOOKS, Git, git_dir
from paw.system.text import listed
from paw.worktree import snapshot

# The user's settings must not make a rebase move another branch, or stash, squash or resolve anything.
_PLAIN_REBASE = (
    *("-c", "rebase.updateRefs=false"),
    *("-c", "rebase.autoStash=false"),
    *("-c", "rebase.autoSquash=false"),
    *("-c", "rerere.enabled=false"),
)
_PLAIN_MERGE = ("merge", "--ff", "--commit", "--no-squash", "--no-edit", "--no-stat", "--no-autostash")


def onto_base(project: Project, agent: Agent, progress: Progress = quietly) -> str | None:
    """Rebase the branch in its worktree. Return why it was left alone, or None if it now holds its base."""
    git = Git(agent.worktree)
    base = str(git.commit_of(project.base_ref(agent)))
    tip = str(git.tip(agent.branch))
    if git.is_ancestor(base, tip):
        return None
    if git.count(tip, base) != int(git("rev-list", "--count", tip, "--not", base, "--remotes")):
        return "it has been pushed"
    if history.read(project, agent, tip, base).dropped:
        return f"{agent.base} was rewritten, and a rebase would bring back what it dropped"
    if unfinished := git_state.operation(git_dir(agent.worktree)):
        return f"it is in the middle of a {unfinished}"
    seen = snapshot.of(project, agent)
    if seen.branch != agent.branch:
        return "its worktree is on another branch"
    if seen.changed or seen.unheld:
        return "it has uncommitted changes"
    merge = git.run(*INERT, "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", base, tip)
    merged_tree, *conflicted = filter(None, merge.out.split("\0")) if merge.out else [""]
    if merge.code:
        return f"it would conflict in {listed(conflicted, 5)}" if conflicted else merge.err.strip()
    touched = {*rewrite.changed_paths(git, tip, base), *rewrite.replayed_paths(git, base, tip)}
    if in_the_way := rewrite.untracked_in_the_way(git, agent.worktree, tip, touched):
        return f"that would overwrite the ignored {listed(in_the_way, 5)}"
    failure = None

    def fault() -> str | None:
        if not failure and git("rev-parse", "HEAD^{tree}") != merged_tree:
            lost = listed(rewrite.changed_paths(git, merged_tree, "HEAD"), 5)
            return f"that would change {lost}, which a merge would not"
        return failure

    try:
        with rewrite.guard(project, agent, "rebase", seen, touched, fault) as checkpoint:
            failure = _rebase(project, git, base)
    except rewrite.TakenBack as complaint:
        return str(complaint)
    progress(f"Rebased {agent.branch} onto {agent.base}. {_way_back(checkpoint)}")
    return None


def abort_interrupted(project: Project, agent: Agent) -> None:
    """Take back a rebase of git-paw's own that a crash cut short. Anyone else's is left as it is."""
    started_at = git_dir(agent.worktree) / "rebase-merge/orig-head"
    if not started_at.exists():
        return
    ours = [one for one in checkpoints.listed(project, agent.id) if one.reason == "rebase"]
    if ours and ours[0].at >= agent.created_at and ours[0].head == started_at.read_text().strip():
        Git(agent.worktree)(*NO_HOOKS, "rebase", "--abort")
        rewrite.put_copies_back(project, ours[0])


def sync(project: Project, agent: Agent) -> str:
    """Merge the agent's base into its branch, leaving any conflicts for it to resolve. Return what to tell it."""
    with project.lock(f"agents/{agent.id}/commit", 120):
        return merge_in(project, agent, None)


def merge_in(project: Project, agent: Agent, other: RemoteBranch | None, commit: str | None = None) -> str:
    """Do as `sync` does, with a remote branch or else the base. The caller holds the agent's commit lock.

    `commit` is merged in place of the remote branch's tip.
    """
    git = Git(agent.worktree)
    seen = committer.on_own_branch(project, agent)
    if seen.changed:
        raise PawError("you have uncommitted changes; commit them, then sync")
    if unfinished := git_state.operation(git_dir(agent.worktree)):
        raise PawError(f"a {unfinished} is in progress here; finish it or abort it, then sync")
    name = other.short if other else agent.base
    if other:
        source = commit or other.ref
    else:
        source = history.base_to_merge(project, agent, seen.head)
    if git.is_ancestor(source, seen.head):
        return f"{agent.branch} already holds all of {name}."
    message = f"Merge {name} into {agent.branch}"
    trial = git.run(*INERT, "merge-tree", "--write-tree", seen.head, source)
    merged_tree = trial.out.partition("\n")[0]
    settled = _settled_before(project, source, seen.head) if trial.code else None
    if settled:  # git then has only to move forward to the finished merge
        merged_tree = settled
        source = committer.commit_tree(git, settled, [seen.head, source], f"{message}\n")
    touched = rewrite.changed_paths(git, seen.head, merged_tree or source)
    untracked = rewrite.untracked_in_the_way(git, agent.worktree, seen.head, touched)
    if in_the_way := [path for path in untracked if path not in renewal.RENEWED]:
        raise PawError(f"merging {name} would overwrite the ignored {listed(in_the_way)}; move that first")

    with_hidden_edits = snapshot.of(project, agent)
    if hidden := sorted(set(with_hidden_edits.changed).intersection(touched)):
        raise PawError(f"merging {name} would overwrite your edits to {listed(hidden)}, which git is told to overlook")

    def fault() -> str | None:
        if committer.unmerged(git) or (git.is_ancestor(source, "HEAD") and git.is_ancestor(seen.head, "HEAD")):
            return None
        git.run(*INERT, "merge", "--abort")
        return f"could not merge {name}: {(result.err or result.out).strip()}"

    guard = rewrite.guard(project, agent, "sync", with_hidden_edits, touched, fault)
    with renewal.giving_way(project, agent, untracked), guard as checkpoint:
        result = git.run(*INERT, *_PLAIN_MERGE, "--no-overwrite-ignore", "-m", message, source)
    if conflicted := committer.unmerged(git):
        return _conflict_report(project, name, conflicted)
    return f"{agent.branch} now holds all of {name}. {_way_back(checkpoint)}"


def _settled_before(project: Project, source: str, tip: str) -> str | None:
    """Return the tree of a merge whose only conflicts `[land.regenerate]` has settled already."""
    if not project.config.land.regenerate:
        return None
    with fresh_clone.opened(project) as clone:
        result = clone.merge(str(project.git.commit_of(source)), tip)  # the clone has no refs
    if isinstance(result, Conflict) and regenerated.can_settle(project, result.merge):
        return regenerated.settle(project, result.merge)
    return None


def _conflict_report(project: Project, name: str, conflicted: Sequence[str]) -> str:
    lines = [f"Merging {name} left conflicts in: {', '.join(conflicted)}"]
    for path in conflicted:
        command = project.config.land.regenerate.get(path)
        if command:
            take_theirs = f"git show {shlex.quote(f'MERGE_HEAD:{path}')} >{shlex.quote(path)}"
            lines.append(f"{path} is generated. Leave it until last, and run `{take_theirs}` and `{command}`.")
    lines.append("Resolve them, then commit.")
    return "\n".join(lines)


def _rebase(project: Project, git: Git, base: str) -> str | None:
    """Run the rebase. If it stops, abort it and return why."""
    hooks = NO_HOOKS if project.config.sandbox.enabled else ()  # they would run its code outside the sandbox
    result = git.run(*hooks, *_PLAIN_REBASE, "rebase", "--rebase-merges", "--no-fork-point", base)
    if not result.code:
        return None
    conflicted = committer.unmerged(git)
    git.run(*hooks, "rebase", "--abort")
    return f"it would conflict in {listed(conflicted, 5)}" if conflicted else result.err.strip() or "git refused"


def _way_back(checkpoint: Checkpoint | None) -> str:
    assert checkpoint
    command = f"To take that back: git paw undo {shlex.quote(checkpoint.branch)} --to {checkpoint.id}"
    if checkpoint.kept:
        return f"{listed(checkpoint.kept, 3)} held more than git had seen, and was saved. {command}"
    return command
