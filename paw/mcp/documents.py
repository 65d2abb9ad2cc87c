"""Tools that read specs, skills and the documents named under `[governance]`, all from the main checkout."""

import os
import re
from pathlib import PurePath

from paw.agent import skill
from paw.errors import PawError
from paw.mcp.checkout import Checkout, Withheld
from paw.mcp.code import commit_of
from paw.mcp.tool import Answer, reads
from paw.specs import markup, query
from paw.specs.shelf import Shelf
from paw.state.project import Project

_STATUS = re.compile(r"(?im)^[ \t#*_-]*status[*_]*[ \t]*(?::[*_ \t]*|\n\s*)[\"']?(\w[^\n\"'*]*)")


@reads
def get_specs(project: Project) -> Answer:
    """The pending specs. `warnings` names those that could not be read."""
    return query.get_specs(_shelf(project))._asdict()


@reads
def get_spec(project: Project, id: str) -> Answer:
    """A spec, with the text of each of its files."""
    return {"spec": query.get_spec(_shelf(project), id)}


@reads
def get_tasks(project: Project, spec: str) -> Answer:
    """A spec's tasks, and which of them are complete."""
    return {"tasks": query.get_tasks(_shelf(project), spec)}


@reads
def get_task(project: Project, spec: str, id: str | int) -> Answer:
    """One task of a spec, by the id that get_tasks gives it."""
    return {"task": query.get_task(_shelf(project), spec, str(id))}


@reads
def get_dependency_graph(project: Project) -> Answer:
    """The pending specs as nodes, with an edge from each to those that it mentions or waits for."""
    return query.get_dependency_graph(_shelf(project))._asdict()


@reads
def get_skill(project: Project, name: str) -> Answer:
    """One of git-paw's skills, such as coordination or orchestrator."""
    try:
        if (found := skill.find(project, name)).source == "standard":
            Checkout(project.root).text(f".agents/skills/{found.name}/SKILL.md")
    except PawError as error:
        return {"skill": None, "message": str(error)}
    return {"skill": {"name": found.name, "content": skill.render(project, found), "source": found.source}}


@reads
def get_adrs(project: Project) -> Answer:
    """The architecture decision records."""
    return {"adrs": [_described(path, text) for path, text in _records(project).items()]}


@reads
def get_adr(project: Project, query: str) -> Answer:
    """The first decision record with this text in its file name, or else in its content."""
    records, wanted = _records(project), query.lower()
    hits = [path for path in records if wanted in PurePath(path).name.lower()]
    hits += [path for path, text in records.items() if wanted in text.lower()]
    return {"adr": {"id": _id(hits[0]), "path": hits[0], "content": records[hits[0]]} if hits else None}


@reads
def get_test_strategy(project: Project) -> Answer:
    """The project's test strategy."""
    return {"content": _configured(project, project.config.governance.test_strategy)}


@reads
def get_security_checklist(project: Project) -> Answer:
    """The project's security checklist."""
    return {"content": _configured(project, project.config.governance.security)}


@reads
def get_dod(project: Project) -> Answer:
    """The project's definition of done."""
    return {"content": _configured(project, project.config.governance.dod)}


@reads
def check_dod(project: Project, branch: str) -> Answer:
    """The checklist of the definition of done. An item is complete if it is ticked there or on the branch."""
    path = project.config.governance.dod
    if (text := _configured(project, path)) is None:
        return {"branch": branch, "items": None}
    tip = commit_of(project, branch)
    theirs = tip and project.git.ask("cat-file", "blob", f"{tip}:{Checkout(project.root).relative(path)}")
    ticked = {step.description for step in markup.steps(theirs or "") if step.complete}
    items = [
        {"text": step.description, "complete": step.complete or step.description in ticked}
        for step in markup.steps(text)
    ]
    return {"branch": branch, "items": items}


@reads
def get_constitution(project: Project) -> Answer:
    """The project's constitution."""
    return {"content": _configured(project, query.constitution(project.root, project.config))}


@reads
def get_readme(project: Project) -> Answer:
    """The README that the config names."""
    return {"content": _configured(project, project.config.governance.readme)}


@reads
def list_docs(project: Project) -> Answer:
    """The Markdown files of the documentation folder, by their paths within it."""
    checkout, folder = Checkout(project.root), project.config.governance.docs
    within = checkout.relative(folder)
    return {"docs": [{"path": os.path.relpath(path, within)} for path in _pages(checkout, folder)]}


@reads
def get_doc(project: Project, path: str) -> Answer:
    """One file of the documentation folder, by its path within it."""
    checkout, folder = Checkout(project.root), project.config.governance.docs
    try:
        if not folder:
            raise Withheld("no documentation folder is set; set `docs` under [governance]")
        name = checkout.relative(os.path.join(folder, path))
        if not PurePath(name).is_relative_to(checkout.relative(folder)):
            raise Withheld(f"{path} leads outside the documentation folder")
        return {"content": checkout.text(name)}
    except PawError as error:
        return {"content": None, "message": str(error)}


def _shelf(project: Project) -> Shelf | None:
    return query.opened(project.root, project.config, Checkout(project.root).ignored)


def _configured(project: Project, path: str | None) -> str | None:
    return Checkout(project.root).text(path) if path else None


def _pages(checkout: Checkout, folder: str | None) -> list[str]:
    if folder and not (checkout.root / folder).is_dir():
        raise PawError(f"the folder {folder}, named under [governance], does not exist")
    return [path for path in checkout.files(folder) if path.lower().endswith((".md", ".markdown"))] if folder else []


def _records(project: Project) -> dict[str, str]:
    checkout = Checkout(project.root)
    return checkout.texts(_pages(checkout, project.config.governance.adr))


def _id(path: str) -> str:
    return "-".join(re.split(r"[-_ ]+", PurePath(path).stem)[:2])


def _described(path: str, text: str) -> Answer:
    status = _STATUS.search(text)
    title = markup.title(text, PurePath(path).stem)
    return {"id": _id(path), "title": title, "path": path, "status": status and status[1].strip()}
