"""Spec Kit: in a feature's first unfinished phase, each `[P]` task gets an agent and the rest share one."""

import re
from typing import NamedTuple

from paw.errors import PawError
from paw.specs import branches, front_matter, markup, phases
from paw.specs.model import Spec, Step, Warn
from paw.specs.phases import Phase
from paw.specs.source import Source
from paw.system.text import counted

FOLDERS = [[".specify/specs", "specs"]]
_TASK = re.compile(r"[*\[`]*T(?P<number>\d+[a-z]?(?:\.\d+)*)(?![a-z0-9_])[*\]`:：.]*[ \t]*(?P<text>.*)", re.I)
_PARALLEL = re.compile(r"^((?:\[\w+\][ \t]*)*?)\**\[P\]\**[ \t]*", re.I)
_HEADINGS = {"spec.md": "Feature Context", "plan.md": "Implementation Plan"}


class _Task(NamedTuple):
    step: Step
    details: list[str]  # the indented lines below it
    phase: Phase = phases.NO_PHASE

    @property
    def text(self) -> str:
        lines = [f"- [ ] {self.step.id} {self.step.description}", *self.details]
        return "\n".join(lines).strip()


def sources(folder: Source) -> list[Source]:
    return folder.folders


def read(source: Source, prefix: str, warn: Warn) -> list[Spec]:
    file = source.document("tasks.md")
    page = front_matter.page(file.text, warn)
    tasks = _tasks(page.body, warn)
    if not tasks:
        raise PawError("its tasks.md has no task such as `- [ ] T001 Do this`")
    due = _due(tasks)
    if not due:
        return [Spec(source.name, "", status="done")]
    context = _context(source)

    specs = []
    # Ticks on neighbouring lines conflict in a merge, so only one agent of a phase makes any.
    advice = f"Do only this task. Other agents do the rest of the phase, so leave {file.path} as it is."
    for task in due:
        step = task.step
        if step.parallel:
            branch = "task/" + branches.slug(f"{step.id}-{step.description}")
            text = _briefing(context, [task], advice)
            specs.append(page.spec(f"{source.name}-{step.id}", branch, step.description, text))

    in_order = [task for task in due if not task.step.parallel]
    if in_order:
        phase = due[0].phase
        phase_id = "phase-" + ".".join(map(str, phase.number))
        # A name in another script leaves nothing in a slug by which to tell the phases apart.
        label = phase.name if re.search("[A-Za-z]", phase.name) else phase_id
        branch = "phase/" + branches.slug(f"{source.name}-{label}")
        advice = f"Work through these tasks in order. Tick each in {file.path} once it is done."
        text = _briefing(context, in_order, advice)
        specs.append(page.spec(f"{source.name}-{phase_id}", branch, phase.name or source.name, text))
    return specs


def steps(source: Source) -> list[Step]:
    page = front_matter.page(source.document("tasks.md").text)
    return [task.step for task in _tasks(page.body, lambda _: None)]


def _due(tasks: list[_Task]) -> list[_Task]:
    """Return the open tasks of the first phase that has any."""
    unfinished = [task for task in tasks if not task.step.complete]
    first = min((task.phase.number for task in unfinished), default=None)
    due = [task for task in unfinished if task.phase.number == first]
    if len({task.step.id for task in due}) < len(due):
        raise PawError("two open tasks of one phase have the same id")
    return due


def _tasks(body: str, warn: Warn) -> list[_Task]:
    lines = markup.prose(body)
    tasks_by_line, boxes_without_id = _checkboxes(lines, body.split("\n"))
    phase_of = phases.by_line(lines, tasks_by_line)

    lost = [text for line_number, text in boxes_without_id.items() if phase_of[line_number]]
    if lost:
        others = f", nor {counted(len(lost) - 1, 'other open item')}" if len(lost) > 1 else ""
        warn(f"'{lost[0][:60]}' has no id such as T001, so no agent gets it{others}")

    tasks = []
    for line_number, task in tasks_by_line.items():
        phase = phase_of[line_number] or phases.NO_PHASE
        step = task.step._replace(phase=phase.number[0])
        tasks.append(_Task(step, task.details, phase))
    return tasks


def _checkboxes(lines: list[str], written: list[str]) -> tuple[dict[int, _Task], dict[int, str]]:
    """Find the tasks, and the open boxes that lack an id, each by its line number."""
    tasks = {}
    without_id = {}
    task = None
    for line_number, line in enumerate(lines):
        if task and not written[line_number][:1].strip():
            task.details.append(written[line_number])
            continue
        task = None
        box = markup.BOX.match(line)
        if not box:
            continue
        found = _TASK.match(box["text"])
        if found:
            description, marks = _PARALLEL.subn(r"\1", found["text"].strip())
            task = _Task(Step("T" + found["number"], 0, marks > 0, description, markup.ticked(box)), [])
            tasks[line_number] = task
        elif not markup.ticked(box):
            without_id[line_number] = box["text"].strip()
    return tasks, without_id


def _briefing(context: str, tasks: list[_Task], advice: str) -> str:
    listed = "\n".join(task.text for task in tasks)
    own_part = f"## Your Task\n\n{listed}\n\n{advice}"
    return f"{context}\n\n---\n\n{own_part}" if context else own_part


def _context(source: Source) -> str:
    """Join the feature's other documents: spec and plan first, checklists last."""
    texts = {name: file.text for name, file in source.documents.items() if name != "tasks.md"}
    parts = [(heading, texts.pop(name, "")) for name, heading in _HEADINGS.items()]
    checklists = []
    for name, text in texts.items():
        if name.startswith("checklists/"):
            checklists.append(f"### {name}\n\n{text}")
        else:
            parts.append((f"Supporting Document: {name}", text))
    parts.append(("Validation Criteria (advisory)", "\n\n".join(checklists)))
    return markup.sections(parts)
