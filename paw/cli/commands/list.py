"""One row for each agent, those that need a person first."""

import time
from argparse import ArgumentParser, Namespace

from paw.cli import options, terminal
from paw.errors import PawError, UsageError
from paw.state import caller
from paw.state.project import Project
from paw.status import listing, wording
from paw.status.listing import Entry
from paw.system.text import age, one_line

_WIDE = ("BRANCH", "BASE", "MODEL", "TOKENS", "WORKTREE")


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
    entries = _everywhere(args) if args.all_repos else _entries(Project.find(args.repo), args)
    placed = _as_tree(entries) if args.tree else [("", entry) for entry in entries]
    if args.json:
        terminal.emit({"agents": [entry for _, entry in placed]})
    elif args.quiet:
        for _, entry in placed:
            terminal.say(entry["branch"])
    elif not placed:
        filtered = args.starred or args.children
        terminal.say("No such agents." if filtered else "No agents. Start some with: git paw start")
    else:
        rows = [_row(indent, entry) for indent, entry in placed]
        names = [name for name in rows[0] if (args.wide or name not in _WIDE) and (args.all_repos or name != "REPO")]
        terminal.table(names, [[row[name] for name in names] for row in rows])


def _everywhere(args: Namespace) -> list[Entry]:
    entries = []
    for project in Project.known():
        try:
            entries += _entries(project, args)
        except PawError as error:
            terminal.warn(f"{project.root} is left out: {error}")
    return sorted(entries, key=lambda entry: (not entry["needs_person"], entry["repo"], entry["repo_path"]))


def _entries(project: Project, args: Namespace) -> list[Entry]:
    line = args.children and {child.id for child in caller.descendants(project, project.agent(args.children).id)}
    if not project.session:
        return []
    here, found = listing.survey(
        project, lambda agent: (agent.starred or not args.starred) and (line is None or agent.id in line)
    )
    place = {"repo": project.name, "repo_path": str(project.root)}
    entries = [entry | place for entry in found]
    counted = args.wide or (
        args.json and any(view.agent.launch.conversations or view.agent.headless for view in here.views)
    )
    return listing.with_tokens(entries, listing.tokens(project) if counted else {})


def _as_tree(entries: list[Entry]) -> list[tuple[str, Entry]]:
    """Each entry behind its part of the drawing. One whose parent is not listed is a root."""
    left, placed = {(entry["repo_path"], entry["agent_id"]): entry for entry in entries}, []

    def place(entry: Entry, lead: str, below: str) -> None:
        del left[entry["repo_path"], entry["agent_id"]]
        placed.append((lead, entry))
        children = [
            e for e in left.values() if (e["repo_path"], e["parent"]) == (entry["repo_path"], entry["agent_id"])
        ]
        for child in children:
            last = child is children[-1]
            place(child, below + ("└─ " if last else "├─ "), below + ("   " if last else "│  "))

    while left:
        place(min(left.values(), key=lambda entry: (entry["repo_path"], entry["parent"]) in left), "", "")
    return placed


def _row(indent: str, entry: Entry) -> dict[str, str]:
    return {
        "REPO": entry["repo"],
        "AGENT": indent + (entry["name"] or entry["branch"]) + " ★" * entry["starred"],
        "BRANCH": entry["branch"] if entry["name"] else "",
        "CLI": entry["cli"],
        "MODEL": entry["model"] or "",
        "STATE": entry["state"],
        "AGE": age(time.time() - entry["state_since"]),
        "GIT": wording.work(entry),
        "BASE": entry["base"],
        "PR": wording.pull_request(entry),
        "TOKENS": entry["tokens_text"],
        "WORKTREE": entry["worktree_path"],
        "NOTE": one_line(wording.remark(entry)),
    }
