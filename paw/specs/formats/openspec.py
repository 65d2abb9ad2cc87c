"""OpenSpec: each change is a folder with a tasks.md, and one agent's work until all its tasks are ticked."""

import re

from paw.errors import PawError
from paw.specs import branches, front_matter, markup
from paw.specs.model import Spec, Step, Warn
from paw.specs.source import Source

FOLDERS = [["openspec/changes"], ["specs"]]
_ARCHIVE_DATE = re.compile(r"^\d{4}-\d\d-\d\d-")
_WIKI_LINK = re.compile(r"\[\[([^\[\]\n]+)\]\]")


def sources(folder: Source) -> list[Source]:
    inner = {child.name: child for child in folder.folders}
    if folder.name == "openspec" and "changes" in inner:
        return sources(inner["changes"])
    archive = inner.pop("archive", None)
    archived = archive.folders if archive else []
    return [*inner.values(), *archived]


def read(source: Source, prefix: str, warn: Warn) -> list[Spec]:
    if source.path.split("/")[-2] == "archive":
        return [Spec(_ARCHIVE_DATE.sub("", source.name), "", status="done")]
    tasks = front_matter.page(source.document("tasks.md").text, warn)
    boxes = markup.steps(tasks.body)
    if boxes and all(box.complete for box in boxes):
        return [Spec(source.name, "", status="ticked")]

    others = {name: file.text for name, file in source.documents.items() if name != "tasks.md"}
    supporting = markup.sections((_heading(name), others[name]) for name in sorted(others, key=_heading))
    proposal = others.get("proposal.md", "")
    title = markup.title(proposal, source.name)
    if title == "Proposal":  # the heading of OpenSpec's template
        title = source.name
    text = f"{tasks.body}\n\n{supporting}".strip()
    if not text:
        raise PawError("its files are empty")
    spec = tasks.spec(source.name, branches.for_id(prefix, source.name), title, text)
    spec = spec._replace(
        owned_files=tuple(markup.owned_files(tasks.body)),
        links=_WIKI_LINK.findall(proposal),
        follow_up=f"/opsx:apply {source.name}",
    )
    return [spec]


def steps(source: Source) -> list[Step]:
    page = front_matter.page(source.document("tasks.md").text)
    return markup.steps(page.body)


def _heading(name: str) -> str:
    capability = re.fullmatch(r"specs/(.+)/spec\.md", name, re.I)
    return f"Spec: {capability[1]}" if capability else f"Supporting Document: {name}"
