"""Landing in real sessions: awkward repositories, governance, refreshing and the sandbox."""

import json
import time

import pytest

from paw.caws import report, setup
from paw.land import landings
from paw.land.land import Options, land
from paw.land.verify import verify
from tests.caws.examples import SPEC, SPEC_FILE, waive
from tests.land.crew import Crew

GATE = '[supervisor]\ntest_command = "true"\n'


@pytest.mark.slow
def test_an_awkward_path_a_trunk_and_a_checkout_that_is_elsewhere(world):
    world.configure(GATE, broker=False)
    world.repo = world.make_repo("client work/web shop'$#é")
    decoy = world.git("rev-parse", "main")
    world.git("switch", "-qc", "trunk")
    world.commit({"trunk": "x\n"})
    world.git("clone", "-q", "--bare", ".", origin := world.base / "origin.git")
    world.git("remote", "add", "-f", "-m", "trunk", "origin", origin)
    [tree] = world.start("a")
    world.commit({"a": "x\n"}, cwd=tree)
    assert [file["path"] for file in world.json("diff", "a")["files"]] == ["a"]
    world.git("switch", "-qc", "wip")
    wip = world.commit({"wip": "x\n"})
    for name in (world.repo.name, "wip"):
        assert "no agent" in world.paw("land", name, "--remove", code=1).stderr
    answer = world.json("land", "a", "--remove")
    assert (answer["target"], answer["landed"], answer["removed"]) == ("trunk", ["a"], ["a"])
    assert world.git("rev-parse", "main", "HEAD", "trunk").split() == [decoy, wip, answer["head"]]
    assert world.git("show", "trunk:a") == "x" and (world.repo / "wip").exists() and not tree.exists()
    assert not world.git("status", "--porcelain")


def test_a_bare_repository_with_sibling_worktrees(world):
    world.configure(GATE, broker=False)
    top = world.base / "p"
    world.git("clone", "-q", "--bare", ".", top / ".bare")
    world.write({".git": "gitdir: .bare\n"}, top)
    world.git("worktree", "add", "-q", "main", cwd=top)
    world.repo = top / "main"
    for tree, place in zip(world.start("a", "b"), (top, top / "main"), strict=True):
        world.commit({tree.name: "x\n"}, cwd=tree)
        assert world.json("land", tree.name[-1], "--remove", cwd=place)["removed"]
        assert (top / "main" / tree.name).exists() and not world.git("status", "--porcelain")


@pytest.mark.slow
def test_idle_clean_agents_are_rebased_and_waiting_ones_start(world):
    world.configure(f"{GATE}branch_refresh = true")
    lands, idle, dirty = world.start("lands", "idle", "dirty")
    world.paw("add", "later", "--after", "lands")
    for tree in (lands, idle, dirty):
        world.commit({tree.name: "x\n"}, cwd=tree)
    world.write({"draft": "x\n"}, dirty)
    for branch in ("idle", "dirty"):
        world.wait_state(branch, "idle")
    result = world.paw("land", "lands", "--json")
    answer = json.loads(result.stdout)
    assert "To take that back: git paw undo idle --to " in result.stderr
    assert answer["refreshed"] == ["idle"] and "dirty was not rebased" in answer["warnings"][0]
    assert (idle / lands.name).exists() and not (dirty / lands.name).exists()
    assert world.launches(world.base / "shop-later") and (world.base / "shop-later" / lands.name).exists()


@pytest.mark.parametrize("tracked", [False, True])
@pytest.mark.slow
def test_policy_gates_waivers_and_closing_the_spec(world, project, monkeypatch, tracked):
    world.configure(GATE, broker=False)
    setup.initialise(project)
    world.write({"src/cart.py": "cart\n"} | ({SPEC_FILE: SPEC} if tracked else {}))
    world.git("add", "-A")
    world.git("commit", "-qm", "Govern")
    world.write({SPEC_FILE: SPEC + "# Never committed.\n"})
    world.paw("start", "--from-all-specs")
    [agent], before = project.agents.all(), world.git("rev-parse", "main")
    world.run("sh", "-c", "echo changed >src/cart.py; git commit -qam 'Out of scope'", cwd=agent.path)
    [rejected] = world.json("land", agent.branch, "--no-gates", code=1)["rejected"]
    assert rejected["reason"] == "gate" and "src/cart.py is outside the scope" in rejected["detail"]
    waive(project, "scope_boundary")
    project.reload()
    later = time.time() + 3601
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: later)
        assert land(project, [agent], Options()).rejected and world.git("rev-parse", "main") == before
    assert verify(project, [agent])[0].passed
    landing = land(project, [agent], Options())
    assert (landing.landed, landing.gate_runs) == ([agent.branch], 0)
    assert "lifecycle_state: closed" in world.git("show", f"main:{SPEC_FILE}")
    assert not world.git("status", "--porcelain", "--", SPEC_FILE)
    landings.undo(project)
    text = (world.repo / SPEC_FILE).read_text()
    assert "lifecycle_state: active" in text and "# Never committed." in text and "worktree: " in text
    assert world.git("rev-parse", "main") == before
    assert [finding for finding in report.findings(project) if finding.severity != "info"] == []
    assert land(project, [agent], Options()).landed == [agent.branch]


def test_a_sandboxed_gate_cannot_write_outside_the_scratch_worktree(world, project):
    if world.run("sh", "-c", "bwrap --ro-bind / / true", code=None).returncode:
        pytest.skip("bubblewrap cannot run here")
    crew = Crew(world, project)
    enter = f"cd {world.base}; cd {world.repo.name}"  # its full path would be refused
    command = f'({enter}; touch escaped); [ -r "$PYTHONPATH/sitecustomize.py" ] && cp a.txt built'
    crew.gate(None, "[sandbox]\nenabled = true", test_command=command, setup_command=f"{enter}; touch set-up; true")
    crew.add("a")
    assert crew.land().landed == ["a"] and not world.git("status", "--porcelain")
