"""Points out commits that an agent made on a branch that is not its own, since those would never land."""

import re

from paw.mail import board
from paw.radar import feedback
from paw.radar.members import Refs
from paw.state.model import Agent
from paw.state.project import Project
from paw.system.git import Git

MAX_NAMED = 20  # commits in one message
MAX_REFLOG = 100
_REFLOG = ("log", "--walk-reflogs", f"-{MAX_REFLOG}", "--date=unix", "--no-show-signature", "--format=%H %gd %gs")
_ENTRY = re.compile(r"(?P<commit>\w+) HEAD@\{(?P<time>\d+)\} (?P<action>.*)")
_CHECKOUT = re.compile(r"checkout: moving from (?P<left>\S+) to ")


def check(project: Project, agent: Agent, checked_out: str | None, refs: Refs) -> None:
    """Tell the agent of each stray commit once."""
    reported = board.reported(project).get(agent.id)
    if not reported:
        return
    strays = _strays(agent, checked_out, refs)
    new = {commit: branch for commit, branch in strays.items() if commit not in reported.strays}
    if not new:
        return

    named = [f"{commit[:7]} on {branch}" for commit, branch in new.items()]
    text = (
        f"You committed {', '.join(named[:MAX_NAMED])}, not on your branch. "
        f"Switch back to {agent.branch} and cherry-pick the work, or it will not land."
    )
    facts = {"expected_branch": agent.branch, "commits": new}
    with project.db.transaction():
        board.reported(project).update(agent.id, strays=list(strays))
        feedback.send(project, agent.id, "branch-guard", text)
        feedback.learn(project, agent.id, "commit on the wrong branch", facts)


def _strays(agent: Agent, checked_out: str | None, refs: Refs) -> dict[str, str]:
    """Walk the worktree's reflog back in time, and return each commit that was made elsewhere, with its branch."""
    reflog = Git(agent.worktree).ask(*_REFLOG, "HEAD", "--") or ""
    branch = checked_out
    strays = {}
    for line in reflog.split("\n"):
        entry = _ENTRY.fullmatch(line)
        if not entry or int(entry["time"]) < int(agent.created_at):
            break
        action = entry["action"]
        checkout = _CHECKOUT.match(action)
        if checkout:
            left = checkout["left"]
            branch = left if f"refs/heads/{left}" in refs else None
        elif action.startswith("rebase"):  # which works on a detached HEAD
            branch = None
        elif action.startswith("commit") and branch and branch != agent.branch:
            strays[entry["commit"]] = branch
    return strays
