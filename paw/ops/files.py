"""Operations that read the files of the caller's checkout, and the repository's history."""

import itertools
import os
import re
import threading
from typing import Annotated, NamedTuple

from paw.errors import PawError
from paw.link import records, shared, snapshots
from paw.ops.checkout import MAX_BYTES, Checkout, Unavailable
from paw.ops.operation import Between, agent_on_host, operation
from paw.state.caller import Caller
from paw.state.project import Project
from paw.system import environment
from paw.system.run import started

MAX_MATCHES = 200
MAX_LINE = 1000
SEARCH_SECONDS = 60
# The person's git config must not change the format, or run a program.
_GREP = "git --literal-pathspecs grep -znI --untracked --no-recurse-submodules --no-color --no-column --no-textconv"
_DIFF = ("diff", "--no-color", "--no-ext-diff", "--no-textconv", "--numstat", "--patch")
_LOG = ("log", "-z", "--no-show-signature", "--format=%H%n%an%n%aI%n%s")


class Match(NamedTuple):
    path: str
    line_number: int
    line: str


class Matches(NamedTuple):
    matches: list[Match]
    truncated: bool


class Branch(NamedTuple):
    name: str
    head: str
    current: bool
    worktree: bool


class Commit(NamedTuple):
    sha: str
    author: str
    timestamp: str
    subject: str


class Diff(NamedTuple):
    base: str
    branch: str
    diff: str = ""
    truncated: bool = False
    files_changed: int = 0
    insertions: int = 0
    deletions: int = 0
    message: str = ""  # why there is none


@operation("anyone", "reads")
def listed(project: Project, caller: Caller, subpath: str | None = None) -> list[str]:
    """List the working tree's files, tracked or not, less those that git ignores."""
    return checkout_of(project, caller).files(subpath)


@operation("anyone", "reads")
def read(project: Project, caller: Caller, path: str) -> str | Unavailable:
    """Read a text file of the working tree. Where it cannot be shown, `content` is null and `message` says why."""
    try:
        return checkout_of(project, caller).text(path)
    except PawError as error:
        return Unavailable(str(error))


@operation("anyone", "reads")
def search(project: Project, caller: Caller, query: str, subpath: str | None = None, regex: bool = False) -> Matches:
    """Find the first 200 lines of the working tree that hold this text, or match this extended regular expression."""
    checkout = checkout_of(project, caller)
    syntax = "-E" if regex else "-F"
    lines = _grep(checkout, syntax, "-e", query, "--", checkout.relative(subpath))
    text = os.fsdecode(b"".join(lines[:MAX_MATCHES]))
    matches = []
    for path, number, line in re.findall(r"([^\0]*)\0(\d+)\0(.*)\n", text):
        matches.append(Match(path, int(number), line.removesuffix("\r")[:MAX_LINE]))
    return Matches(matches, truncated=len(lines) > MAX_MATCHES)


@operation("anyone", "reads")
def branches(project: Project, caller: Caller) -> list[Branch]:
    """List the local branches. `worktree` says whether a linked worktree has the branch checked out."""
    places = {tree.branch: tree.path for tree in project.git.worktrees()}
    on_hosts = {agent.branch for agents in records.by_host(project.agents.all()).values() for agent in agents}
    here = caller.here or project.root
    refs = project.git.refs("refs/heads")
    remote_caller = agent_on_host(project, caller)
    if remote_caller:
        readable = shared.readable(project, str(remote_caller.host))
        refs = {ref: tip for ref, tip in refs.items() if ref in readable}
    found = []
    for ref, tip in refs.items():
        name = ref.removeprefix("refs/heads/")
        place = places.get(name)
        current = name == remote_caller.branch if remote_caller else place == here
        found.append(Branch(name, tip, current=current, worktree=name in on_hosts or place not in (None, project.root)))
    return found


@operation("anyone", "reads")
def commits(
    project: Project, caller: Caller, branch: str, limit: Annotated[int, Between(0, 1000)] = 20
) -> list[Commit]:
    """List a branch's commits, newest first."""
    tip = _commit_of(project, caller, branch)
    if not tip:
        return []
    entries = project.git.names(*_LOG, f"-n{limit}", tip, "--")
    return [Commit(*entry.split("\n", 3)) for entry in entries]


@operation("anyone", "reads")
def diff(project: Project, caller: Caller, branch: str, base: str | None = None) -> Diff:
    """Show what a branch has committed since it left `base`: by default its agent's base, or the default branch."""
    base = base or _usual_base(project, branch)
    new = _commit_of(project, caller, branch)
    old = _commit_of(project, caller, base)
    if not new or not old:
        missing = base if new else branch
        return Diff(base, branch, message=f"there is no branch or commit '{missing}'")

    summary, _, patch = project.git(*_DIFF, f"{old}...{new}", "--").partition("\n\n")
    counts = [line.replace("-", "0").split("\t") for line in summary.split("\n") if line]  # a binary file has dashes
    return Diff(
        base,
        branch,
        diff=f"{patch}\n"[:MAX_BYTES] if patch else "",
        truncated=len(patch) >= MAX_BYTES,
        files_changed=len(counts),
        insertions=sum(int(count[0]) for count in counts),
        deletions=sum(int(count[1]) for count in counts),
    )


def checkout_of(project: Project, caller: Caller) -> Checkout:
    """Open the checkout that the caller is in."""
    return Checkout(caller.here or project.root)


def _commit_of(project: Project, caller: Caller, name: str) -> str | None:
    """Find a commit as the caller means it. A remote agent's HEAD is its branch, whose tip may be on its way."""
    remote_caller = agent_on_host(project, caller)
    if not remote_caller:
        return checkout_of(project, caller).commit_of(name)
    snapshots.catch_up(project, [remote_caller])
    if re.match(r"HEAD($|[~^])", name):
        name = f"refs/heads/{remote_caller.branch}{name.removeprefix('HEAD')}"
    return shared.find(project, shared.readable(project, str(remote_caller.host)), name)


def _usual_base(project: Project, branch: str) -> str:
    for agent in project.agents.all():
        if agent.branch == branch and agent.base:
            return agent.base
    return project.git.default_branch() or "HEAD"


def _grep(checkout: Checkout, *arguments: str) -> list[bytes]:
    """Run git grep, and end it once it has found one line more than is shown."""
    with started([*_GREP.split(), *arguments], cwd=checkout.root, env=environment.inherited()) as grep:
        assert grep.stdout and grep.stderr
        deadline = threading.Timer(SEARCH_SECONDS, grep.kill)
        deadline.start()
        lines = list(itertools.islice(grep.stdout, MAX_MATCHES + 1))
        deadline.cancel()
        if len(lines) > MAX_MATCHES:
            grep.kill()
            return lines
        complaint = os.fsdecode(grep.stderr.read()).strip()
    if grep.returncode not in (0, 1):
        reason = complaint or f"it took over {SEARCH_SECONDS} s"
        raise PawError(f"the search failed: {reason}")
    return lines
