"""One row for each agent, those that need a person first."""

import time
from argparse import ArgumentParser, Namespace
from typing import Any, NamedTuple

from paw.cli import options, terminal
from paw.errors import PawError, UsageError
from paw.state.project import Project
from paw.status import listing, wording
from paw.status.agents import AgentStatus
from paw.system.text import age, one_line

_WIDE = ("BRANCH", "BASE", "MODEL", "TOKENS", "WORKTREE")


class _Listed(NamedTuple):
    """An agent and the repository that it is in."""

    repo: str
    repo_path: str
    status: AgentStatus
    indent: str = ""  # its part of the drawing of a tree

    def is_child_of(self, other: "_Listed") -> bool:
        return self.repo_path == other.repo_path and self.status.agent.parent == other.status.agent.id

    def as_json(self) -> dict[str, Any]:
        return self.status.as_full_json() | {"repo": self.repo, "repo_path": self.repo_path}


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--all-repos", action="store_true", help="every repository that has a session")
    parser.add_argument("--repo", metavar="DIR", help="the repository in this folder")
    parser.add_argument("--wide", action="store_true", help="also branch, base, model, tokens and worktree")
    parser.add_argument("--starred", action="store_true", help="only starred agents")
    parser.add_argument("--tree", action="store_true", help="put each agent under the one that added it")
    parser.add_argument("--children", metavar="AGENT", help="only the agents that this one added, and theirs")
    parser.add_argument("-q", "--quiet", action="store_true", help="only the branches, one on each line")
    options.add_json(parser)


def run(args: Namespace) -> None:
    if args.all_repos and args.repo:
        raise UsageError("give --repo or --all-repos, not both")
    if args.all_repos and args.children:
        raise UsageError("--children names an agent of one repository, so it does not go with --all-repos")
    listed = _in_every_repository(args) if args.all_repos else _in_repository(Project.find(args.repo), args)
    if args.tree:
        listed = _as_tree(listed)

    if args.json:
        terminal.emit({"agents": [one.as_json() for one in listed]})
    elif args.quiet:
        for one in listed:
            terminal.say(one.status.agent.branch)
    elif listed:
        _show_table(listed, args)
    elif args.starred or args.children:
        terminal.say("No such agents.")
    else:
        terminal.say('No agents. Start one with: git paw add -p "What to do"')


def _in_every_repository(args: Namespace) -> list[_Listed]:
    listed = []
    for project in Project.known():
        try:
            listed += _in_repository(project, args)
        except PawError as error:
            terminal.warn(f"{project.root} is left out: {error}")
    return sorted(listed, key=lambda one: (not one.status.needs_person, one.repo, one.repo_path))


def _in_repository(project: Project, args: Namespace) -> list[_Listed]:
    wanted = listing.Wanted(args.starred)
    if args.wide:
        wanted = wanted._replace(tokens="always")
    elif args.json:
        wanted = wanted._replace(tokens="if likely")
    if args.children or project.is_hosted:
        found = _through_operations(project, wanted, args.children)
    else:
        found = listing.rows(project, wanted)
    return [_Listed(project.name, str(project.root), status) for status in found]


def _through_operations(project: Project, wanted: listing.Wanted, parent: str | None) -> list[AgentStatus]:
    """List the agents where a name is to be found, or the hub asked. A plain `list` does without these imports."""
    from paw.ops import callers
    from paw.ops import listing as asking

    caller = callers.of_process(project, project.here)
    if parent:
        wanted = wanted._replace(below=asking.agents.find(project, caller, parent).id)
    return asking.agents(project, caller, wanted)


def _as_tree(listed: list[_Listed]) -> list[_Listed]:
    """Put each agent under its parent, and indent it. One whose parent is not listed is a root."""
    left = list(listed)
    placed = []

    def place(parent: _Listed, indent: str, indent_below: str) -> None:
        left.remove(parent)
        placed.append(parent._replace(indent=indent))
        children = [one for one in left if one.is_child_of(parent)]
        for child in children:
            if child is children[-1]:
                place(child, indent_below + "└─ ", indent_below + "   ")
            else:
                place(child, indent_below + "├─ ", indent_below + "│  ")

    def has_parent_left(child: _Listed) -> bool:
        return any(child.is_child_of(one) for one in left)

    while left:
        roots = (one for one in left if not has_parent_left(one))
        place(next(roots, left[0]), "", "")
    return placed


def _show_table(listed: list[_Listed], args: Namespace) -> None:
    rows = [_row(one) for one in listed]
    columns = list(rows[0])
    if not args.wide:
        columns = [name for name in columns if name not in _WIDE]
    if not args.all_repos:
        columns.remove("REPO")
    terminal.table(columns, [[row[name] for name in columns] for row in rows])


def _row(listed: _Listed) -> dict[str, str]:
    status = listed.status
    agent = status.agent
    star = " ★" if agent.starred else ""
    return {
        "REPO": listed.repo,
        "AGENT": f"{listed.indent}{agent.label}{star}",
        "BRANCH": agent.branch if agent.name else "",
        "HOST": agent.host or "",
        "CLI": agent.cli,
        "MODEL": agent.model or "",
        "STATE": status.state,
        "AGE": age(time.time() - status.state_since),
        "GIT": wording.work(status),
        "GATES": status.git.gates or "",
        "REVIEW": status.git.review or "",
        "BASE": agent.base,
        "PR": wording.pull_request(status),
        "PORTS": wording.ports(status),
        "TOKENS": status.spent.tokens_text,
        "WORKTREE": agent.path,
        "NOTE": _note(status),
    }


def _note(status: AgentStatus) -> str:
    """Return what the person should know, and then what the agent has said that they have not seen."""
    parts = [wording.remark(status)]
    if status.reply.unread:
        parts.append(f"new: “{one_line(wording.last_words(status), 80)}”")
    return one_line("; ".join(filter(None, parts)))
