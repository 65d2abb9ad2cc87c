"""OpenSpec: each change is a folder with a tasks.md, and one agent's work."""

import re

from paw.specs import markup
from paw.specs.model import Spec, Step, Warn
from paw.specs.source import Source

FOLDERS = [["openspec/changes"], ["specs"]]


def sources(folder: Source) -> list[Source]:
    inner = {child.name: child for child in folder.folders}
    if folder.name == "openspec" and "changes" in inner:
        return sources(inner["changes"])
    archive = inner.pop("archive", None)
    return [*inner.values(), *(archive.folders if archive else ())]


def read(source: Source, prefix: str, warn: Warn) -> list[Spec]:
    if source.path.split("/")[-2] == "archive":
        return [Spec(re.sub(r"^\d{4}-\d\d-\d\d-", "", source.name), "", status="done")]
    tasks = markup.page(source.document("tasks.md").text, warn)
    others = {name: file.text for name, file in source.documents.items() if name != "tasks.md"}
    proposal = others.get("proposal.md", "")
    text = markup.sections((_heading(name), others[name]) for name in sorted(others, key=_heading))
    title = markup.title(proposal, source.name)
    spec = tasks.spec(
        source.name,
        markup.branch_for(prefix, source.name),
        source.name if title == "Proposal" else title,  # the heading of OpenSpec's template
        f"{tasks.body}\n\n{text}".strip(),
    )
    return [
        spec._replace(
            owned_files=tuple(markup.owned_files(tasks.body)),
            links=re.findall(r"\[\[([^\[\]\n]+)\]\]", proposal),
            follow_up=f"/opsx:apply {source.name}",
        )
    ]


def steps(source: Source) -> list[Step]:
    return markup.steps(markup.page(source.document("tasks.md").text).body)


def _heading(name: str) -> str:
    capability = re.fullmatch(r"specs/(.+)/spec\.md", name, re.I)
    return f"Spec: {capability[1]}" if capability else f"Supporting Document: {name}"
