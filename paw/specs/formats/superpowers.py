"""Superpowers: each plan file with an open step is one agent's work."""

import re

from paw.errors import PawError
from paw.specs import branches, front_matter, markup
from paw.specs.model import Spec, Step, Warn
from paw.specs.source import Source

FOLDERS = [["docs/superpowers/plans"]]
_TASK_HEADING = r"(?i)#{2,4}[ \t]+\W*+Task[ \t]*\d"
_TRANSLATED_TASK_HEADING = r"#{2,4}[ \t]+\W*+[^\W\d]++[ \t]*\d"  # any one word, then a number


def sources(folder: Source) -> list[Source]:
    return [child for child in folder.children if child.is_markdown]


def read(source: Source, prefix: str, warn: Warn) -> list[Spec]:
    page = front_matter.page(source.text, warn)
    heading, first_task_line = _task_heading(page.body)
    if first_task_line is None:
        if markup.steps(page.body):
            raise PawError("it has checkboxes but no `### Task N` heading")
        return []
    lines = page.body.split("\n")
    context = "\n".join(lines[:first_task_line])
    tasks = "\n".join(lines[first_task_line:])
    boxes = markup.steps(tasks)
    if not boxes and heading == _TRANSLATED_TASK_HEADING:
        return []  # a design or a report with numbered sections
    if not boxes:
        raise PawError("its tasks have no `- [ ]` steps")

    advice = f"Work through the tasks in order. Tick each step in {source.path} once it is done."
    text = markup.sections([("Plan Context", context), ("Your Tasks", tasks), ("Execution", advice)])
    branch = f"plan/{branches.slug(source.name)}"
    spec = page.spec(source.name, branch, markup.title(context, source.name), text)
    if all(box.complete for box in boxes):
        return [spec._replace(status="ticked")]
    return [spec]


def steps(source: Source) -> list[Step]:
    body = front_matter.page(source.text).body
    heading, _ = _task_heading(body)
    return markup.steps(body, heading)


def _task_heading(body: str) -> tuple[str, int | None]:
    """Return the pattern of this plan's task headings, and the line of the first if it has one."""
    lines = markup.prose(body)
    for pattern in (_TASK_HEADING, _TRANSLATED_TASK_HEADING):
        for line_number, line in enumerate(lines):
            if re.match(pattern, line):
                return pattern, line_number
    return _TASK_HEADING, None
