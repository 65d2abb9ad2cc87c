"""Signs the commits that were made on a host, before they are pushed.

The agent's branch moves to the signed copies, so that it and the remote's stay the same. No file changes.
"""

from paw.branches import committer, history, skipped_hooks, unsigned
from paw.branches.unsigned import Unsigned
from paw.hosts import catching_up
from paw.review import reading
from paw.state.model import Agent
from paw.state.project import Project
from paw.system import trees
from paw.system.git import Git


def sign(project: Project, agent: Agent, tip: str) -> str:
    """Replace the branch's unsigned commits, and those on top of them. Return its tip as it then is."""
    copies = _copy(project, agent, tip)
    if not copies:
        return tip
    signed = copies[tip]
    with project.lock(f"agents/{agent.id}/commit", 120):
        catching_up.replace_tip(project, agent, tip, signed)

    with project.db.transaction():
        project.agents.update(agent.id, start=copies.get(agent.start, agent.start))
        agent = project.fresh(agent)
        if agent.work.done_tip == tip:
            project.agents.update_work(agent.id, done_tip=signed)
    reading.carry_over(project, agent, tip)
    return signed


def _copy(project: Project, agent: Agent, tip: str) -> dict[str, str]:
    """Return the signed copies, by original. Each is made once, so branches that share a commit share its copy."""
    records = unsigned.table(project)
    known = records.items()
    if not known or not unsigned.person_signs(project.git):
        return {}
    git = trees.as_stored(project.git)
    trunk = project.base_ref(agent._replace(base=history.trunk(agent, project.agents.all())))
    order = ("--reverse", "--topo-order", "--parents", "--ignore-missing")
    copies: dict[str, str] = {}
    for line in git("rev-list", *order, tip, "--not", trunk, "--remotes", "--").splitlines():
        commit, *parents = line.split()
        new_parents = [copies.get(parent, parent) for parent in parents]
        if commit not in known and new_parents == parents:
            continue
        copy = known.get(commit, Unsigned()).copy
        if not copy or not git.commit_of(copy):
            copy = _signed_copy(git, commit, new_parents)
            records.put(commit, Unsigned(copy))
        copies[commit] = copy
    _carry_over_hook_records(project, agent, copies)
    return copies


def _signed_copy(git: Git, commit: str, parents: list[str]) -> str:
    facts = git("rev-list", "-1", "--no-commit-header", "--date=raw", "--format=%an%x00%ae%x00%ad%x00%B", commit, "--")
    name, email, date, message = facts.split("\0", 3)
    author = {"GIT_AUTHOR_NAME": name, "GIT_AUTHOR_EMAIL": email, "GIT_AUTHOR_DATE": date}
    return committer.commit_tree(git.with_env(author), f"{commit}^{{tree}}", parents, message.rstrip("\n") + "\n")


def _carry_over_hook_records(project: Project, agent: Agent, copies: dict[str, str]) -> None:
    """Keep a copy as unchecked, or as refused by a hook, as its original is."""
    unchecked = [copies[commit] for commit in skipped_hooks.among(project, copies)]
    if not unchecked:
        return
    skipped_hooks.add(project, agent.branch, unchecked)
    refusals = skipped_hooks.refusals(project)
    for commit, refusal in refusals.items().items():
        if commit in copies:
            refusals.put(copies[commit], refusal)
