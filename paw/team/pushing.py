"""Pushes branches to a remote in one go, and never overwrites a commit that someone else added."""

import re
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import unquote

from paw.branches.remotes import RemoteBranch
from paw.state.project import Project
from paw.system.text import one_line

_REJECTED = "!"  # the flag of a line of `git push --porcelain`


class Pushed(NamedTuple):
    failures: Mapping[str, str]  # by branch
    links: Mapping[str, str]  # by branch: the page that the remote pointed to


def push(project: Project, remote: str, tips: Mapping[str, str]) -> Pushed:
    """Push each branch's commit under the branch's own name. The remote has just been fetched."""
    git = project.git
    failures = {}
    leases = []
    refspecs = []
    for branch, tip in tips.items():
        there = RemoteBranch(remote, branch)
        theirs = git.commit_of(there.ref)
        if theirs and not git.is_ancestor(theirs, tip):
            if has_news(project, there, tip):
                failures[branch] = f"{there.short} has commits that someone else added; `git paw sync` merges them"
                continue
            leases.append(f"--force-with-lease=refs/heads/{branch}:{theirs}")
        refspecs.append(f"{tip}:refs/heads/{branch}")
    if not refspecs:
        return Pushed(failures, {})

    result = git.run("push", "--porcelain", "--no-follow-tags", *leases, "--", remote, *refspecs)
    accepted = set()
    for line in result.out.splitlines():
        if line.count("\t") != 2:  # a hook's output, or git's heading
            continue
        flag, refspec, summary = line.split("\t")
        branch = refspec.partition(":refs/heads/")[2]
        if flag == _REJECTED:
            failures[branch] = f"{remote} refused the push: {one_line(summary)}\n{_remote_said(result.err)}".strip()
        else:
            accepted.add(branch)
    for branch in tips.keys() - accepted - failures.keys():
        failures[branch] = f"could not push to {remote}:\n{(result.err or result.out).strip()}"
    return Pushed(failures, _links(result.err, accepted))


def has_news(project: Project, there: RemoteBranch, tip: str) -> bool:
    """Say whether the remote branch has a commit that `tip` lacks and that was not made on the local branch."""
    git = project.git
    theirs = git.commit_of(there.ref)
    if not theirs or git.is_ancestor(theirs, tip):
        return False
    former_tips = git.ask("rev-list", "--walk-reflogs", f"refs/heads/{there.name}", "--") or ""
    if theirs not in former_tips.split():
        return True
    # The branch stood there once and has been rewritten. That may have dropped a teammate's commit that it had taken.
    options = ("--left-only", "--cherry-pick", "--no-merges", "--no-show-signature", "--format=%ce")
    committers = git("log", *options, f"{theirs}...{tip}", "--").splitlines()
    identity = git("var", "GIT_COMMITTER_IDENT")
    return any(f"<{email}>" not in identity for email in committers)


def _remote_said(errors: str) -> str:
    lines = [line.removeprefix("remote:") for line in errors.splitlines() if line.startswith("remote:")]
    return "\n".join(one_line(line) for line in lines if line.strip())


def _links(errors: str, branches: set[str]) -> dict[str, str]:
    """Find the addresses that forges print to open a branch's request."""
    links = {}
    for url in re.findall(r"https?://\S+", _remote_said(errors)):
        for branch in branches:
            if re.search(rf"(=|\.\.\.|:|/new/){re.escape(branch)}($|&)", unquote(url)):
                links[branch] = url
    return links
