"""Remote branches: which one a base stands for, and fetching them without ever asking for a password."""

import os
import re
import time
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from paw.state import tables
from paw.state.database import Table
from paw.state.project import Project
from paw.system import run
from paw.system.environment import GIT_LOCATION
from paw.system.run import Result
from paw.system.text import age, one_line

DEADLINE = 300  # seconds, for a fetch or a push
# Each of these would let git, ssh or a credential helper ask the person something.
_NO_QUESTIONS = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
}
_DEEPER = (16, 128, 1024)  # commits, by which a shallow history is lengthened in turn
_LOGIN_IN_URL = r"(?<=://)[^/\s]*@"


class RemoteBranch(NamedTuple):
    remote: str
    name: str

    @property
    def short(self) -> str:
        """The name by which people know it, such as origin/main."""
        return f"{self.remote}/{self.name}"

    @property
    def ref(self) -> str:
        return f"refs/remotes/{self.short}"


class Fetched(NamedTuple):
    """When git-paw last reached a remote."""

    at: float


class Unreachable(NamedTuple):
    """A remote that could not be fetched."""

    cause: str
    copy: str  # how old what we have of it is

    @property
    def text(self) -> str:
        return f"{self.cause}; going on with {self.copy}"


class Branches:
    """The local and remote branches as they stand now, and which of them belong together."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._tips: dict[str, str] = {}
        self._upstreams: dict[str, str] = {}  # by local branch
        layout = "--format=%(refname) %(objectname) %(upstream)"
        for line in project.git("for-each-ref", layout, "refs/heads", "refs/remotes").splitlines():
            ref, commit, upstream = line.split(" ")
            self._tips[ref] = commit
            if upstream.startswith("refs/remotes/"):
                self._upstreams[ref.removeprefix("refs/heads/")] = upstream.removeprefix("refs/remotes/")

    @cached_property
    def remotes(self) -> list[str]:
        return self._project.git("remote").split()

    def tip(self, name: str) -> str | None:
        """Return the commit of the local branch of that name, or else of the remote one."""
        return self._tips.get(f"refs/heads/{name}") or self._tips.get(f"refs/remotes/{name}")

    def local_tip(self, branch: str) -> str | None:
        return self._tips.get(f"refs/heads/{branch}")

    def is_remote(self, name: str) -> bool:
        return f"refs/heads/{name}" not in self._tips and f"refs/remotes/{name}" in self._tips

    def remote_of(self, base: str) -> RemoteBranch | None:
        """Return the remote branch that a base is or tracks, or else the one of its name on origin."""
        short = base if self.is_remote(base) else self._upstreams.get(base, f"origin/{base}")
        if f"refs/remotes/{short}" not in self._tips:
            return None
        # A remote's name may hold a slash, so the longest that fits is the one.
        for remote in sorted(self.remotes, key=len, reverse=True):
            if short.startswith(f"{remote}/"):
                return RemoteBranch(remote, short.removeprefix(f"{remote}/"))
        return None

    def local_of(self, base: str) -> str | None:
        """Return the local branch that a base is, or else the one of the same name that follows it."""
        if f"refs/heads/{base}" in self._tips:
            return base
        remote = self.remote_of(base)
        if remote and f"refs/heads/{remote.name}" in self._tips and self.remote_of(remote.name) == remote:
            return remote.name
        return None

    def both_sides(self, base: str) -> list[str]:
        """List a base, then its other side: the remote branch of a local one, or the local of a remote one."""
        remote = self.remote_of(base)
        names = [base, self.local_of(base), remote.short if remote else None]
        return [name for name in dict.fromkeys(names) if name]

    def freshest(self, base: str) -> str:
        """Return the remote branch in place of a local base that has fallen behind it and has nothing of its own.

        An agent's branch stays, since its name is what ties a stack together. `sync` brings that up to date.
        """
        if any(agent.branch == base for agent in self._project.agents.all()):
            return base
        remote = self.remote_of(base)
        local_tip = self.tip(base)
        if not remote or not local_tip or self.tip(remote.short) == local_tip:
            return base
        return remote.short if self._project.git.is_ancestor(local_tip, remote.ref) else base

    def push_remote(self, branch: str, base: RemoteBranch) -> str:
        """Return the remote that takes a branch: the one that git's config names, or the fork of `upstream`."""
        git = self._project.git
        named = git.ask("config", f"branch.{branch}.pushRemote") or git.ask("config", "remote.pushDefault")
        if named in self.remotes:
            return named
        if base.remote == "upstream" and "origin" in self.remotes:
            return "origin"
        return base.remote


def of_bases(branches: Branches, bases: Iterable[str]) -> list[str]:
    """List the remotes that these bases are on, or follow."""
    found = (branches.remote_of(base) for base in set(bases))
    return sorted({branch.remote for branch in found if branch})


def fetch(project: Project, remotes: Iterable[str], also: Iterable[RemoteBranch] = ()) -> list[Unreachable]:
    """Fetch each remote once, and return those that are out of reach. `also` may name what git's config leaves out."""
    refspecs = _refspecs_of(also)
    for remote in dict.fromkeys(remotes):
        refspecs[remote] = _configured_refspecs(project, remote) + refspecs.get(remote, [])
    return _fetch_all(project, refspecs)


def fetch_only(project: Project, branches: Iterable[RemoteBranch]) -> list[Unreachable]:
    """Fetch just these branches. To fetch the person's others unasked would defeat their `--force-with-lease`."""
    return _fetch_all(project, _refspecs_of(branches))


def fetches(project: Project) -> Table[Fetched]:
    """Return the table of successful fetches, by remote."""
    return project.table(tables.FETCHES, Fetched)


def contact(project: Project, arguments: Sequence[str], attended: bool = False) -> Result:
    """Run a git command that reaches a remote. Unattended it has no terminal, so ssh cannot ask for a passphrase."""
    if attended:
        code, out, err = project.git.run(*arguments)
    else:
        env = {name: value for name, value in os.environ.items() if name not in GIT_LOCATION}
        with run.started(["git", *arguments], cwd=project.root, env=env | _NO_QUESTIONS, group=True) as git:
            out, err = map(os.fsdecode, git.communicate(timeout=DEADLINE))
        code = git.returncode
    # git hides the password of a URL but not its user, which is often a token. A hook is given both.
    return Result(code, re.sub(_LOGIN_IN_URL, "", out), re.sub(_LOGIN_IN_URL, "", err))


def _refspecs_of(branches: Iterable[RemoteBranch]) -> dict[str, list[str]]:
    """Return the refspecs that fetch these branches, by remote."""
    refspecs: dict[str, list[str]] = {}
    for remote, name in dict.fromkeys(branches):
        # The star matches the empty string. Without one, git would fail on a branch that the remote lacks.
        refspecs.setdefault(remote, []).append(f"+refs/heads*/{name}:refs/remotes/{remote}*/{name}")
    return refspecs


def _configured_refspecs(project: Project, remote: str) -> list[str]:
    """List a remote's refspecs, without any that would write to a local branch."""
    configured = (project.git.ask("config", "--get-all", f"remote.{remote}.fetch") or "").splitlines()
    refspecs = [spec for spec in configured if ":refs/remotes/" in spec or spec.startswith("^")]
    return refspecs or [f"+refs/heads/*:refs/remotes/{remote}/*"]


def _fetch_all(project: Project, refspecs: Mapping[str, Sequence[str]]) -> list[Unreachable]:
    unreachable = []
    for remote in refspecs:
        failure = _fetch(project, remote, refspecs[remote])
        if failure:
            unreachable.append(Unreachable(f"could not fetch {remote} ({failure})", _staleness(project, remote)))
        else:
            fetches(project).put(remote, Fetched(time.time()))
            _deepen(project, remote)
    return unreachable


def _deepen(project: Project, remote: str) -> None:
    """Fetch the history between each agent's branch and its base, which the person's `git fetch --depth` has cut.

    Without it, the base seems to have dropped all that the agent started from.
    """
    if not (project.common / "shallow").exists():
        return
    branches = Branches(project)
    for agent in project.agents.all():
        base = branches.remote_of(agent.base)
        tip = branches.local_tip(agent.branch)
        if not base or not tip or base.remote != remote:
            continue
        for step in _DEEPER:
            if not is_cut_off(project, tip, base.ref):
                break
            if _fetch(project, remote, [f"+refs/heads/{base.name}:{base.ref}"], f"--deepen={step}"):
                return


def is_cut_off(project: Project, one: str, base: str) -> bool:
    """Say whether a commit shares no history with a base, of which this shallow clone has only the newest part."""
    shallow = project.common / "shallow"
    if not shallow.exists() or project.git.ask("merge-base", one, base):
        return False
    roots = project.git("rev-list", "--max-parents=0", base, "--").split()
    return not set(shallow.read_text().split()).isdisjoint(roots)


def _fetch(project: Project, remote: str, refspecs: Sequence[str], *more_options: str) -> str | None:
    """Fetch, and return git's complaint if that fails."""
    # The person may be about to merge FETCH_HEAD, and has not asked for anything to be pruned or packed.
    options = ["--quiet", "--no-write-fetch-head", "--no-prune", "--no-auto-gc", "--no-recurse-submodules"]
    arguments = ["fetch", *options, *more_options, "--refmap=", "--", remote, *refspecs]
    try:
        result = contact(project, arguments)
        if "cannot lock ref" in result.err:  # another fetch, such as the broker's, was at the same branch
            result = contact(project, arguments)
    except run.TimedOut as error:
        return str(error)
    if not result.code:
        return None
    return one_line(result.err.strip().partition("\n")[0]) or f"exit {result.code}"


def _staleness(project: Project, remote: str) -> str:
    """Say how old our copy of a remote is, by git-paw's last fetch or the last time that one of its branches moved."""
    ours = fetches(project).get(remote)
    times = [ours.at] if ours else []
    moves = project.git.ask("log", "-g", "-1", "--date=unix", "--format=%gd", f"--remotes={remote}", "--")
    if moves:
        times.append(float(moves.rpartition("{")[2].removesuffix("}")))
    if not times:
        return "what was last fetched"
    return f"what was fetched {age(time.time() - max(times))} ago"
