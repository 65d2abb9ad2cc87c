"""Superpowers: each plan file with an open step is one agent's work."""

import re

from paw.errors import PawError
from paw.specs import markup
from paw.specs.model import Spec, Step, Warn
from paw.specs.source import Source

FOLDERS = [["docs/superpowers/plans"]]
_TASK = r"(?i)#{2,4}[ \t]+\**Task[ \t]+\d"


def sources(folder: Source) -> list[Source]:
    return [child for child in folder.children if child.is_markdown]


def read(source: Source, prefix: str, warn: Warn) -> list[Spec]:
    page = markup.page(source.text, warn)
    first = next((at for at, line in enumerate(markup.prose(page.body)) if re.match(_TASK, line)), None)
    if first is None:
        if markup.steps(page.body):
            raise PawError("it has checkboxes but no `### Task N` heading")
        return []
    lines = page.body.split("\n")
    context, tasks = "\n".join(lines[:first]), "\n".join(lines[first:])
    if not (boxes := markup.steps(tasks)):
        raise PawError("its tasks have no `- [ ]` steps")
    execution = f"Work through the tasks in order. Tick each step in {source.path} once it is done."
    text = markup.sections([("Plan Context", context), ("Your Tasks", tasks), ("Execution", execution)])
    spec = page.spec(source.name, f"plan/{markup.slug(source.name)}", markup.title(context, source.name), text)
    if all(box.complete for box in boxes):
        warn("every step is ticked, so it is not launched")
        return [spec._replace(status="done")]
    return [spec]


def steps(source: Source) -> list[Step]:
    return markup.steps(markup.page(source.text).body, _TASK)
