"""Operations that read specs, skills and the documents named under `[governance]`, all from the main checkout."""

import os
import re
from pathlib import PurePath
from typing import NamedTuple

from paw.agent import skill as skills
from paw.errors import PawError
from paw.ops.checkout import Checkout, Unavailable
from paw.ops.files import checkout_of
from paw.ops.operation import operation
from paw.specs import markup
from paw.specs import query as shelves
from paw.specs.model import Step
from paw.specs.shelf import Shelf
from paw.state.caller import Caller
from paw.state.project import Project

_STATUS = re.compile(r"(?im)^[ \t#*_-]*status[*_]*[ \t]*(?::[*_ \t]*|\n\s*)[\"']?(\w[^\n\"'*]*)")


class Skill(NamedTuple):
    name: str
    content: str
    source: str


class DecisionSummary(NamedTuple):
    id: str
    title: str
    path: str
    status: str | None


class Decision(NamedTuple):
    id: str
    path: str
    content: str


class Item(NamedTuple):
    text: str
    complete: bool


class Checklist(NamedTuple):
    branch: str
    items: list[Item] | None  # None if no definition of done is set


@operation("anyone", "reads")
def specs(project: Project, caller: Caller) -> shelves.Listing:
    """List the pending specs. `warnings` names those that could not be read."""
    return shelves.get_specs(_shelf(project))


@operation("anyone", "reads")
def spec(project: Project, caller: Caller, id: str) -> shelves.Detail | None:
    """Read a spec, with the text of each of its files."""
    return shelves.get_spec(_shelf(project), id)


@operation("anyone", "reads")
def tasks(project: Project, caller: Caller, spec: str) -> list[Step]:
    """List a spec's tasks, and which of them are complete."""
    return shelves.get_tasks(_shelf(project), spec)


@operation("anyone", "reads")
def task(project: Project, caller: Caller, spec: str, id: str | int) -> Step | None:
    """Read one task of a spec, by the id that get_tasks gives it."""
    return shelves.get_task(_shelf(project), spec, str(id))


@operation("anyone", "reads")
def dependency_graph(project: Project, caller: Caller) -> shelves.Graph:
    """List the pending specs as nodes, with an edge from each to those that it mentions or waits for."""
    return shelves.get_dependency_graph(_shelf(project))


@operation("anyone", "reads")
def skill(project: Project, caller: Caller, name: str) -> Skill | Unavailable:
    """Read one of git-paw's skills, such as coordination or orchestrator."""
    try:
        found = skills.find(project, name)
        if found.source == "standard":  # the repository's own file, which may be one that is not shown
            Checkout(project.root).text(f".agents/skills/{found.name}/SKILL.md")
    except PawError as error:
        return Unavailable(str(error))
    return Skill(found.name, skills.render(project, found), found.source)


@operation("anyone", "reads")
def decisions(project: Project, caller: Caller) -> list[DecisionSummary]:
    """List the architecture decision records."""
    found = []
    for path, text in _decision_records(project).items():
        title = markup.title(text, PurePath(path).stem)
        status = _STATUS.search(text)
        found.append(DecisionSummary(_decision_id(path), title, path, status[1].strip() if status else None))
    return found


@operation("anyone", "reads")
def decision(project: Project, caller: Caller, query: str) -> Decision | None:
    """Read the first decision record with this text in its file name, or else in its content."""
    records = _decision_records(project)
    wanted = query.lower()
    paths = [path for path in records if wanted in PurePath(path).name.lower()]
    paths += [path for path, text in records.items() if wanted in text.lower()]
    if not paths:
        return None
    return Decision(_decision_id(paths[0]), paths[0], records[paths[0]])


@operation("anyone", "reads")
def strategy_of_tests(project: Project, caller: Caller) -> str | None:
    """Read the project's test strategy."""
    return _configured(project, project.config.governance.test_strategy)


@operation("anyone", "reads")
def security_checklist(project: Project, caller: Caller) -> str | None:
    """Read the project's security checklist."""
    return _configured(project, project.config.governance.security)


@operation("anyone", "reads")
def definition_of_done(project: Project, caller: Caller) -> str | None:
    """Read the project's definition of done."""
    return _configured(project, project.config.governance.dod)


@operation("anyone", "reads")
def checklist(project: Project, caller: Caller, branch: str) -> Checklist:
    """List the checklist of the definition of done. An item is complete if it is ticked there or on the branch."""
    path = project.config.governance.dod
    text = _configured(project, path)
    if text is None:
        return Checklist(branch, None)
    ticked = set()
    tip = checkout_of(project, caller).commit_of(branch)
    if tip:
        on_branch = project.git.ask("cat-file", "blob", f"{tip}:{Checkout(project.root).relative(path)}")
        ticked = {step.description for step in markup.steps(on_branch or "") if step.complete}
    items = []
    for step in markup.steps(text):
        items.append(Item(step.description, step.complete or step.description in ticked))
    return Checklist(branch, items)


@operation("anyone", "reads")
def constitution(project: Project, caller: Caller) -> str | None:
    """Read the project's constitution."""
    return _configured(project, shelves.constitution(project.root, project.config))


@operation("anyone", "reads")
def readme(project: Project, caller: Caller) -> str | None:
    """Read the README that the config names."""
    return _configured(project, project.config.governance.readme)


@operation("anyone", "reads")
def pages(project: Project, caller: Caller) -> list[str]:
    """List the Markdown files of the documentation folder, by their paths within it."""
    checkout = Checkout(project.root)
    folder = project.config.governance.docs
    within = checkout.relative(folder)
    return [os.path.relpath(path, within) for path in _markdown_files(checkout, folder)]


@operation("anyone", "reads")
def page(project: Project, caller: Caller, path: str) -> str | Unavailable:
    """Read one file of the documentation folder, by its path within it."""
    checkout = Checkout(project.root)
    folder = project.config.governance.docs
    if not folder:
        return Unavailable("no documentation folder is set; set `docs` under [governance]")
    try:
        name = checkout.relative(os.path.join(folder, path))
        if not PurePath(name).is_relative_to(checkout.relative(folder)):
            return Unavailable(f"{path} leads outside the documentation folder")
        return checkout.text(name)
    except PawError as error:
        return Unavailable(str(error))


def _shelf(project: Project) -> Shelf | None:
    return shelves.opened(project.root, project.config, Checkout(project.root).ignored)


def _configured(project: Project, path: str | None) -> str | None:
    return Checkout(project.root).text(path) if path else None


def _markdown_files(checkout: Checkout, folder: str | None) -> list[str]:
    if not folder:
        return []
    if not (checkout.root / folder).is_dir():
        raise PawError(f"the folder {folder}, named under [governance], does not exist")
    return [path for path in checkout.files(folder) if path.lower().endswith((".md", ".markdown"))]


def _decision_records(project: Project) -> dict[str, str]:
    checkout = Checkout(project.root)
    return checkout.texts(_markdown_files(checkout, project.config.governance.adr))


def _decision_id(path: str) -> str:
    words = re.split(r"[-_ ]+", PurePath(path).stem)
    return "-".join(words[:2])
