"""Tools that read the served checkout's files and the repository's history."""

import itertools
import os
import re
import threading
from typing import Annotated

from pydantic import Field

from paw.errors import PawError
from paw.mcp.checkout import MAX_BYTES, Checkout
from paw.mcp.tool import Answer, reads
from paw.state.project import Project
from paw.system import environment
from paw.system.run import started

MAX_MATCHES, MAX_LINE, SEARCH_SECONDS = 200, 1000, 60
# The person's git config must not change the format, or run a program.
_GREP = "git --literal-pathspecs grep -znI --untracked --no-recurse-submodules --no-color --no-column --no-textconv"
_DIFF = ("diff", "--no-color", "--no-ext-diff", "--no-textconv")


@reads
def list_files(project: Project, subpath: str | None = None) -> Answer:
    """The working tree's files, tracked or not, less those that git ignores."""
    return {"files": _served(project).files(subpath)}


@reads
def read_file(project: Project, path: str) -> Answer:
    """A text file of the working tree. Where it cannot be shown, `content` is null and `message` says why."""
    try:
        return {"content": _served(project).text(path)}
    except PawError as error:
        return {"content": None, "message": str(error)}


@reads
def search_code(project: Project, query: str, subpath: str | None = None, regex: bool = False) -> Answer:
    """The first 200 lines of the working tree that hold this text, or match this extended regular expression."""
    checkout = _served(project)
    argv = [*_GREP.split(), "-E" if regex else "-F", "-e", query, "--", checkout.relative(subpath)]
    with started(argv, cwd=checkout.root, env=environment.inherited()) as grep:
        assert grep.stdout and grep.stderr
        (deadline := threading.Timer(SEARCH_SECONDS, grep.kill)).start()
        lines = list(itertools.islice(grep.stdout, MAX_MATCHES + 1))
        deadline.cancel()
        if truncated := len(lines) > MAX_MATCHES:
            grep.kill()
        complaint = os.fsdecode(grep.stderr.read()).strip()
    if not truncated and grep.returncode not in (0, 1):
        raise PawError(f"the search failed: {complaint or f'it took over {SEARCH_SECONDS} s'}")
    found = re.findall(r"([^\0]*)\0(\d+)\0(.*)\n", os.fsdecode(b"".join(lines[:MAX_MATCHES])))
    matches = [
        {"path": path, "line_number": int(number), "line": line.removesuffix("\r")[:MAX_LINE]}
        for path, number, line in found
    ]
    return {"matches": matches, "truncated": truncated}


@reads
def get_branches(project: Project) -> Answer:
    """The local branches. `worktree` says whether a linked worktree has the branch checked out."""
    trees = {tree.branch: tree.path for tree in project.git.worktrees()}
    tips = {ref.removeprefix("refs/heads/"): tip for ref, tip in project.git.refs("refs/heads").items()}
    return {
        "branches": [
            {
                "name": name,
                "head": tip,
                "current": trees.get(name) == (project.here or project.root),
                "worktree": trees.get(name, project.root) != project.root,
            }
            for name, tip in tips.items()
        ]
    }


@reads
def get_recent_commits(project: Project, branch: str, limit: Annotated[int, Field(ge=0, le=1000)] = 20) -> Answer:
    """A branch's commits, newest first."""
    tip, shape = commit_of(project, branch), "--format=%H%n%an%n%aI%n%s"
    entries = project.git.names("log", "-z", "--no-show-signature", shape, f"-n{limit}", tip, "--") if tip else []
    keys = ("sha", "author", "timestamp", "subject")
    return {"commits": [dict(zip(keys, entry.split("\n", 3), strict=True)) for entry in entries]}


@reads
def get_diff(project: Project, branch: str, base: str | None = None) -> Answer:
    """What a branch has committed since it left `base`: by default its agent's base, or the default branch."""
    bases = (agent.base for agent in project.agents.all() if agent.branch == branch)
    base = base or next(bases, None) or project.git.default_branch() or "HEAD"
    old, new = commit_of(project, base), commit_of(project, branch)
    output = project.git(*_DIFF, "--numstat", "--patch", f"{old}...{new}", "--") if old and new else ""
    summary, _, patch = output.partition("\n\n")
    counts = [line.replace("-", "0").split("\t") for line in summary.split("\n") if line]  # a binary file has dashes
    return {
        "base": base,
        "branch": branch,
        "diff": patch and f"{patch}\n"[:MAX_BYTES],
        "truncated": len(patch) >= MAX_BYTES,
        "files_changed": len(counts),
        "insertions": sum(int(count[0]) for count in counts),
        "deletions": sum(int(count[1]) for count in counts),
    } | ({} if old and new else {"message": f"there is no branch or commit '{base if new else branch}'"})


def commit_of(project: Project, name: str) -> str | None:
    """Only the id goes on to git, so a name can never be an option."""
    git = _served(project).git
    return git.tip(name) or git.commit_of(name)


def _served(project: Project) -> Checkout:
    return Checkout(project.here or project.root)
