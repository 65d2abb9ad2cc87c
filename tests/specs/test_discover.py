import os

import pytest

from paw.config.settings import Governance, Settings, Specs
from paw.errors import PawError
from paw.specs import query
from paw.specs.discover import choose, discover, uncommitted
from paw.specs.model import Step
from tests.specs import samples

PENDING = "---\npaw_status: pending\n---\nWork\n"


def test_nothing_is_guessed(tmp_path, found):
    with pytest.raises(PawError, match="--specs-format"):
        discover(tmp_path, Settings())
    with pytest.raises(PawError, match=r"\.specify/specs or specs does not exist"):
        discover(tmp_path, Settings(), "speckit")
    with pytest.raises(PawError, match="outside the repository"):
        found("markdown", {}, dir="..")
    assert found("markdown", {"specs/a.md": "Work"}).warnings == ["nothing in specs is a spec in the markdown format"]


def test_every_unreadable_spec_is_named(tmp_path, found):
    bad = {
        "utf16": PENDING.encode("utf-16"),
        "unclosed": "---\npaw_status: pending\nWork",
        "late": "Intro\n\n" + PENDING,
        "typo": PENDING.replace("pending", "pendng"),
        "statusless": "---\npaw_cli: codex\n---\nWork",
        "twice": "---\npaw_status: done\npaw_status: pending\n---\nWork",
        "empty": PENDING.removesuffix("Work\n"),
        "huge": PENDING + "x" * (5 << 20),
    }
    found("markdown", {f"specs/{name}.md": text for name, text in bad.items()} | {".env": PENDING})
    (tmp_path.parent / "outside.md").write_text(PENDING)
    links = {"broken": "nowhere.md", "loop": "loop.md", "outside": "../../outside.md", "secret": "../.env"}
    for name, target in links.items():
        (tmp_path / f"specs/{name}.md").symlink_to(target)
    os.mkfifo(tmp_path / "specs/pipe.md")
    specs, warnings = found("markdown", {"specs/good.md": PENDING})
    assert [spec.id for spec in specs] == ["good"]
    assert [warning.split(":")[0] for warning in warnings] == [
        f"skipped specs/{name}.md" for name in sorted([*bad, *links, "pipe"])
    ]


def test_folders_that_are_no_change(tmp_path, found):
    found("openspec", {"specs/draft/proposal.md": "Why", "specs/good/TASKS.md": "- [ ] a", "specs/new/tasks.md": ""})
    (tmp_path / "specs/gone").symlink_to("nowhere")
    (tmp_path / "specs/good/again").symlink_to(".")
    specs, warnings = found("openspec", {})
    assert [spec.text for spec in specs] == ["- [ ] a"]
    assert warnings[0] == "skipped specs/draft: it has no tasks.md"
    assert warnings[1].startswith("skipped specs/gone: cannot read")
    assert warnings[2] == "skipped specs/new: its files are empty"


def test_branches_are_valid_and_distinct(found, world):
    tasks = "- [ ] T001 [P] Lint\n- [ ] T002 [P] " + "long " * 99
    specs = found("speckit", {"specs/1-a/tasks.md": tasks, "specs/2-b/tasks.md": tasks}).specs
    specs += found("markdown", {"specs/Why not?..lock.md": PENDING}).specs
    assert len({spec.branch for spec in specs}) == 5
    for spec in specs:
        world.git("branch", spec.branch)


def test_select(found):
    features = ("003-albums", "030-tags", "4-a", "04-b")
    specs = found("speckit", {f"specs/{name}/tasks.md": "- [ ] T1 [P] a\n- [ ] T2 b" for name in features}).specs

    def ids(*names):
        return [spec.id for spec in choose(specs, [], names).specs]

    assert ids("3") == ids("003") == ids("003-albums") == ["003-albums-T1", "003-albums-phase-0"]
    assert ids("030-tags-phase", "30", "4-a-T1") == ["030-tags-phase-0", "030-tags-T1", "4-a-T1"]
    with pytest.raises(PawError, match="ambiguous; it could be specs/04-b, specs/4-a"):
        ids("4")
    for unknown in ("003-alb", "0", ""):
        with pytest.raises(PawError, match="pending specs are: 003-albums-T1"):
            ids(unknown)


def test_uncommitted(world, project):
    world.commit({f"specs/{name}/tasks.md": "a" for name in ("clean", "edited", "grown")})
    world.write({f"specs/{name}.md": "b" for name in ("edited/tasks", "grown/design", "hidden/tasks", "new/tasks")})
    world.write({".gitignore": "hidden\n.DS_Store\n", "specs/clean/.DS_Store": ""})
    specs = discover(project.root, Settings(), "openspec").specs
    assert uncommitted(project.git, specs) == ["edited", "grown", "hidden", "new"]


def test_queries(tmp_path, found):
    found("openspec", samples.OPENSPEC | samples.SPECKIT)
    at = tmp_path, Settings(specs=Specs("openspec"))
    assert query.get_specs(query.opened(*at)).specs[1] == (
        "add-db",
        "openspec",
        "add-db",
        "pending",
        "openspec/changes/add-db",
    )
    names = [artifact.name for artifact in query.get_spec(query.opened(*at), "add-auth").artifacts]
    assert names == ["proposal", "specs/identity/login/spec.md", "tasks"]
    assert query.get_task(query.opened(*at), "add-auth", "2") == Step("2", 1, False, "1.2 Session", False)
    assert [edge["to"] for edge in query.get_dependency_graph(query.opened(*at)).edges] == ["add-db", "old-work"]
    assert query.get_spec(query.opened(*at), "../changes") is query.constitution(*at) is None

    at = tmp_path, Settings(specs=Specs("speckit"))
    assert [step.phase for step in query.get_tasks(query.opened(*at), "003-albums-T002")] == [1, 2, 2, 2, 2, 3]
    assert query.get_task(query.opened(*at), "003-albums", "T004") == Step("T004", 2, True, "Photo model", True)
    assert query.constitution(*at) == ".specify/memory/constitution.md"
    assert query.constitution(tmp_path, at[1]._replace(governance=Governance(constitution="c.md"))) == "c.md"

    at = tmp_path, Settings()
    assert query.get_specs(query.opened(*at)) == query.get_dependency_graph(query.opened(*at)) == ([], [])
    assert query.get_tasks(query.opened(*at), "add-auth") == []


def test_only_the_named_specs_warnings_are_given(tmp_path, found):
    checks = "".join(f"- [ ] check {n}\n" for n in range(20))
    files = {
        "specs/001-old/tasks.md": f"## Phase 1\n- [x] T001 a\n### Checks\n{checks}",
        "specs/002-new/tasks.md": "## Phase 1\n- [ ] T001 a\n- [ ] lost",
        "specs/003-idea/spec.md": "Later",
    }
    old, new, idea = found("speckit", files).warnings
    assert old.endswith("nor 19 other open items")
    assert discover(tmp_path, Settings(), "speckit", ["2"]).warnings == [new]
    with pytest.raises(PawError, match=idea):
        discover(tmp_path, Settings(), "speckit", ["003"])


@pytest.mark.parametrize(("file", "reason"), [("tasks.md", "untick one"), ("proposal.md", "has no tasks")])
def test_a_name_that_cannot_launch_does_not_stand_for_a_longer_one(tmp_path, found, file, reason):
    found("openspec", {f"specs/auth/{file}": "- [x] a", "specs/auth-v2/tasks.md": "- [ ] a"})
    with pytest.raises(PawError, match=reason):
        discover(tmp_path, Settings(), "openspec", ["auth"])
