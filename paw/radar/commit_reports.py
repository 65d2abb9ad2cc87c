"""Announces members' commits by reading git, so it does not matter how or when they were made."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from paw.link import records
from paw.mail import board, post
from paw.mail.board import Reported
from paw.mail.protocol import message
from paw.radar import feedback, members
from paw.radar.members import Guest, Member, Refs
from paw.state.model import SUPERVISOR, Agent
from paw.state.project import Project

MAX_COMMITS = 20  # announced for one move of a tip; the newest
MAX_FILES = 1000  # in one message
_SHOW_COMMIT = ("diff-tree", "-r", "-z", "-c", "--root", "--always", "--name-only", "--format=%P%x00%s")
_SPEC_TREES = ("openspec/changes/archive/", "openspec/specs/")
_ARCHIVED = re.compile(r"openspec/changes/archive/[^/]+/.+|openspec/specs/[^/]+/spec\.md")
_ARCHIVE_SUBJECT = re.compile(r"chore\(specs\): archive \S+; sync deltas to main specs")


class Commit(NamedTuple):
    id: str
    subject: str
    files: Sequence[str]


def follow_tip(project: Project, member: Member, refs: Refs, last: Reported | None) -> None:
    """Announce what has been committed since `last`.

    `member` must have been read before `refs`, so that a `done` newer than them can be told from a stale one.
    """
    tip = members.tip(member, refs)
    if not tip or members.other_repository(member):
        return
    if isinstance(member, Guest):
        _follow_guest(project, member, refs, last, tip)
    else:
        _follow_agent(project, member, refs, last, tip)


def _follow_guest(project: Project, guest: Guest, refs: Refs, last: Reported | None, tip: str) -> None:
    """Announce a guest's commits from when it was first seen."""
    if not last:
        board.reported(project).put(guest.id, Reported(tip))
    elif last.tip != tip:
        commits = _own_commits(project, guest, refs, last.tip, tip)
        with project.db.transaction():
            _announce(project, guest, last, tip, commits)


def _follow_agent(project: Project, agent: Agent, refs: Refs, last: Reported | None, tip: str) -> None:
    """Announce an agent's commits, and take back the `done`, landing or rejection that they outdate."""
    if last and last.tip == tip and agent.work.done_tip in (None, tip):
        return
    hosted = records.hosted(project).get(agent.id) if agent.host else None
    if hosted and hosted.trouble:  # the branch here is not where the agent is
        return
    last = last or Reported(agent.start)
    commits = _own_commits(project, agent, refs, last.tip, tip) if last.tip != tip else []
    has_new_work = bool(commits) and agent.work.landed and not _in_base(project, agent, refs, tip)

    with project.db.transaction():
        work = (project.agents.get(agent.id) or agent).work
        done = work.done_tip == tip
        if not done and work.done_tip not in (None, agent.work.done_tip):
            return  # it may name a later tip than ours, and this change brings the caller round again
        row = board.roster(project).get(agent.id)
        _announce(project, agent, last, tip, commits)
        if done and row:  # the announcements have replaced its `done` with `committed`
            board.roster(project).update(agent.id, status=row.status, status_at=row.status_at)
        if not done:
            project.agents.update_work(agent.id, done_tip=None)
        if has_new_work:
            project.agents.update_work(agent.id, landed=False)
        if work.rejected and work.rejected[0] != tip:
            project.agents.update_work(agent.id, rejected=())


def _announce(project: Project, member: Member, last: Reported, tip: str, commits: Sequence[Commit]) -> None:
    board.reported(project).put(member.id, last._replace(tip=tip))
    for commit in commits:
        files = list(commit.files[:MAX_FILES])
        post.publish(project, message("artifact", member.id, status="committed", modified_files=files))
        if _archives_specs(commit) and _must_not_archive(project, member):
            _object_to_archive(project, member, commit)
    if last.tip != tip:
        board.progressed(project)


def _own_commits(project: Project, member: Member, refs: Refs, old: str, tip: str) -> list[Commit]:
    """List new commits, oldest first: not the base's, nor those that a merge brought in, nor a rebase's copies."""
    upstream = re.compile(rf"refs/remotes/[^/]+/{re.escape(member.base)}")
    bases = [members.base_commit(project, member, refs)]
    bases += [commit for name, commit in refs.items() if upstream.fullmatch(name)]
    not_in_bases = [f"^{base}" for base in bases]
    since = [tip]
    if project.git.commit_of(old):
        since = ["--cherry-pick", "--right-only", f"{old}...{tip}"]
    listing = project.git("rev-list", "--first-parent", f"-{MAX_COMMITS}", *since, *not_in_bases, "--")

    found = []
    for commit in reversed(listing.split()):
        parents, subject, *names = project.git.names(*_SHOW_COMMIT, commit)
        if names:
            names[0] = names[0].removeprefix("\n")  # git puts one after the subject
        files = [name for name in names if name]
        is_merge = " " in parents
        if files or not is_merge:  # a merge is news only where it differs from both sides
            found.append(Commit(commit, subject, files))
    return found


def _in_base(project: Project, agent: Agent, refs: Refs, tip: str) -> bool:
    """Say whether a squash has landed this very work, as it may have before the work was announced."""
    base = members.base_commit(project, agent, refs)
    files = project.git.ask("diff", "--name-only", "-z", "--no-renames", f"{base}...{tip}") or ""
    differing = project.git.names("diff-tree", "-r", "--name-only", "-z", base, tip)
    return set(files.split("\0")).isdisjoint(differing)


def _must_not_archive(project: Project, member: Member) -> bool:
    """Say whether OpenSpec's rule holds for this member, that only the supervisor archives a change."""
    if project.config.opsx.role_gating == "off" or member.id == SUPERVISOR:
        return False
    task = project.tasks.get(member.id)
    if task and task.spec_format:
        return task.spec_format == "openspec"
    specs = project.config.specs
    return not specs or not specs.type or specs.type == "openspec"


def _archives_specs(commit: Commit) -> bool:
    if any(_ARCHIVED.fullmatch(file) for file in commit.files):
        return True
    if not _ARCHIVE_SUBJECT.fullmatch(commit.subject):
        return False
    return any(file.startswith(_SPEC_TREES) for file in commit.files)


def _object_to_archive(project: Project, member: Member, commit: Commit) -> None:
    what = f"Commit {commit.id[:7]} on {member.branch} archives an OpenSpec change or edits the main specs"
    feedback.send(project, member.id, "opsx-role-gating", f"{what}. Only the supervisor does that, after landing.")
    feedback.learn(project, member.id, "OpenSpec archive by a worker", {"commit": commit.id})
    if project.config.opsx.role_gating == "block":
        feedback.send(project, SUPERVISOR, "opsx-role-gating", f"{what}. Revert it: git revert {commit.id}")
