import random
import re

import pytest

from paw.specs import markup
from tests.specs import samples


def test_openspec(found):
    (auth, db), warnings = found("openspec", samples.OPENSPEC)
    assert not warnings
    assert (auth.id, auth.branch, auth.path) == ("add-auth", "spec/add-auth", "openspec/changes/add-auth")
    assert (auth.after, auth.owned_files) == (("spec/add-db",), ("src/auth.py", "src/login.py"))
    assert auth.text.startswith("# Tasks")
    assert "## Spec: identity/login\n\nUsers SHALL log in." in auth.text
    assert "Builds on" in auth.text
    assert db.text == "- [ ] 1.1 Schema"
    task = auth.task()
    assert (task.cli, task.follow_up, task.spec_text) == ("codex", "/opsx:apply add-auth", auth.text)
    assert ".git-paw/AGENTS.local.md" in task.prompt
    assert auth.task("claude").cli == "claude"
    assert found("openspec", {}, dir="./openspec/").specs == [auth, db]


def test_markdown(found):
    (cart, pay), warnings = found("markdown", samples.MARKDOWN, branch_prefix="work")
    assert not warnings
    assert (cart.id, cart.branch, cart.title, cart.cli) == ("basket", "work/basket", "Cart", "codex")
    assert (pay.text, pay.after) == ("Take money", ("work/basket", "work/tax", "feat/x"))


@pytest.mark.parametrize("written", ["[a, 'b']", '"a", "b"  # both', "\n  - a\n  - b", "\n- a\n\n- b"])
def test_lists(found, written):
    text = f"---\npaw_after: {written}\ntags:\n- c\npaw_status: pending\n---\nWork"
    assert found("markdown", {"specs/x.md": text}).specs[0].after == ("a", "b")


@pytest.mark.parametrize("folder", ["specs/", ".specify/specs/"])
def test_speckit(found, folder):
    files = {name.replace("specs/", folder): text for name, text in samples.SPECKIT.items()}
    (model, rest), warnings = found("speckit", files)
    assert not warnings
    assert (model.id, model.branch) == ("003-albums-T002", "task/t002-us1-album-model")
    assert (rest.id, rest.branch) == ("003-albums-phase-2", "phase/003-albums-core-work")
    assert re.findall("^## (.*)", model.text, re.M) == [
        "Feature Context",
        "Implementation Plan",
        "Supporting Document: contracts/api.yaml",
        "Validation Criteria (advisory)",
        "Your Task",
    ]
    assert "Album model\n  - with a cover" in model.text
    assert re.findall(r"T\d+", rest.text) == ["T003", "T005"]


def test_speckit_phases(found):
    def ids(text):
        return [spec.id for spec in found("speckit", {"specs/f/tasks.md": text}).specs]

    assert ids("- [ ] T001 a\n## Phase 1: A\n- [ ] T002 b") == ["f-phase-0"]
    assert ids("## Phase 10: A\n- [ ] T001 a\n## Phase 9 - B\n- [ ] **T002** b") == ["f-phase-9"]
    assert ids("## Phase 3.1: A\n- [ ] T001 a\n## Phase 3.2: B\n- [ ] T002 [P] b") == ["f-phase-3.1"]
    assert ids("## Phase 1: A\n- [X] T001 a\n## Phase N: B\n- [ ] T002 b") == ["f-phase-2"]
    assert ids("- [x] T001 a") == []
    unnumbered = found("speckit", {"specs/f/tasks.md": "## Phase 1: A\n- [ ] T001 a\n- [ ] Lost"})
    assert "'Lost' has no id" in unnumbered.warnings[0]


def test_superpowers(found):
    finished = {"docs/superpowers/plans/old.md": "### Task 1\n- [x] a\n```\n- [ ] b\n```\n"}
    (plan,), warnings = found("superpowers", samples.SUPERPOWERS | finished)
    assert (plan.branch, plan.title) == ("plan/2026-02-01-search_box", "Search Plan")
    assert re.findall("^## (.*)", plan.text, re.M) == ["Plan Context", "Your Tasks", "Execution"]
    assert "Find things,\nquickly." in plan.text
    assert "- [ ] not a step" in plan.text
    assert warnings == ["every task is ticked, so no agent is launched for docs/superpowers/plans/old.md"]


HABITS = [
    lambda text: re.sub(r"(?m)^(paw_\w+): (.*)", r'\1: "\2"', text),
    lambda text: re.sub(r"(?m)^paw_\w+|pending", lambda word: word[0].upper(), text),
    lambda text: re.sub(r"(?m)^- ", "* ", text),
    lambda text: text.replace("] ", "]\xa0").replace("Phase ", "Phase\xa0"),
    lambda text: text.replace("[x]", "[X]"),
    lambda text: text.replace("\n", "  \n"),
    lambda text: "\n\n" + text,
    lambda text: text.replace("\n", "\r\n"),
    lambda text: "\ufeff" + text,
]


@pytest.mark.parametrize("format", samples.ALL)
def test_files_as_people_save_them(found, format):
    def facts(files):
        specs, warnings = found(format, files)
        return [spec._replace(text=re.findall(r"\w+", spec.text.lower())) for spec in specs], warnings

    clean, chance = facts(samples.ALL[format]), random.Random(1)
    for _ in range(20):
        files = samples.ALL[format]
        for habit in (habit for habit in HABITS if chance.random() < 0.5):
            files = {name: habit(text) for name, text in files.items()}
        assert facts(files) == clean


def test_a_title_above_the_front_matter(found):
    (spec,) = found("markdown", {"specs/a.md": "# Cart\n\n---\npaw_status: pending\n---\nWork"}).specs
    assert (spec.title, spec.text) == ("Cart", "# Cart\n\nWork")


@pytest.mark.parametrize("format", samples.ALL)
def test_damaged_files_give_specs_or_warnings(found, format):
    chance = random.Random(2)
    pieces = ["---\n", "```", "<!--", "\n", "\0", "- [", "]", "paw_after: [", "## Phase ", "²", "T9", ":", "\r"]
    for _ in range(80):
        files = dict(samples.ALL[format])
        for name in chance.choices(list(files), k=6):
            at = chance.randrange(len(files[name]) + 1)
            files[name] = files[name][:at] + chance.choice(pieces) + files[name][at + chance.randrange(6) :]
        specs, warnings = found(format, files)
        assert len({spec.branch for spec in specs}) == len(specs)
        assert all(spec.id and spec.text and "\0" not in spec.text for spec in specs)
        assert all(re.search("specs|changes|plans", warning) for warning in warnings)


def test_a_ticked_change_is_neither_launched_nor_waited_for(found):
    files = samples.OPENSPEC | {"openspec/changes/add-db/tasks.md": "- [x] a\n  - [X] b\n"}
    files["openspec/changes/prose/tasks.md"] = "Do it all.\n"
    files["openspec/changes/sub-task/tasks.md"] = "- [x] a\n  - [ ] b\n"
    (auth, prose, sub_task), warnings = found("openspec", files)
    assert (auth.after, prose.id, sub_task.id) == ((), "prose", "sub-task")
    assert warnings == ["every task is ticked, so no agent is launched for openspec/changes/add-db"]


@pytest.mark.parametrize(
    "headings",
    [
        [template.format(number) for number in (1, 2, 3)]
        for template in (
            "## Fase {}: Base",
            "## 阶段 {}：基础",
            "## 第{}阶段",
            "## Фаза {}: Основа",
            "## Phase{}: Base",
            "## 🚀 **Étape {}** - Base",
            "## {}. Base",
            "# Phase {}",
            "### Fase {}",
            "#### Phase {}",
            "## Phase 3.{}",
            "## Fase {}\n### Pruebas",
            "## Fase 1\n### Fase 1.{}",
        )
    ]
    + [
        ["## 第一阶段", "## 第二阶段", "## 第三阶段"],
        ["## Setup", "## Core", "## Polish"],
        ["## Phase 2A", "## Phase 2B", "## Phase 3"],
        ["## Phase I", "## Phase II", "## Phase III"],
        ["## Fase 1", "## Fase 2", "## Fase final"],
        ["## Phase 1", "## Story 1", "## Phase 2"],
        ["## Setup", "## Python 3", "## Python 2"],
    ],
    ids=lambda headings: headings[1],
)
def test_phases_run_one_at_a_time_however_they_are_headed(found, headings):
    ids = set()
    for due in range(3):
        text = "# Tasks: 001-shop\n\n## Format\n\n"
        for number, heading in enumerate(headings):
            mark = "x" if number < due else " "
            text += f"{heading}\n\n- [{mark}] T{number}1 [P] a\n- [{mark}] T{number}2 b\n\n"
        alone, rest = found("speckit", {"specs/f/tasks.md": text + "## Notes\n- [ ] think"}).specs
        assert alone.id == f"f-T{due}1"
        assert re.findall(r"T\d+", rest.text) == [f"T{due}2"]
        ids.add(rest.id)
    assert len(ids) == 3


def test_phases_named_in_another_script_get_branches_of_their_own(found):
    (spec,) = found("speckit", {"specs/f/tasks.md": "## 阶段 2：基础\n- [ ] T001创建"}).specs
    assert (spec.id, spec.branch, spec.title) == ("f-phase-2", "phase/f-phase-2", "基础")


def test_a_plan_in_another_language(found):
    (plan,) = found("superpowers", {"docs/superpowers/plans/a.md": "# Plan\n### Tarea 1: Guía\n- [ ] Escribir"}).specs
    assert "## Your Tasks\n\n### Tarea 1" in plan.text


@pytest.mark.parametrize(
    "example",
    [
        "```markdown\n- [ ] no\n```bash\nmake\n```\n- [ ] no\n```",
        "````markdown\n```bash\n- [ ] no\n````",
        "~~~\n```\n- [ ] no\n~~~",
        "```python\ntext = '''\n    ```\n- [ ] no\n'''\n```",
        "- ```sh\n  - [ ] no\n  ```",
        "```html\n<!--\n- [ ] no\n```",
        "<!--\n```\n- [ ] no\n-->",
        "```python\nnever closed",
    ],
)
def test_examples_hide_their_own_boxes_and_no_others(example):
    text = f"- [ ] first\n{example}\n- [ ] second\n```bash\n- [ ] no\n```\n- [ ] third"
    assert [step.description for step in markup.steps(text)] == ["first", "second", "third"]
