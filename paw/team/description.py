"""The title and body of a request. git-paw rewrites only its own part of the body, so people's edits stay."""

import re
from collections.abc import Sequence

from paw.gates.gates import Gate
from paw.land.merge import Work
from paw.state.project import Project
from paw.system.text import one_line, plain
from paw.team.forges import Text

START = "<!-- git-paw -->"
END = "<!-- /git-paw -->"
MAX_TITLE = 72
MAX_COMMITS = 50
MAX_PART = 25_000  # characters of the task, and of the template. GitHub takes a body of 65,536.
_TEMPLATE = re.compile(
    r"(\.github/|docs/)?pull_request_template(\.md|\.txt)?|\.gitlab/merge_request_templates/default\.md",
    re.IGNORECASE,
)


def new(project: Project, work: Work, base_commit: str, own_part: str) -> Text:
    """Describe a request that is about to be opened."""
    subjects = _subjects(project, work)
    task = _task(project, work)
    if len(subjects) == 1 or (subjects and not task):
        title = subjects[0]
    else:
        title = task.strip().partition("\n")[0].lstrip("# ") or work.branch
    body = "\n\n".join(filter(None, [own_part, _template(project, base_commit)]))
    return Text(one_line(title, MAX_TITLE), body)


def own_part(project: Project, work: Work, passed: Sequence[Gate], merged_with: str) -> str:
    """Write git-paw's part of the body: the task, the commits and what the gates said."""
    lines = []
    task = _task(project, work)
    if task:
        lines += ["### Task", "", _verbatim(task[:MAX_PART]), ""]
    asked = project.tasks.get(work.agent.id)
    if asked and asked.issue:
        lines += [f"Closes {asked.issue}", ""]

    subjects = _subjects(project, work)
    listing = [one_line(subject) for subject in subjects[:MAX_COMMITS]]
    if len(subjects) > MAX_COMMITS:
        listing.append(f"and {len(subjects) - MAX_COMMITS} more")
    lines += ["### Commits", "", _verbatim("\n".join(listing)), "", "### Gates", ""]

    # Only the names: a command may hold a path or a token of the person's.
    names = ", ".join(gate.name for gate in passed if gate.name != "setup")
    if names:
        lines.append(f"{work.tip[:7]} passed, merged with `{merged_with}`: {names}.")
    else:
        lines.append(f"No gate was run on {work.tip[:7]}.")
    text = "\n".join(lines).replace(START, "").replace(END, "")
    return f"{START}\n{text}\n{END}"


def updated(body: str, own_part: str) -> str:
    """Replace git-paw's part of a body. One that has none was written by a person, and is left as it is."""
    before, start, rest = body.partition(START)
    _, end, after = rest.partition(END)
    if not start or not end:
        return body
    return before + own_part + after


def _task(project: Project, work: Work) -> str:
    task = project.tasks.get(work.agent.id)
    return plain(task.prompt or task.spec_text).strip() if task else ""


def _subjects(project: Project, work: Work) -> list[str]:
    """List the subjects of the agent's own commits, oldest first."""
    if not work.commits:
        return []
    options = ("-z", "--no-walk=unsorted", "--no-merges", "--no-show-signature", "--format=%s", "--stdin")
    return project.git.names("log", *options, input="\n".join(reversed(work.commits)) + "\n")


def _verbatim(text: str) -> str:
    """Fence text, so that it mentions nobody, closes no issue and runs none of GitLab's quick actions."""
    longest = max(map(len, re.findall(r"`+", text)), default=0)
    fence = "`" * max(longest + 1, 3)
    return f"{fence}text\n{text}\n{fence}"


def _template(project: Project, commit: str) -> str:
    """Read the repository's template from the base's commit, where no link can lead out of it."""
    folders = (".", ".github/", "docs/", ".gitlab/merge_request_templates/")
    for entry in project.git.names("ls-tree", "-z", commit, "--", *folders):
        facts, _, path = entry.partition("\t")
        mode, _, blob = facts.split()
        if mode.startswith("100") and _TEMPLATE.fullmatch(path):
            text = project.git("cat-file", "blob", blob).removeprefix("\ufeff").replace("\r\n", "\n")
            return plain(text[:MAX_PART]).strip()
    return ""
