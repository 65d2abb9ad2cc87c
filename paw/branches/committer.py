"""Makes commits in the person's name, above all for an agent whose sandbox keeps it out of the git directory.

This runs outside that sandbox, so it runs nothing that the agent could have written: no hook, and no
git inside a submodule. The hooks run later, where the gates do.
"""

from collections.abc import Sequence

from paw.branches import markers, skipped_hooks
from paw.branches.skipped_hooks import Unchecked
from paw.checkpoints import saved
from paw.errors import PawError
from paw.state.model import Agent
from paw.state.project import Project
from paw.system.git import INERT, Git
from paw.system.text import counted
from paw.worktree import snapshot
from paw.worktree.snapshot import Snapshot


def commit(project: Project, agent: Agent, message: str) -> str:
    """Commit all that has changed, and return what to tell the agent."""
    git = Git(agent.worktree)
    records = skipped_hooks.table(project)
    with project.lock(f"agents/{agent.id}/commit", 120):
        seen = on_own_branch(project, agent)
        merging = snapshot.merging(agent.worktree)
        unchecked = records.get(agent.branch) or Unchecked()
        replaced = [] if merging else _refused_commits(project, agent)
        if not (seen.changed or merging or replaced):
            return "Nothing to commit."
        _refuse_markers(git, seen.tree, [seen.head, *merging])
        records.put(agent.branch, unchecked)  # first, so that no crash leaves a commit off the record
        if replaced:
            saved.save_copies(project, agent, "commit", seen)
        git(*INERT, "read-tree", "--reset", seen.tree)
        if replaced:
            made = commit_tree(git, seen.tree, [f"{replaced[-1]}^"], message.strip() + "\n")
            git(*INERT, "update-ref", "-m", "commit (amend)", "HEAD", made, seen.head)
        else:
            git(*INERT, "commit", "--quiet", "--no-verify", "--allow-empty", "--file=-", input=message)
            made = git("rev-parse", "HEAD")
        records.put(agent.branch, Unchecked([*unchecked.commits, made]))

    return _report(project, agent, made, replaced, seen)


def _report(project: Project, agent: Agent, made: str, replaced: Sequence[str], seen: Snapshot) -> str:
    """Tell the agent what was committed, and what was left for later or left out."""
    lines = [f"Committed {made[:7]} on {agent.branch}."]
    if replaced:
        lines.append(f"It replaces the {counted(len(replaced), 'commit')} that a hook refused.")
    for name in skipped_hooks.installed(project):
        lines.append(f"The repository's {name} hook was skipped; it will run before this work lands.")
    if seen.unheld:
        lines.append(f"Left out, as too large or a repository of its own: {', '.join(seen.unheld)}")
    return "\n".join(lines)


def signs(git: Git) -> bool:
    """Say whether the person signs their commits. Unlike `git commit`, commit-tree does not read the setting."""
    return git.ask("config", "--type=bool", "commit.gpgSign") == "true"


def commit_tree(git: Git, tree: str, parents: Sequence[str], message: str, signed: bool | None = None) -> str:
    """Make a commit that may reach the person's branches: with their identity, and signed if they sign.

    A caller that makes many may pass what `signs` says.
    """
    if signed is None:
        signed = signs(git)
    options = ["-S"] if signed else []
    for parent in parents:
        options += ["-p", parent]
    return git("commit-tree", *options, tree, input=message)


def on_own_branch(project: Project, agent: Agent) -> Snapshot:
    """Take a snapshot of the agent's worktree, which must have its branch checked out."""
    seen = snapshot.of(project, agent, hidden=False)
    if seen.branch != agent.branch:
        raise PawError(f"this worktree is on {seen.branch or 'no branch'}, not on {agent.branch}; switch back first")
    return seen


def unmerged(git: Git) -> list[str]:
    """List the files that the index has as conflicted."""
    paths = set()
    for entry in git.names(*INERT, "ls-files", "-z", "--unmerged"):
        _, _, path = entry.partition("\t")
        paths.add(path)
    return sorted(paths)


def _refuse_markers(git: Git, tree: str, parents: Sequence[str]) -> None:
    """Raise if the tree has conflict markers that came from none of its parents."""
    first, *others = parents
    marked = set(markers.added(git, first, tree))
    for parent in others:
        marked.intersection_update(markers.added(git, parent, tree))
    if marked:
        raise PawError(
            f"there are still conflict markers in {', '.join(sorted(marked))}; resolve them first. "
            "If a file is meant to show markers, give it `conflict-marker-size=32` in .gitattributes"
        )


def _refused_commits(project: Project, agent: Agent) -> list[str]:
    """List the latest commits, newest first, that would not exist if the hooks had run at once.

    The next commit takes their place, since the agent may have no other way to take back a secret or a message.
    """
    refusals = skipped_hooks.refusals(project).items()
    if not refusals:
        return []
    shared = [project.base_ref(agent), "--remotes"]
    listing = project.git("rev-list", "--first-parent", "--parents", f"refs/heads/{agent.branch}", "--not", *shared)
    refused = []
    for line in listing.splitlines():
        made, *parents = line.split()
        if made not in refusals or len(parents) != 1:
            break
        refused.append(made)
    return refused
