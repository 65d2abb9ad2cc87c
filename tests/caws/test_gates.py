import time

import pytest

from paw.caws import evidence, lifecycle, verdicts, waivers
from paw.errors import PawError
from tests.caws.examples import SPEC, SPEC_FILE, add_agent, contents, logged, waive


def judged(project, agent):
    verdict = verdicts.judge(project, agent, "main", agent.branch)
    return {
        result.name: (result.status, [violation.subject for violation in result.violations])
        for result in verdict.gates
        if result.status != "pass"
    }


def test_only_the_branch_s_own_change_is_judged(world, governed, agent):
    world.commit({"src/auth/new.py": "x = 'TODO list'\n"}, cwd=agent.path)
    world.commit({"elsewhere.txt": "the base moved on\n"})
    assert judged(governed, agent) == {}
    assert logged(governed).count("gate_evaluated") == 5


def test_a_shell_edit_is_blocked_and_a_waiver_lets_it_through_until_it_expires(world, governed, agent, monkeypatch):
    world.commit({"src/cart.py": "changed\n"}, cwd=agent.path)
    world.commit({"src/auth/a.py": "later\n"}, cwd=agent.path)
    blocked = {"scope_boundary": ("block", ["src/cart.py"])}
    assert "src/cart.py is outside the scope of AUTH-1" in verdicts.judge(governed, agent, "main", agent.branch).text
    lifecycle.create(governed, lifecycle.NewSpec("CART-1", "Cart", "fix", 3))
    waive(governed, "scope_boundary", "WV-1", spec_id="CART-1")
    waive(governed, "budget_limit", "WV-2")
    assert judged(governed, agent) == blocked
    waive(governed, "scope_boundary", "WV-3", spec_id="AUTH-1")
    assert judged(governed, agent) == {}
    data = evidence.listed(governed, kind="gate")[-3]["data"]
    assert (data["mode"], data["waived_count"], data["waiver_ids"]) == ("block", 1, ["WV-3"])
    later = time.time() + 3601
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: later)
        assert judged(governed, agent) == blocked
    waivers.revoke(governed, "WV-3")
    assert judged(governed, agent) == blocked


def test_both_ends_of_a_rename_count(world, governed, agent):
    world.git("mv", "src/cart.py", "src/auth/cart.py", cwd=agent.path)
    world.git("mv", "src/auth/login.py", "out\tside é.py", cwd=agent.path)
    world.git("commit", "-qm", "Move", cwd=agent.path)
    assert judged(governed, agent) == {"scope_boundary": ("block", ["out\tside é.py", "src/cart.py"])}


def test_budget_size_and_markers(world, governed, agent):
    files = {f"src/auth/{n}.py": f"{n}\n" for n in range(30)}
    files |= {"src/auth/login.py": "one\ntwo\n" + "x\n" * 1999, "src/auth/a b.c": "a;\nb; // FIXME soon\n"}
    world.commit(files | {"src/auth/.gitattributes": "* -diff\n"}, cwd=agent.path)
    assert judged(governed, agent) == {
        "budget_limit": ("block", ["AUTH-1", "AUTH-1"]),
        "god_object": ("warn", ["src/auth/login.py"]),
        "todo_detection": ("warn", ["src/auth/a b.c:2"]),
    }
    policy = world.repo / ".caws/policy.yaml"
    policy.write_text(policy.read_text().replace("enabled: true", "enabled: false", 1))
    verdict = verdicts.judge(governed, agent, "main", agent.branch)
    assert (verdict.gates[0].status, verdict.blocked) == ("skipped", False)


def test_a_branch_cannot_loosen_its_own_rules(world, governed, agent):
    policy = (world.repo / ".caws/policy.yaml").read_text().replace("block", "skip")
    waiver = world.repo / waive(governed, "scope_boundary").file
    own = {
        ".caws/policy.yaml": policy,
        SPEC_FILE: SPEC.replace("src/auth ", "src "),
        ".caws/waivers/WV-1.yaml": waiver.read_text(),
    }
    waiver.unlink()
    world.commit(own | {"src/cart.py": "changed\n"}, cwd=agent.path)
    (world.repo / ".caws/worktrees.json").unlink()
    assert judged(governed, agent) == {"scope_boundary": ("block", [*own, "src/cart.py"])}
    inside = {"cwd": agent.path, "env": {"GIT_PAW_AGENT_ID": agent.id}, "code": 1}
    assert "may not" in world.paw("specs", "amend-scope", "AUTH-1", "--add", "src", **inside).stderr


def test_a_branch_without_a_spec_answers_only_for_the_rules(world, governed):
    free = add_agent(world, governed, None, "free")
    world.commit({"src/cart.py": "changed\n"}, cwd=free.path)
    assert verdicts.judge(governed, free, "main", "free").gates == []
    world.commit({".caws/policy.yaml": ""}, cwd=free.path)
    assert judged(governed, free) == {"scope_boundary": ("block", [".caws/policy.yaml"])}


def test_an_unusable_spec_blocks_and_an_unusable_policy_raises(world, governed, agent):
    trial = "experimental_mode: {enabled: true, rationale: trial, expires_at: 2001-01-01}\n"
    for text, why in [(SPEC + trial, "ended at"), (SPEC.replace(": active", ": draft"), "is draft"), ("[", "YAML")]:
        world.write({SPEC_FILE: text})
        verdict = verdicts.judge(governed, agent, "main", agent.branch)
        assert verdict.blocked and why in verdict.text
    world.write({SPEC_FILE: SPEC, ".caws/policy.yaml": "version: 2\n"})
    with pytest.raises(PawError, match="version must be"):
        judged(governed, agent)


def test_gates_run_sees_uncommitted_work_and_leaves_the_index_alone(world, governed, agent):
    world.commit({"committed.txt": "x\n"}, cwd=agent.path)
    world.git("update-index", "--assume-unchanged", "src/cart.py", cwd=agent.path)
    world.write({"src/cart.py": "edited\n", "untracked.txt": "x\n"}, cwd=agent.path)
    before = contents(world.repo / ".git/worktrees")
    found = world.json("gates", "run", cwd=agent.path, code=1)["gates"][2]["violations"]
    assert [violation["subject"] for violation in found] == ["committed.txt", "src/cart.py", "untracked.txt"]
    assert contents(world.repo / ".git/worktrees") == before
    world.paw("gates", "run", "--spec", "AUTH-1")
    assert "pass --spec" in world.paw("gates", "run", code=2).stderr
