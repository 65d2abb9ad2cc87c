"""Spec Kit: in a feature's first unfinished phase, each `[P]` task gets an agent and the rest share one."""

import re
from typing import NamedTuple

from paw.errors import PawError
from paw.specs import markup
from paw.specs.model import Spec, Step, Warn
from paw.specs.source import Source

FOLDERS = [[".specify/specs", "specs"]]
# Spec Kit's own template and prompt also write "Phase N" and "Final Phase", and older ones "Phase 3.1".
_PHASE = re.compile(r"#{2,3}[ \t]\W*+(?:Phase[ \t]+(\d{1,6}(?:\.\d{1,6})?|N)|Final Phase)\b(.*)", re.I)
_TASK = re.compile(r"[*\[`]*(T\d+[a-z]?(?:\.\d+)*)\b[*\]`:.]*[ \t]*(.*)", re.I)
_PARALLEL = re.compile(r"^((?:\[\w+\][ \t]*)*?)\**\[P\]\**[ \t]*", re.I)
_HEADINGS = {"spec.md": "Feature Context", "plan.md": "Implementation Plan"}


class _Phase(NamedTuple):
    number: tuple[int, ...]
    name: str


class _Task(NamedTuple):
    step: Step
    phase: _Phase
    lines: list[str]  # its own, and the indented ones below it


def sources(folder: Source) -> list[Source]:
    return folder.folders


def read(source: Source, prefix: str, warn: Warn) -> list[Spec]:
    file = source.document("tasks.md")
    page = markup.page(file.text, warn)
    if not (tasks := _tasks(page.body, warn)):
        raise PawError("its tasks.md has no task such as `- [ ] T001 Do this`")
    if not (unfinished := [task for task in tasks if not task.step.complete]):
        return [Spec(source.name, "", status="done")]
    phase = min((task.phase for task in unfinished), key=lambda phase: phase.number)
    due = [task for task in unfinished if task.phase.number == phase.number]
    ids = [task.step.id for task in due]
    if len(set(ids)) < len(ids):
        raise PawError("two open tasks of one phase have the same id")
    context = _context(source)

    def spec(id: str, branch: str, title: str, own: list[_Task], advice: str) -> Spec:
        listed = "\n".join("\n".join(task.lines).strip() for task in own)
        text = f"{context}\n\n---\n\n" * bool(context) + f"## Your Task\n\n{listed}\n\n{advice}"
        return page.spec(f"{source.name}-{id}", branch, title, text)

    # Ticks on neighbouring lines conflict in a merge, so only one agent of a phase makes any.
    alone = f"Do only this task. Other agents do the rest of the phase, so leave {file.path} as it is."
    specs = [
        spec(step.id, "task/" + markup.slug(f"{step.id}-{step.description}"), step.description, [task], alone)
        for task in due
        if (step := task.step).parallel
    ]
    if shared := [task for task in due if not task.step.parallel]:
        id = "phase-" + ".".join(map(str, phase.number))
        branch = "phase/" + markup.slug(f"{source.name}-{phase.name or id}")
        advice = f"Work through these tasks in order. Tick each in {file.path} once it is done."
        specs.append(spec(id, branch, phase.name or source.name, shared, advice))
    return specs


def steps(source: Source) -> list[Step]:
    return [task.step for task in _tasks(markup.page(source.document("tasks.md").text).body, lambda _: None)]


def _tasks(body: str, warn: Warn) -> list[_Task]:
    tasks: list[_Task] = []
    phase, in_phase, details = _Phase((0,), ""), False, None
    for line, written in zip(markup.prose(body), body.split("\n"), strict=True):
        if details is not None and not written[:1].strip():
            details.append(written)
            continue
        details = None
        if heading := _PHASE.match(line):
            numbered = heading[1] and heading[1][0].isdigit()
            number = tuple(map(int, heading[1].split("."))) if numbered else (phase.number[0] + 1,)
            phase, in_phase = _Phase(number, heading[2].strip(" \t:.*-–—")), True
        elif line.startswith("## "):
            in_phase = False
        elif (box := markup.BOX.match(line)) and (task := _TASK.match(box["text"])):
            text, parallel = _PARALLEL.subn(r"\1", task[2].strip())
            id = "T" + task[1][1:]
            details = [f"- [ ] {id} {text}"]
            tasks.append(_Task(Step(id, phase.number[0], bool(parallel), text, markup.ticked(box)), phase, details))
        elif box and in_phase and not markup.ticked(box):
            warn(f"'{box['text'].strip()[:60]}' has no id such as T001, so no agent gets it")
    return tasks


def _context(source: Source) -> str:
    texts = {name: file.text for name, file in source.documents.items() if name != "tasks.md"}
    parts = [(heading, texts.pop(name, "")) for name, heading in _HEADINGS.items()]
    checklists = [f"### {name}\n\n{texts.pop(name)}" for name in list(texts) if name.startswith("checklists/")]
    parts += [(f"Supporting Document: {name}", text) for name, text in texts.items()]
    return markup.sections([*parts, ("Validation Criteria (advisory)", "\n\n".join(checklists))])
