import os
import sys
from pathlib import Path

import pytest

from paw.gates import logs
from paw.land.verify import verify
from paw.state import trust
from tests.land.crew import NO_BAD, Crew
from tests.world import alive


@pytest.fixture
def crew(world, project):
    return Crew(world, project)


def results(crew, *agents):
    return [verdict.result for verdict in verify(crew.project, agents or None)]


def test_passes_are_remembered_by_tree_and_definition_and_failures_never(world, crew):
    good, bad = crew.add("good"), crew.add("bad")
    assert results(crew) == ["passed", "gate"] and len(crew.runs) == 5  # main alone and bad twice more
    assert results(crew) == ["passed", "gate"] and len(crew.runs) == 9
    assert [one["agent_id"] for one in crew.said("verified")] == [good.id] * 2 and list(crew.feedback()) == [bad.id]
    crew.gate(NO_BAD, lint_command="true")
    assert results(crew, good) == ["passed"] and len(crew.runs) == 10
    assert crew.land(good).gate_runs == 0


def test_the_tip_is_judged_merged_with_its_base_as_that_stands(world, crew):
    crew.add("a")
    crew.add("b", {"README.md": "b\n"})
    crew.add("c", {})
    world.commit({"bad": "x\n", "README.md": "main\n"})
    answer = world.json("verify", code=1)["verdicts"]
    assert [(one["result"], one["passed"]) for one in answer] == [
        ("base", False),
        ("conflict", False),
        ("skipped", False),
    ]
    assert list(crew.feedback()) == ["agent-b"]


def test_the_scratch_worktree_is_set_up_once_and_each_gate_sees_only_the_commit(world, crew):
    world.commit({".gitignore": "cache\n.env*\n"})
    world.write({".env": "secret\n", "notes": "not ignored\n"})
    crew.gate(
        '[ "$PORT $MADE" = "4250 yes" ] && [ -e notes ] && [ -e ready ] && [ ! -e litter ] && git diff --quiet'
        " && touch litter && cat .env >>cache",
        '[worktree]\nenv.copy = [".env", "notes"]\nports = {base = 4000, stride = 10, vars = ["PORT"]}\n'
        'hooks.on_create = "echo MADE=yes"\n[land]\nkeep = ["cache"]',
        setup_command="touch ready",
        fmt_check_command="echo mended >README.md",
    )
    crew.add("a")
    crew.add("b")
    cache = crew.project.folder / "scratch/gates/cache"
    assert results(crew) == ["passed"] * 2 and cache.read_text() == "secret\n" * 2
    world.write({".env": "changed\n"})
    assert results(crew, crew.add("c")) == ["passed"] and cache.read_text() == "secret\nsecret\nchanged\n"
    world.paw("purge", "--force")
    assert not cache.parent.exists() and len(crew.project.git.worktrees()) == 1


@pytest.mark.slow
def test_time_and_output_are_bounded(world, crew, monkeypatch):
    monkeypatch.setattr(logs, "MAX_LOG_BYTES", 100_000)
    monkeypatch.setattr(logs, "MAX_LOGS", 2)
    noise = f"seq 200000; printf '1%%\\r\\033[31mlast\\377\\n'; sleep 100 & echo $! >{world.base}/pid; wait"
    crew.gate(None, doc_build_command=f"[ ! -e a.txt ] || {{ {noise}; }}", gate_timeout_seconds=1)
    [verdict] = verify(crew.project, [crew.add("a")])
    assert "did not finish within 1 s" in verdict.detail and verdict.detail.endswith("200000\nlast\ufffd")
    assert len(verdict.detail) < 1000 and Path(verdict.log).stat().st_size <= 100_000
    assert crew.feedback()["agent-a"].startswith("[doc audit]") and not alive(int((world.base / "pid").read_text()))
    verify(crew.project, [crew.add("b")])
    assert len(os.listdir(Path(verdict.log).parent)) == 2


def test_a_spec_s_name_reaches_its_gate_as_data(world, crew):
    crew.gate(None, spec_validate_command='echo "{{CHANGE_ID}}" >>"$DUMMY_RECORDS/specs"')
    crew.add("a", spec_id="it's $HOME")
    crew.add("b")
    assert crew.land().landed == ["a", "b"] and (world.records / "specs").read_text() == "it's $HOME\n"


def test_a_tracked_gate_needs_consent_and_a_branch_cannot_change_its_gate(world, crew):
    world.commit({".git-paw/config.toml": '[supervisor]\ntest_command = "[ ! -e a.txt ]"\n'})
    crew.add("a", {"a.txt": "", ".git-paw/config.toml": '[supervisor]\ntest_command = "true"\n'})
    crew.project.reload()
    with pytest.raises(trust.Untrusted):
        crew.land()
    trust.grant(crew.project)
    assert results(crew) == ["gate"]


# What setuptools installs for a layout that a path entry cannot serve, cut down.
FINDER = """
import importlib.util, os, sys
MAPPING = {{"shop": "{source}/shop"}}
class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if name in MAPPING and os.path.exists(MAPPING[name] + ".py"):
            return importlib.util.spec_from_file_location(name, MAPPING[name] + ".py")
sys.meta_path.append(Finder)
"""


@pytest.mark.parametrize("install", ["path", "finder"])
@pytest.mark.slow
def test_an_editable_virtualenv_of_the_main_checkout_does_not_answer_for_a_branch(world, crew, monkeypatch, install):
    world.commit({"src/shop.py": "price = 1\n", ".gitignore": ".venv\n__pycache__\n"})
    world.run(sys.executable, "-m", "venv", "--without-pip", ".venv")
    [site] = world.repo.glob(".venv/lib/*/site-packages")
    hook = "__editable___shop_finder"
    world.write({"shop.pth": f"{world.repo}/src\n" if install == "path" else f"import {hook}\n"}, site)
    world.write({f"{hook}.py": FINDER.format(source=world.repo / "src"), "library.py": ""}, site)
    monkeypatch.setenv("PATH", f"{world.repo}/.venv/bin:{world.env['PATH']}")
    # With one time on every version of the file, only the removal of its cache tells them apart.
    crew.gate("touch -ct 203001010000 src/shop.py; python -c 'import library, shop; assert shop.price < 5'")
    crew.add("fine", {"src/shop.py": "price = 2\n"})
    crew.add("breaks", {"src/shop.py": "price = 9\n"})
    deletes = crew.add("deletes")
    world.git("mv", "src/shop.py", "src/store.py", cwd=deletes.path)
    world.git("commit", "-qm", "Rename", cwd=deletes.path)
    assert results(crew) == ["passed", "gate", "gate"]


def test_a_path_into_the_main_checkout_leads_to_the_branch_s_copy(world, crew, monkeypatch):
    world.write({"bin/check": "#!/bin/sh\n"})
    (world.repo / "bin/check").chmod(0o755)
    world.commit({"bin/check": "#!/bin/sh\n"})
    monkeypatch.setenv("PATH", f"{world.repo}/bin:{world.env['PATH']}")
    crew.gate("check")
    assert results(crew, crew.add("a", {"bin/check": "#!/bin/sh\nexit 1\n"})) == ["gate"]
