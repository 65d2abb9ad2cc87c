"""Merges branches in memory, so that no checkout is touched before the result has passed its gates."""

from collections.abc import Sequence
from typing import NamedTuple

from paw.errors import PawError
from paw.session import snapshot, squashes
from paw.state.model import Agent
from paw.state.project import Project
from paw.system.text import one_line

OLDEST_GIT = (2, 39)
MAX_SUBJECTS = 50  # in a commit message


class Work(NamedTuple):
    """What an agent's branch would bring to a target."""

    agent: Agent
    tip: str
    commits: Sequence[str]  # those that the target lacks, newest first
    squashed: Sequence[str] = ()  # earlier tips, which the target holds as squashes


class Step(NamedTuple):
    """One branch merged on top of those before it."""

    work: Work
    tree: str
    commit: str  # a throwaway


class Conflict(NamedTuple):
    files: Sequence[str]  # none where the histories are unrelated


def work_of(project: Project, agent: Agent, tip: str, head: str) -> Work:
    squashed = squashes.held(project, tip, head)
    return Work(agent, tip, project.git("rev-list", tip, "--not", head, *squashed, "--").split(), squashed)


def step(project: Project, onto: str, work: Work) -> Step | Conflict:
    """With governance, the result also closes the agent's spec."""
    git, ours = project.git, squashes.grafted(project, onto, work.squashed)
    result = git.run("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, work.tip)
    if not result.out:
        if git.ask("merge-base", ours, work.tip):
            raise PawError(f"could not merge {work.agent.branch}: {result.err.strip()}")
        return Conflict(())
    tree, *files = result.out.split("\0")
    if result.code:
        return Conflict(sorted(set(filter(None, files))))
    if project.governed:
        from paw.governance import landing

        tree = landing.closed_tree(project, work.agent, tree)
    return Step(work, tree, snapshot.commit(git, tree, [ours, work.tip], f"Trial merge of {work.agent.branch}"))


def check_identity(project: Project) -> None:
    """Before the gates, which may take long."""
    if project.git.run("var", "GIT_COMMITTER_IDENT").code:
        raise PawError("git does not know who you are; set user.name and user.email with `git config`")


def commits(project: Project, head: str, target: str, steps: Sequence[Step], squash: bool) -> list[str]:
    """The commits that land these steps, with their very trees, made and signed as the user's own."""
    git, made = project.git, [head]
    # Unlike `git commit`, commit-tree does not read this setting.
    signing = ["-S"] if git.ask("config", "--type=bool", "commit.gpgSign") == "true" else []
    for one in steps:
        parents = ["-p", made[-1]] if squash else ["-p", made[-1], "-p", one.work.tip]
        message = _message(project, one.work, target, squash)
        made.append(git("commit-tree", *signing, *parents, one.tree, input=message))
    return made[1:]


def _message(project: Project, work: Work, target: str, squash: bool) -> str:
    listing = ("log", "-z", "--no-walk=unsorted", "--no-merges", "--no-show-signature", "--format=%B", "--stdin")
    messages = project.git.names(*listing, input="\n".join(reversed(work.commits)) + "\n")
    if squash and len(messages) == 1:
        return messages[0]
    subjects = ["* " + one_line(message.strip().partition("\n")[0]) for message in messages[:MAX_SUBJECTS]]
    subjects += [f"* and {len(messages) - MAX_SUBJECTS} more"] if len(messages) > MAX_SUBJECTS else []
    title = f"{'Squash' if squash else 'Merge'} branch '{work.agent.branch}' into {target}"
    return "\n".join([title, "", *subjects]).rstrip() + "\n"
