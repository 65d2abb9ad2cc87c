"""Ends the session and removes its worktrees.

Each agent's work is checkpointed first, and a branch is deleted only if git-paw made it and its work is merged.
"""

from argparse import ArgumentParser, Namespace

from paw.cli import context, options, removal_output, terminal
from paw.errors import UsageError
from paw.ops import session
from paw.progress import quietly
from paw.state.caller import Caller
from paw.state.project import Project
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
        _purge_stale(args)
        return
    project, caller = context.find()
    if not project.session:
        terminal.answer(args, {"removed": []}, "No session to purge for this repo.")
        return
    session.purge.check(project, caller)
    if not args.force and not _agreed(project, caller, args):
        terminal.say("Nothing was purged.")
        return
    progress = terminal.progress if terminal.interactive() else quietly
    purged = session.purge(project, caller, confirm=True, progress=progress)
    headline = "Purged the other agents." if purged.report.starred else f"Purged session {_quoted(purged.sessions)}."
    removal_output.say(args, purged.report, headline)


def _agreed(project: Project, caller: Caller, args: Namespace) -> bool:
    if args.json or not terminal.interactive():
        raise UsageError("purge asks before it removes anything; without a terminal, pass --force")
    foreseen = session.foresee_purge(project, caller)
    for agent, branch_stays, unsaved in foreseen:
        if branch_stays is not None:
            terminal.say(f"Will keep branch {agent.branch} ({branch_stays})")
        if unsaved:
            terminal.say(f"Will checkpoint the uncommitted work of {agent.branch}: {listed(unsaved)}")
    terminal.say("Whatever only a worktree has is kept, and `git paw undo BRANCH` brings it back.")
    return terminal.confirm(f"End the session and remove {counted(len(foreseen), 'worktree')}?")


def _purge_stale(args: Namespace) -> None:
    project, caller = context.find_if_any() if args.all_repos else context.find()
    purged = session.purge_stale(project, caller, everywhere=args.all_repos)
    headline = f"Purged stale {_quoted(purged.sessions)}." if purged.sessions else "No stale sessions to purge."
    removal_output.say(args, purged.report, headline)


def _quoted(names: list[str]) -> str:
    return ", ".join(f"'{name}'" for name in names)
