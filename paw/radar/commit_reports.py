"""Announces agents' commits by reading git, so it does not matter how or when they were made."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from paw.mail import board, deliveries, post, protocol
from paw.mail.board import Reported
from paw.mail.protocol import message
from paw.radar import compare
from paw.radar.compare import Refs
from paw.state.model import SUPERVISOR, Agent
from paw.state.project import Project
from paw.system.git import Git

MAX_COMMITS = 20  # announced for one move of a tip; the newest
MAX_FILES = 1000  # in one message
MAX_REFLOG = 100
_SPEC_TREES = ("openspec/changes/archive/", "openspec/specs/")
_ARCHIVED = re.compile(r"openspec/changes/archive/[^/]+/.+|openspec/specs/[^/]+/spec\.md")
_ARCHIVE_SUBJECT = re.compile(r"chore\(specs\): archive \S+; sync deltas to main specs")


class Commit(NamedTuple):
    id: str
    subject: str
    files: Sequence[str]


def follow_tip(project: Project, agent: Agent, refs: Refs, last: Reported | None) -> None:
    """`agent` must have been read before `refs`, so that a `done` newer than them can be told from a stale one."""
    tip = refs.get(f"refs/heads/{agent.branch}")
    if not tip or not agent.base or (last and last.tip == tip and agent.work.done_tip in (None, tip)):
        return
    old = last.tip if last else agent.start if agent.created_at else tip
    commits = _own_commits(project, agent, refs, old, tip) if old != tip else []
    unlanded = bool(commits) and agent.work.landed and not _in_base(project, agent, refs, tip)
    gated = bool(commits) and _role_gated(project, agent)
    with project.db.transaction():
        now, row = project.agents.get(agent.id) or agent, board.roster(project).get(agent.id)
        done = now.work.done_tip == tip
        if not done and now.work.done_tip not in (None, agent.work.done_tip):
            return  # it may name a later tip than ours, and this change brings the caller round again
        board.reported(project).put(agent.id, (last or Reported(tip))._replace(tip=tip))
        for commit in commits:
            files = list(commit.files[:MAX_FILES])
            post.publish(project, message("artifact", agent.id, status="committed", modified_files=files))
            if gated and _archives(commit):
                _gate(project, agent, commit)
        if done and row:
            board.roster(project).update(agent.id, status=row.status, status_at=row.status_at)
        project.agents.update_work(
            agent.id, done_tip=now.work.done_tip if done else None, landed=now.work.landed and not unlanded
        )
        if now.work.rejected and now.work.rejected[0] != tip:
            project.agents.update_work(agent.id, rejected=())
        if old != tip:
            board.progressed(project)


def guard_branch(project: Project, agent: Agent, on: str | None, refs: Refs) -> None:
    """Point out commits that the agent made on other branches. `on` is what its worktree has checked out."""
    if not agent.created_at or not (last := board.reported(project).get(agent.id)):
        return
    reflog = ("log", "--walk-reflogs", f"-{MAX_REFLOG}", "--date=unix", "--no-show-signature")
    strays: dict[str, str] = {}
    for line in (Git(agent.worktree).ask(*reflog, "--format=%H %gd %gs", "HEAD", "--") or "").split("\n"):
        entry = re.fullmatch(r"(\w+) HEAD@\{(\d+)\} (.*)", line)
        if not entry or int(entry[2]) < int(agent.created_at):
            break
        if left := re.match(r"checkout: moving from (\S+) to ", entry[3]):
            on = left[1] if f"refs/heads/{left[1]}" in refs else None
        elif entry[3].startswith("rebase"):  # which works on a detached HEAD
            on = None
        elif entry[3].startswith("commit") and on and on != agent.branch:
            strays[entry[1]] = on
    if not (new := {commit: branch for commit, branch in strays.items() if commit not in last.strays}):
        return
    what = ", ".join(f"{commit[:7]} on {branch}" for commit, branch in list(new.items())[:MAX_COMMITS])
    advice = f"Switch back to {agent.branch} and cherry-pick the work, or it will not land."
    with project.db.transaction():
        board.reported(project).update(agent.id, strays=list(strays))
        _feedback(project, agent.id, "branch-guard", f"You committed {what}, not on your branch. {advice}")
        facts = {"expected_branch": agent.branch, "commits": new}
        _learn(project, agent, "commit on the wrong branch", facts)


def _own_commits(project: Project, agent: Agent, refs: Refs, old: str, tip: str) -> list[Commit]:
    """Oldest first. Not the base's, nor those that a merge brought in, nor copies made by a rebase."""
    git, upstream = project.git, re.compile(rf"refs/remotes/[^/]+/{re.escape(agent.base)}")
    bases = [compare.base_commit(project, agent, refs), *(refs[name] for name in refs if upstream.fullmatch(name))]
    since = ["--cherry-pick", "--right-only", f"{old}...{tip}"] if git.commit_of(old) else [tip]
    listing = git("rev-list", "--first-parent", f"-{MAX_COMMITS}", *since, *(f"^{base}" for base in bases), "--")
    found = []
    for commit in reversed(listing.split()):
        shown = ("diff-tree", "-r", "-z", "-c", "--root", "--always", "--name-only", "--format=%P%x00%s", commit)
        parents, subject, *files = git.names(*shown)
        files = [name for name in (*(name.removeprefix("\n") for name in files[:1]), *files[1:]) if name]
        if files or " " not in parents:  # a merge is news only where it differs from both sides
            found.append(Commit(commit, subject, files))
    return found


def _in_base(project: Project, agent: Agent, refs: Refs, tip: str) -> bool:
    """Whether a squash has landed this very work, as it may have before the work was announced."""
    base = compare.base_commit(project, agent, refs)
    files = project.git.ask("diff", "--name-only", "-z", "--no-renames", f"{base}...{tip}") or ""
    differing = project.git.names("diff-tree", "-r", "--name-only", "-z", base, tip)
    return set(files.split("\0")).isdisjoint(differing)


def _role_gated(project: Project, agent: Agent) -> bool:
    if project.config.opsx.role_gating == "off" or agent.id == SUPERVISOR:
        return False
    task, specs = project.tasks.get(agent.id), project.config.specs
    return ((task and task.spec_format) or (specs and specs.type) or "openspec") == "openspec"


def _archives(commit: Commit) -> bool:
    if any(map(_ARCHIVED.fullmatch, commit.files)):
        return True
    return bool(_ARCHIVE_SUBJECT.fullmatch(commit.subject)) and any(f.startswith(_SPEC_TREES) for f in commit.files)


def _gate(project: Project, agent: Agent, commit: Commit) -> None:
    what = f"Commit {commit.id[:7]} on {agent.branch} archives an OpenSpec change or edits the main specs"
    _feedback(project, agent.id, "opsx-role-gating", f"{what}. Only the supervisor does that, after landing.")
    _learn(project, agent, "OpenSpec archive by a worker", {"commit": commit.id})
    if project.config.opsx.role_gating == "block":
        _feedback(project, SUPERVISOR, "opsx-role-gating", f"{what}. Revert it: git revert {commit.id}")


def _feedback(project: Project, member: str, sender: str, text: str) -> None:
    full = len(deliveries.waiting(project, member)) >= deliveries.MAX_QUEUED
    if not full:  # it would fail the whole report, again and again
        post.publish(project, message("feedback", member, sender=sender, errors=[text]))


def _learn(project: Project, agent: Agent, pattern: str, facts: Mapping[str, object]) -> None:
    body = {"pattern": pattern, "agent_id": agent.id, **facts}
    post.publish(project, protocol.learning(agent.id, "permission_pattern", f"{agent.id}: {pattern}", body))
