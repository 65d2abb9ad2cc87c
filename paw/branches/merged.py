"""Whether a branch's work is safely somewhere else, so that the branch may go."""

from typing import NamedTuple

from paw.state.model import Agent
from paw.state.project import Project
from paw.system.git import Git

MAX_CANDIDATES = 50


class Verdict(NamedTuple):
    branch: str
    path: str
    tip: str
    delete: bool
    detail: str  # why it is kept
    in_head: bool = False  # `git branch -d` would accept it


class Judge:
    """Asks git the shared questions once."""

    def __init__(self, project: Project) -> None:
        self.project, self.git = project, project.git
        self.tips, self.default = self.git.refs("refs/heads"), self.git.default_branch()

    def verdict(self, agent: Agent) -> Verdict | None:
        """None if there is no such branch."""
        if not (tip := self.tips.get(f"refs/heads/{agent.branch}")):
            return None
        names = [name for name in dict.fromkeys([agent.base, self.default]) if name and name != agent.branch]
        targets = {name: sha for name in names if (sha := self._commit(name))}
        if agent.created_branch and any(sha == tip or merged(self.git, tip, sha) for sha in targets.values()):
            return Verdict(agent.branch, agent.path, tip, True, "")
        name, target = next(iter(targets.items()), ("", ""))
        if ahead := target and self.git.count(tip, target):
            detail = f"{ahead} commit(s) not in {name}"
        else:
            detail = "it existed before the session" if target else "its base is gone"
        return Verdict(agent.branch, agent.path, tip, False, detail, self.git.is_ancestor(tip, "HEAD"))

    def _commit(self, name: str) -> str | None:
        """Never a tag: one that shares a deleted base's name must not answer for it."""
        explicit = name if len(name) >= 40 and name.isalnum() else f"refs/remotes/{name}"
        return self.tips.get(f"refs/heads/{name}") or self.git.commit_of(explicit)


def merged(git: Git, tip: str, target: str) -> bool:
    """Merged, or squashed or rebased into the target, even if the same lines have changed there since."""
    if not (fork := git.ask("merge-base", tip, target)) or fork == tip:
        return fork == tip
    if not (changed := git.names("diff", "--name-only", "-z", "--no-renames", fork, tip)):
        return False
    # The work is in the target if there was ever a commit there to which merging it would add nothing.
    paths = [f":(literal){path}" for path in changed[:200]]
    touching = git("log", "--reverse", "--format=%H %T", f"{fork}..{target}", "--", *paths).splitlines()
    for line in dict.fromkeys([*touching[-1:], *touching[:MAX_CANDIDATES]]):
        commit, tree = line.split()
        if git.ask("merge-tree", "--write-tree", commit, tip) == tree:
            return True
    return False
