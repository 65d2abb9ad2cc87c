"""What a host gets of the hub's repository. An agent there can name no more than this, so the rest stays private."""

import re
from collections.abc import Iterable, Mapping, Sequence

from paw.link import records
from paw.state.model import Agent
from paw.state.project import Project
from paw.system import trees

_USUAL_BASES = ("main", "master", "trunk")
_REVISION = re.compile(r"([^~^]+)((?:[~^]\d*)*)")  # a name, and steps back from it
_COMMIT_ID = re.compile(r"[0-9a-f]{7,64}")


def bases(project: Project, agents: Sequence[Agent]) -> dict[str, str]:
    """Read the refs that these agents need: their bases, and the remotes' copies of those and of their branches."""
    if not agents:
        return {}
    own = {agent.branch for agent in agents}
    named = {agent.base for agent in agents}
    refs = [f"refs/heads/{name}" for name in {*named, *_USUAL_BASES} - own]
    refs += [f"refs/remotes/{name}" for name in named]
    for remote in project.git("remote").split():
        refs += [f"refs/remotes/{remote}/{name}" for name in named | own]
    return _read(project, refs)


def branches(project: Project, agents: Iterable[Agent]) -> dict[str, str]:
    """Read the refs of these agents' own branches."""
    return _read(project, [f"refs/heads/{agent.branch}" for agent in agents])


def given(project: Project, host: str) -> dict[str, str]:
    """Read the refs that a host has: its agents' branches and their bases."""
    agents = records.by_host(project.agents.all()).get(host, [])
    return bases(project, agents) | branches(project, agents)


def readable(project: Project, host: str) -> dict[str, str]:
    """Read the refs whose history a host may see: those that it has, and the other agents' that start from these."""
    refs = given(project, host)
    tips = branches(project, project.agents.all())
    for agent in project.agents.all():
        ref = f"refs/heads/{agent.branch}"
        has_base = f"refs/heads/{agent.base}" in refs or f"refs/remotes/{agent.base}" in refs
        if has_base and ref in tips:
            refs[ref] = tips[ref]
    return refs


def find(project: Project, refs: Mapping[str, str], revision: str) -> str | None:
    """Return the commit that a revision names, if it gets there by one of these refs or is an id in their history."""
    match = _REVISION.fullmatch(revision)
    if not match:
        return None
    name, steps = match.groups()
    existing = _read(project, [f"refs/heads/{name}", f"refs/remotes/{name}"])
    ref = min(existing, default=name)  # a local branch hides a remote one
    if ref in refs:
        return project.git.commit_of(refs[ref] + steps)
    commit = project.git.commit_of(revision) if _COMMIT_ID.fullmatch(ref) else None
    if not commit or project.git.count(commit, *refs.values()):
        return None
    return commit


def checkout(project: Project, host: str, commits: Sequence[str]) -> str:
    """Choose the commit for the clone's main checkout: the last in the history of the hub's that the host gets anyway.

    `commits` are being sent to it. None of them may stand in, since the sandbox trusts what that checkout has.
    """
    usual = _read(project, [f"refs/heads/{name}" for name in _USUAL_BASES])
    others = {*commits, *usual.values(), *given(project, host).values()}
    common = project.git.ask("merge-base", "HEAD", *sorted(others))
    return common or trees.commit(project.git, project.git("mktree", input=""), [], "Nothing")


def _read(project: Project, refs: Iterable[str]) -> dict[str, str]:
    """Look these refs up one by one. `for-each-ref` would read thousands of others."""
    names = sorted(ref for ref in set(refs) if not re.search(r"[\0- :~^]|@\{", ref))
    names = [name for name in names if not project.git.would_misread(name)]
    if not names:
        return {}
    asked = "".join(f"{name}\n" for name in names)
    answers = project.git("cat-file", "--batch-check=%(objectname) %(objecttype)", input=asked).split("\n")
    return {name: answer.split()[0] for name, answer in zip(names, answers, strict=False) if answer.endswith(" commit")}
