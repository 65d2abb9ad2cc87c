"""Markdown: each file whose front matter has `paw_status` is one agent's work."""

import re

from paw.errors import PawError
from paw.specs import branches, front_matter, markup
from paw.specs.model import Spec, Status, Step, Warn
from paw.specs.source import Source

FOLDERS = [["specs"]]
_STATUSES: dict[str, Status] = {"pending": "pending", "in-progress": "in-progress", "done": "done"}


def sources(folder: Source) -> list[Source]:
    return [child for child in folder.children if child.is_markdown]


def read(source: Source, prefix: str, warn: Warn) -> list[Spec]:
    page = front_matter.page(source.text, warn)
    if not page.front:
        return []
    status = _status(page)
    if status == "pending" and not page.body:
        raise PawError("it has nothing below its front matter")
    id = page.value("paw_branch") or source.name
    spec = page.spec(id, branches.for_id(prefix, id), markup.title(page.body, id), page.body)
    return [spec._replace(status=status)]


def steps(source: Source) -> list[Step]:
    return markup.steps(front_matter.page(source.text).body)


def _status(page: front_matter.MarkdownFile) -> Status:
    written = (page.value("paw_status") or "").lower()
    status = _STATUSES.get(re.sub("[ _]", "-", written))
    if not status:
        shown = repr(written) if written else "missing"
        raise PawError(f"paw_status is {shown}; use pending, in-progress or done")
    return status
