"""Ends the session and removes its worktrees.

Each agent's work is checkpointed first, and a branch is deleted only if git-paw made it and its work is merged.
"""

from argparse import ArgumentParser, Namespace
from contextlib import suppress
from functools import partial

from paw.branches.merged import Judge
from paw.cli import options, removal_output, targets, terminal
from paw.errors import PawError, UsageError
from paw.panes import live
from paw.progress import quietly
from paw.session import machine, removal
from paw.state.project import Project
from paw.system.run import in_parallel
from paw.system.text import counted, listed


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("-f", "-y", "--force", action="store_true", help="do not ask; the checkpoint is still made")
    parser.add_argument("--stale", action="store_true", help="only if the tmux session has vanished")
    parser.add_argument("--all-repos", action="store_true", help="with --stale: in every repository")
    options.add_json(parser)


def run(args: Namespace) -> None:
    if args.all_repos and not args.stale:
        raise UsageError("--all-repos goes only with --stale")
    if args.stale:
        return _purge_stale(args)
    project = Project.find()
    if not (session := project.session):
        return terminal.answer(args, {"removed": []}, "No session to purge for this repo.")
    targets.require_whole_session(project, "purge")
    if not args.force and not _agreed(project, args):
        return terminal.say("Nothing was purged.")
    report = removal.purge(project, terminal.progress if terminal.interactive() else quietly)
    headline = "Purged the other agents." if report.starred else f"Purged session '{session.name}'."
    return removal_output.say(args, report, headline)


def _agreed(project: Project, args: Namespace) -> bool:
    if args.json or not terminal.interactive():
        raise UsageError("purge asks before it removes anything; without a terminal, pass --force")
    agents, judge = [agent for agent in project.agents.all() if not agent.starred], Judge(project)

    def describe(at: int) -> None:
        agent = agents[at]
        if (verdict := judge.verdict(agent)) and not verdict.delete:
            terminal.say(f"Will keep branch {agent.branch} ({verdict.detail})")
        if names := removal.unsaved(project, agent):
            terminal.say(f"Will checkpoint the uncommitted work of {agent.branch}: {listed(names)}")

    in_parallel([partial(describe, at) for at in range(len(agents))])
    terminal.say("Whatever only a worktree has is kept, and `git paw undo BRANCH` brings it back.")
    return terminal.confirm(f"End the session and remove {counted(len(agents), 'worktree')}?")


def _purge_stale(args: Namespace) -> None:
    stale = []
    for project in Project.known() if args.all_repos else [Project.find()]:
        with suppress(PawError):  # a session that cannot be shown to be gone is left alone
            if project.session and live.look(project).status == "stale" and not machine.elsewhere(project):
                stale.append(project)
    names = ", ".join(f"'{project.require_session().name}'" for project in stale)
    report = removal.together([removal.purge(project) for project in stale])
    removal_output.say(args, report, f"Purged stale {names}." if stale else "No stale sessions to purge.")
