"""Pushes branches to a remote in one go, and never overwrites a commit that someone else added."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple
from urllib.parse import unquote

from paw.branches import merged, reflogs, remotes
from paw.branches.remotes import RemoteBranch
from paw.state.project import Project
from paw.system.text import one_line

_STATUS = re.compile(r"^(?P<flag>[ +*=!])\t\w+:refs/heads/(?P<branch>\S+)\t(?P<summary>.*)$", re.MULTILINE)
_REJECTED = "!"  # the flag of a line of `git push --porcelain`
_LEASE_BROKEN = "[rejected] (stale info)"
_ABSENT = ""  # as a lease: the remote must have no such branch


class Offer(NamedTuple):
    """A commit to push, and the branch in which it is to end up."""

    tip: str
    trunk: RemoteBranch


class Pushed(NamedTuple):
    failures: dict[str, str]  # by branch
    links: dict[str, str]  # by branch: the page that the remote pointed to
    stale: set[str]  # the branches that did not stand where their lease said


def push(project: Project, remote: str, offers: Mapping[str, Offer], attended: bool) -> Pushed:
    """Push each branch's commit under the branch's own name. The remote has just been fetched."""
    git = project.git
    leases = {}
    objections = {}
    for branch, offer in offers.items():
        there = RemoteBranch(remote, branch)
        theirs = git.commit_of(there.ref)
        if not theirs or git.is_ancestor(theirs, offer.tip):
            continue
        objection = _objection(project, there, offer)
        if objection:
            objections[branch] = objection
        # Our copy of a branch outlives its deletion on the remote, so even one with an objection is worth a try.
        leases[branch] = _ABSENT if objection else theirs

    pushed = _push(project, remote, offers, leases, attended)
    for branch in pushed.stale & objections.keys():
        pushed.failures[branch] = objections[branch]

    perhaps_deleted = {branch: offers[branch] for branch in pushed.stale - objections.keys()}
    if perhaps_deleted:
        again = _push(project, remote, perhaps_deleted, dict.fromkeys(perhaps_deleted, _ABSENT), attended)
        pushed.links.update(again.links)
        for branch in perhaps_deleted.keys() - again.failures.keys():
            del pushed.failures[branch]
    return pushed


def _push(
    project: Project, remote: str, offers: Mapping[str, Offer], leases: Mapping[str, str], attended: bool
) -> Pushed:
    """Run one `git push`, and read what became of each branch."""
    options = [f"--force-with-lease=refs/heads/{branch}:{commit}" for branch, commit in leases.items()]
    refspecs = [f"{offer.tip}:refs/heads/{branch}" for branch, offer in offers.items()]
    arguments = ["push", "--porcelain", "--no-follow-tags", *options, "--", remote, *refspecs]
    result = remotes.contact(project, arguments, attended)

    said = (result.out + result.err).strip()  # a pre-push hook may write to either
    failures = dict.fromkeys(offers, f"could not push to {remote}:\n{said}")
    stale = set()
    for flag, branch, summary in _STATUS.findall(result.out):
        if branch not in offers:
            continue
        if flag != _REJECTED:
            del failures[branch]
            # In a single-branch clone, git does not record this itself.
            project.git.run("update-ref", "-m", "update by push", RemoteBranch(remote, branch).ref, offers[branch].tip)
            continue
        failures[branch] = f"{remote} refused the push: {one_line(summary)}\n{_remote_said(result.err)}".strip()
        if summary == _LEASE_BROKEN:
            stale.add(branch)
    return Pushed(failures, _links(result.err, offers.keys() - failures.keys()), stale)


def _objection(project: Project, there: RemoteBranch, offer: Offer) -> str | None:
    """Say why the remote branch, which has commits that the offer lacks, may not be overwritten."""
    if not has_news(project, there, offer):
        return None
    if shares_work(project, there, offer):
        return f"{there.short} has commits that someone else added; `git paw sync` merges them"
    theirs = str(project.git.commit_of(there.ref))
    if merged.merged(project, theirs, offer.trunk.ref) and _drops_only_own(project, theirs, offer):
        return None  # the person has used the name before, for work that has been merged
    return f"{there.short} holds other work; push this under a new name: git paw fork {there.name} NEW-NAME"


def shares_work(project: Project, there: RemoteBranch, offer: Offer) -> bool:
    """Tell the agent's own branch on the remote from one that has the same name by chance."""
    git = project.git
    shared = git.ask("merge-base", there.ref, offer.tip)
    if shared and not git.is_ancestor(shared, offer.trunk.ref):
        return True
    # It may have been rewritten since it was pushed, here or on the forge.
    pushed = {move.commit for move in reflogs.read(git, there.ref) if move.reason == reflogs.PUSHED_FROM_HERE}
    return not _former_tips(project, there.name).isdisjoint(pushed)


def has_news(project: Project, there: RemoteBranch, offer: Offer) -> bool:
    """Say whether the remote branch has a commit that the offer lacks and that was not made on the local branch."""
    git = project.git
    theirs = git.commit_of(there.ref)
    if not theirs or git.is_ancestor(theirs, offer.tip):
        return False
    if git("rev-list", "-1", "--stdin", theirs, "--", input=_leaving_out(_former_tips(project, there.name))):
        return True
    # The branch held it once and has been rewritten. That may have dropped a teammate's commit that it had taken.
    return not _drops_only_own(project, theirs, offer)


def _former_tips(project: Project, branch: str) -> set[str]:
    return _reflog(project, f"refs/heads/{branch}")


def _reflog(project: Project, ref: str) -> set[str]:
    return {move.commit for move in reflogs.read(project.git, ref)}


def _leaving_out(commits: Iterable[str]) -> str:
    """Return the input for `--stdin` that leaves out these commits and their history."""
    return "".join(f"^{commit}\n" for commit in commits)


def _drops_only_own(project: Project, theirs: str, offer: Offer) -> bool:
    """Say whether the person committed all that `theirs` has and the offer lacks, but for what came from the trunk."""
    git = project.git
    options = ("--left-only", "--cherry-pick", "--no-merges", "--no-show-signature", "--format=%H %ce")
    lost = git("log", *options, f"{theirs}...{offer.tip}", "--").splitlines()
    trunks_past = _leaving_out(_reflog(project, offer.trunk.ref))
    never_in_trunk = set(git("rev-list", "--stdin", theirs, "--", input=trunks_past).split())
    identity = git("var", "GIT_COMMITTER_IDENT")
    for line in lost:
        commit, _, email = line.partition(" ")
        if commit in never_in_trunk and f"<{email}>" not in identity:
            return False
    return True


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
