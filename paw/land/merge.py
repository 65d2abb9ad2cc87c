"""Merges branches in memory, so that no checkout is touched before the result has passed its gates."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from paw.branches import committer, history, regenerated, squashes
from paw.branches.fresh_clone import Conflict, FreshClone
from paw.branches.history import History
from paw.branches.merge_results import Merge
from paw.errors import PawError
from paw.state.model import Agent
from paw.state.project import Project
from paw.system import trees
from paw.system.git import OWN_IDENTITY, Git
from paw.system.text import counted, one_line

OLDEST_GIT = (2, 39)
MAX_SUBJECTS = 50  # in a commit message

# Given a commit and a merge into it that conflicts only in generated files, returns the tree to go on with.
Settle = Callable[[str, Merge], str | Conflict]


class Work(NamedTuple):
    """What an agent's branch would bring to a target."""

    agent: Agent
    tip: str
    history: History

    @property
    def branch(self) -> str:
        return self.agent.branch

    @property
    def commits(self) -> Sequence[str]:
        """The agent's own commits that the target lacks, newest first."""
        return self.history.commits


class Step(NamedTuple):
    """One branch merged on top of those before it."""

    work: Work
    onto: str  # the target's commit, or that of the step before
    merged: str  # the tree that the merge made
    tree: str  # the tree that would land, in which governance has also closed the agent's spec
    commit: str  # a throwaway that holds `tree`
    regenerated: Sequence[str] = ()  # the generated files in which the merge conflicted


def work_of(project: Project, agent: Agent, tip: str, head: str) -> Work:
    return Work(agent, tip, history.read(project, agent, tip, head))


def works_of(project: Project, tips: Sequence[tuple[Agent, str]], head: str) -> list[Work]:
    """Do as `work_of` does for several agents, at less cost."""
    histories = history.read_all(project, tips, head)
    return [Work(agent, tip, found) for (agent, tip), found in zip(tips, histories, strict=True)]


def dropped_in_words(project: Project, work: Work) -> str:
    """Name the commits of the branch that are left out. In a stack, any base further down may have dropped them."""
    recorded = project.agents.get(work.agent.id) or work.agent  # with its own base, and not its stack's
    is_stacked = history.stack_below(recorded, project.agents.all())
    former_holder = "a branch below it" if is_stacked else work.agent.base
    return f"{counted(len(work.history.dropped), 'commit')} that {former_holder} no longer has"


def step(
    clone: FreshClone, head: str, before: Sequence[Step], work: Work, settle: Settle | None = None
) -> Step | Conflict:
    """Merge the agent's own work on top of the target's `head` and the steps before it.

    Without `settle`, a conflict in a generated file is one like any other.
    """
    project = clone.project
    onto = before[-1].commit if before else head
    merged = f"{onto}^{{tree}}"
    parents = [onto]
    settled: set[str] = set()
    for part in work.history.parts:
        if len(parents) > 1:
            parents = [trees.commit(clone.git, merged, parents)]
        replayed = [one.work.tip for one in before if one.work.history.must_replay and one.work.tip in work.commits]
        ours = squashes.grafted(project, parents[0], [*part.since, *replayed])
        result = clone.merge(ours, part.tip)
        if isinstance(result, Conflict) and settle and regenerated.can_settle(project, result.merge):
            settled.update(result.files)
            result = settle(ours, result.merge)
        if isinstance(result, Conflict):
            return result
        merged = result
        parents = [ours, part.tip]

    tree = merged
    if project.governed:
        from paw.caws import landing

        tree = landing.closed_tree(project, work.agent, merged)
    if work.history.must_replay:  # a later step must not take the dropped commits for merged
        parents = [onto]
    commit = trees.commit(clone.git, tree, parents, f"Trial merge of {work.branch}")
    return Step(work, onto, merged, tree, commit, sorted(settled))


def draft(clone: FreshClone, head: str, before: Sequence[Step], work: Work) -> Step | Conflict:
    """Do as `step` does, and run no command: a generated file that conflicts stays as the target has it.

    A step that has `regenerated` files is fit to be looked at, but not to be tested or to land.
    """
    return step(clone, head, before, work, lambda _, merge: regenerated.draft(clone.project, merge))


def check_identity(project: Project) -> None:
    """Raise if git could not commit, which is better known before the gates than after them."""
    if project.git.run("var", "GIT_COMMITTER_IDENT").code:
        raise PawError("git does not know who you are; set user.name and user.email with `git config`")


def commits(clone: FreshClone, head: str, target: str, steps: Sequence[Step], squash: bool) -> list[str]:
    """Make the commit that lands each step, with the very tree that was tested."""
    git = trees.as_stored(clone.project.git)
    made = []
    taken: set[str] = set()
    signed = committer.signs(git)
    messages = _messages(git, [commit for one in steps for commit in one.work.commits])
    for one in steps:
        own_messages = [messages[commit] for commit in reversed(one.work.commits) if commit in messages]
        own = [commit for commit in reversed(one.work.commits) if commit not in taken]
        taken.update(own)
        if squash or one.work.history.must_squash:
            side = None
        elif one.work.history.must_replay:
            side = _replay(clone, head, own, one.merged)
        else:
            side = one.work.tip
        parents = [head, side] if side else [head]
        message = _message(own_messages, one.work, target, squash=not side)
        head = committer.commit_tree(git, one.tree, parents, message, signed)
        made.append(head)
    return made


def rebased(clone: FreshClone, one: Step) -> str:
    """Return a new tip for a step's branch: copies of its own commits on top of the target, or else their squash."""
    git = trees.as_stored(clone.project.git)
    work = one.work
    if not trees.changes(git, one.onto, one.merged):
        return one.onto
    own = list(reversed(work.commits))
    last = None if work.history.must_squash else _replay(clone, one.onto, own, one.merged)
    if last and not trees.changes(git, last, one.merged):
        return last
    messages = _messages(git, own)
    message = _message(list(messages.values()), work, work.agent.base, squash=True)
    return committer.commit_tree(git, one.merged, [one.onto], message)


def _replay(clone: FreshClone, head: str, originals: Sequence[str], final: str) -> str | None:
    """Copy commits on top of `head`, as a rebase would, and return the last copy.

    Return None if they do not apply one by one, although their sum does: the branch then lands as a squash.
    A generated file that conflicts on the way is taken from the `final` tree.
    """
    git = trees.as_stored(clone.project.git)
    layout = "--format=%P%x00%an%x00%ae%x00%ad%x00%B"
    last = None
    for original in originals:
        facts = git("rev-list", "-1", "--no-commit-header", "--date=raw", layout, original, "--")
        parents, name, email, date, message = facts.split("\0", 4)
        if len(parents.split()) != 1:
            continue
        onto = last or head
        tree = clone.merge(squashes.grafted(clone.project, onto, [parents]), original)
        if isinstance(tree, Conflict):
            tree = _with_final_versions(clone.project, tree, final)
        if isinstance(tree, Conflict):
            return None
        author = {"GIT_AUTHOR_NAME": name, "GIT_AUTHOR_EMAIL": email, "GIT_AUTHOR_DATE": date}
        if email == OWN_IDENTITY["GIT_AUTHOR_EMAIL"]:
            author = {}
        last = committer.commit_tree(git.with_env(author), tree, [onto], message)
    return last


def _with_final_versions(project: Project, conflict: Conflict, final: str) -> str | Conflict:
    if not regenerated.can_settle(project, conflict.merge):
        return conflict
    git = trees.as_stored(project.git)
    entries = trees.entries(git, final)
    blobs = {}
    for path in conflict.files:
        if path not in entries or entries[path].mode not in trees.FILES:
            return conflict
        blobs[path] = entries[path].object_id
    return trees.with_blobs(git, conflict.merge.tree, blobs)


def _messages(git: Git, commits: Sequence[str]) -> dict[str, str]:
    """Return the message of each of these commits that is no merge."""
    listing = ("log", "-z", "--no-walk=unsorted", "--no-merges", "--no-show-signature", "--format=%H %B", "--stdin")
    messages = {}
    for entry in git.names(*listing, input="\n".join(commits) + "\n"):
        commit, _, message = entry.partition(" ")
        messages[commit] = message
    return messages


def _message(messages: Sequence[str], work: Work, target: str, squash: bool) -> str:
    if squash and len(messages) == 1:
        return messages[0]
    verb = "Squash" if squash else "Merge"
    lines = [f"{verb} branch '{work.branch}' into {target}", ""]
    for message in messages[:MAX_SUBJECTS]:
        subject = message.strip().partition("\n")[0]
        lines.append(f"* {one_line(subject)}")
    if len(messages) > MAX_SUBJECTS:
        lines.append(f"* and {len(messages) - MAX_SUBJECTS} more")
    return "\n".join(lines).rstrip() + "\n"
