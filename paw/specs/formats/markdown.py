"""Markdown: each file whose front matter has `paw_status` is one agent's work."""

import re

from paw.errors import PawError
from paw.specs import markup
from paw.specs.model import Spec, Step, Warn
from paw.specs.source import Source

FOLDERS = [["specs"]]


def sources(folder: Source) -> list[Source]:
    return [child for child in folder.children if child.is_markdown]


def read(source: Source, prefix: str, warn: Warn) -> list[Spec]:
    page = markup.page(source.text, warn)
    if not page.front:
        return []
    id = page.value("paw_branch") or source.name
    spec = page.spec(id, markup.branch_for(prefix, id), markup.title(page.body, id), page.body)
    match re.sub("[ _]", "-", status := (page.value("paw_status") or "").lower()):
        case "pending" if not page.body:
            raise PawError("it has nothing below its front matter")
        case "pending":
            return [spec]
        case "in-progress":
            return [spec._replace(status="in-progress")]
        case "done":
            return [spec._replace(status="done")]
    raise PawError(f"paw_status is {repr(status) if status else 'missing'}; use pending, in-progress or done")


def steps(source: Source) -> list[Step]:
    return markup.steps(markup.page(source.text).body)
