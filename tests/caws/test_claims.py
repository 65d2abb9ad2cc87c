import shutil

import pytest

from paw.caws import binding, evidence, landing, lifecycle, report
from paw.caws.store import Store
from paw.errors import PawError
from paw.session import from_specs
from tests.caws.examples import SPEC, SPEC_FILE, add_agent, contents, logged


def test_active_specs_are_launchable(world, governed):
    lifecycle.create(governed, lifecycle.NewSpec("LATER-1", "Later", "fix", 3, draft=True))
    world.write({".caws/specs/bad.yaml": "id: ["})
    [item], [problem] = from_specs.pending(governed)
    assert (*item[:4], item.path) == ("AUTH-1", "spec/AUTH-1", "Let people sign in", SPEC, SPEC_FILE)
    assert "bad.yaml" in problem


def test_a_binding_follows_a_worktree_that_has_moved(world, governed, agent):
    world.git("worktree", "move", agent.path, moved := str(world.base / "elsewhere"))
    governed.agents.update(agent.id, path=moved)
    assert from_specs.pending(governed) == ([], [f"AUTH-1 is being worked on in {moved}"])
    assert report.findings(governed) == []


def test_bind_and_release_are_repeatable_and_leave_no_mark(world, governed, agent):
    binding.bind(governed, agent)
    assert Store(governed).spec("AUTH-1").worktree == "spec-AUTH-1"
    assert from_specs.pending(governed) == ([], [f"AUTH-1 is being worked on in {agent.path}"])
    assert report.findings(governed) == []
    with pytest.raises(PawError, match="being worked on in"):
        add_agent(world, governed, "AUTH-1", "second")
    with pytest.raises(PawError, match="being worked on in"):
        lifecycle.close(governed, "AUTH-1")
    for _ in range(2):
        binding.release(governed, agent)
    assert logged(governed) == ["worktree_created", "worktree_bound", "worktree_destroyed"]
    assert world.git("status", "--porcelain") == ""


def test_a_spec_whose_worktree_was_deleted_can_be_bound_again(world, governed, agent):
    shutil.rmtree(agent.path)
    assert report.findings(governed)[0].rule == "doctor.worktree.ghost_registry_entry"
    add_agent(world, governed, "AUTH-1", "second")
    assert report.findings(governed) == []


def test_a_takeover_outlives_the_worktree(world, governed):
    world.git("worktree", "add", "-qb", "mine", here := world.base / "mine")
    first, second = ({"cwd": here, "env": {"CAWS_SESSION_ID": name}} for name in ("first", "second"))
    world.paw("claim", code=2)
    assert world.json("claim", "--spec", "AUTH-1", **first)["owner"] == "first"
    assert "claimed by first, last seen" in world.paw("claim", code=1, **second).stderr
    assert world.json("claim", "--takeover", **second)["prior_owners"][0]["session_id"] == "first"
    world.paw("claim", "--release", **second)
    assert Store(governed).registry() == {}
    seized = evidence.listed(governed, "AUTH-1", "all")[-1]
    assert (seized["event"], seized["data"]["prior_owner_session_id"]) == ("worktree_ownership_seized", "first")


def test_only_a_person_moves_a_worktree_to_another_spec(world, governed, agent):
    lifecycle.create(governed, lifecycle.NewSpec("ALL-1", "Everything", "fix", 3, ["**"]))
    worker = {"cwd": agent.path, "env": {"GIT_PAW_AGENT_ID": agent.id}}
    assert world.json("claim", **worker)["spec_id"] == "AUTH-1"
    assert "may not" in world.paw("claim", "--spec", "ALL-1", code=1, **worker).stderr
    assert "may not" in world.paw("claim", "--release", code=1, **worker).stderr
    assert world.json("claim", "--spec", "ALL-1", cwd=agent.path)["owner"] == f"paw-{agent.id}"
    assert report.findings(governed) == []


def landed_commit(world, project, agent):
    tip = world.commit({"src/auth/a.py": "work\n"}, cwd=agent.path)
    before = contents(world.repo / ".caws")
    tree = landing.closed_tree(project, agent, world.git("rev-parse", f"{tip}^{{tree}}"))
    assert contents(world.repo / ".caws") == before
    assert landing.closed_tree(project, agent, tree) == tree
    return world.git("commit-tree", "-p", tip, "-m", "Land", tree)


def fast_forward(world, project, agent, commit):
    with landing.making_way(project, [agent], "main", commit):
        project.git("merge", "--ff-only", "--no-overwrite-ignore", commit)
    for _ in range(2):
        landing.record_merge(project, agent, "main", commit)


@pytest.mark.parametrize("spec", ["committed", "amended", "untracked", "staged", "crlf"])
def test_landing_closes_the_spec_and_leaves_a_clean_checkout(world, governed, spec):
    if spec in ("untracked", "staged"):
        world.git("rm", "-q", "--cached", SPEC_FILE)
        world.git("commit", "-qm", "Untrack")
    if spec == "staged":
        world.git("add", SPEC_FILE)
    if spec == "crlf":
        world.git("config", "core.autocrlf", "true")
        world.write({SPEC_FILE: SPEC.replace("\n", "\r\n")})
    agent = add_agent(world, governed, "AUTH-1")
    if spec == "amended":
        lifecycle.amend_scope(governed, "AUTH-1", {"in": ["docs"]}, {})
    fast_forward(world, governed, agent, commit := landed_commit(world, governed, agent))
    text = world.git("show", f"main:{SPEC_FILE}")
    assert "lifecycle_state: closed  # since Monday" in text and "worktree" not in text
    assert ("- docs" in text) == (spec == "amended")
    assert world.git("status", "--porcelain") == ""
    assert logged(governed)[-2:] == ["spec_closed", "worktree_merged"]
    assert logged(governed).count("worktree_merged") == 1
    assert evidence.listed(governed, kind="all")[-1]["data"]["merge_commit"] == commit
    binding.bind(governed, agent)
    assert report.findings(governed) == []


def test_an_edit_made_while_the_gates_ran_survives(world, governed, agent):
    commit = landed_commit(world, governed, agent)
    world.write({SPEC_FILE: (world.repo / SPEC_FILE).read_text() + "# an afterthought\n"})
    fast_forward(world, governed, agent, commit)
    assert world.git("diff", "--numstat") == f"1\t0\t{SPEC_FILE}"


def test_a_failed_fast_forward_changes_nothing(world, governed, agent):
    commit = landed_commit(world, governed, agent)
    world.write({"src/auth/a.py": "in the way\n"})
    before = world.git("ls-files", "-s"), contents(world.repo / ".caws")
    with pytest.raises(PawError, match="overwritten"):
        fast_forward(world, governed, agent, commit)
    assert (world.git("ls-files", "-s"), contents(world.repo / ".caws")) == before
