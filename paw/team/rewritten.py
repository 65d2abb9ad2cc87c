"""An agent's branch that someone has rebased or amended on the remote.

To git, the copies of its commits are new work. A plain merge would bring back whatever either side has taken out.
"""

from paw.branches import committer, reflogs
from paw.branches.remotes import RemoteBranch
from paw.state.project import Project
from paw.system import trees


def stand_in(project: Project, there: RemoteBranch, tip: str) -> str | None:
    """Return what a branch at `tip` should merge in place of the remote branch, if that has copies of its commits.

    It has the remote branch's content, and the originals as further parents. It is made as the person's.
    """
    git = trees.as_stored(project.git)
    theirs = str(git.commit_of(there.ref))
    former_tips = {move.commit for move in reflogs.read_whole(git, there.ref)}
    replaced = reflogs.origins_of(git, former_tips, f"^{theirs}")
    only_here = reflogs.origins_of(git, [tip], f"^{theirs}")
    copied = set(reflogs.origins_of(git, [theirs], f"^{tip}").values())
    originals = [commit for commit, origin in replaced.items() if commit in only_here and origin in copied]
    if not originals:
        return None
    newest = git("merge-base", "--independent", *originals).split()
    message = f"Mark earlier commits of {there.name} as rewritten in {there.short}\n"
    return committer.commit_tree(git, f"{theirs}^{{tree}}", [*newest, theirs], message)
