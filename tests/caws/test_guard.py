import json

import pytest

from paw.caws import binding, guard, lifecycle, setup
from tests.caws.examples import SPEC_FILE, add_agent, waive


def call(cwd, tool, event="PreToolUse", **arguments):
    return {"hook_event_name": event, "session_id": "s", "cwd": str(cwd), "tool_name": tool, "tool_input": arguments}


def write(cwd, path):
    return call(cwd, "Write", file_path=str(path))


def patch(*lines):
    return "\n".join(["*** Begin Patch", *lines, "*** End Patch", ""])


def test_every_cli_s_editors_are_judged(governed, agent):
    here = agent.worktree
    for payload in [
        lambda path: write(here, here / path),
        lambda path: write(here / "src", f"../{path}"),
        lambda path: call(here, "NotebookEdit", notebook_path=path),
        lambda path: call(here, "replace", "BeforeTool", file_path=path),
        lambda path: call(here, "edit", "tool.execute.before", filePath=path),
        lambda path: call(here, "apply_patch", "tool.execute.before", patchText=patch(f"*** Add File: {path}")),
        lambda path: call(here, "apply_patch", command=patch("*** Add File: src/auth/a", f"*** Delete File: {path}")),
        lambda path: call(here, "apply_patch", command=patch("*** Update File: src/auth/a", f" *** Move to: {path}\r")),
    ]:
        assert guard.decide(governed, payload("src/auth/b.py")) is None
        reason = guard.decide(governed, payload("src/cart.py"))
        assert "src/cart.py is outside the scope of AUTH-1. Its scope is: src/auth" in reason
    assert guard.decide(governed, call(here, "Read", file_path="src/cart.py")) is None


def test_no_way_round(world, governed, agent):
    here = agent.worktree
    (here / "src/auth/link").symlink_to("../cart.py")
    for path, why in [
        ("src/auth/link", "src/cart.py is outside the scope"),
        ("README.md", "outside the scope"),
        (".caws/policy.yaml", "changed in the main checkout"),
        (world.repo / ".caws/policy.yaml", "outside your worktree"),
        (world.base / "elsewhere", "outside your worktree"),
    ]:
        assert why in guard.decide(governed, write(here, path))
    assert "outside your worktree" in guard.decide(governed, write(world.repo, SPEC_FILE), agent)
    assert guard.decide(governed, write(here, "~/.claude/plans/plan.md")) is None


def test_changes_to_the_rules_apply_at_once(governed, agent):
    assert guard.decide(governed, write(agent.path, "src/cart.py"))
    lifecycle.amend_scope(governed, "AUTH-1", {"in": ["src/cart.py"]}, {})
    assert guard.decide(governed, write(agent.path, "src/cart.py")) is None
    assert guard.decide(governed, write(agent.path, "README.md"))
    waive(governed, "scope_boundary")
    assert guard.decide(governed, write(agent.path, "README.md")) is None


def test_checkouts_without_a_spec(world, governed):
    main = world.repo
    assert guard.decide(governed, write(main, "src/auth/a.py")) is None
    assert guard.decide(governed, write(main, SPEC_FILE)) is None
    assert "every active spec (AUTH-1)" in guard.decide(governed, write(main, "src/cart.py"))
    bound, free = add_agent(world, governed, "AUTH-1"), add_agent(world, governed, None, "free")
    assert "belongs to AUTH-1" in guard.decide(governed, write(main, "src/auth/a.py"))
    assert "another session" in guard.decide(governed, write(main, bound.worktree / "src/auth/a.py"))
    assert guard.decide(governed, write(free.path, "src/cart.py")) is None
    assert guard.decide(governed, write(free.path, SPEC_FILE))
    assert guard.decide(governed, write(free.path, main / SPEC_FILE))
    binding.release(governed, bound)
    lifecycle.close(governed, "AUTH-1")
    assert guard.decide(governed, write(main, "src/cart.py")) is None


def test_what_cannot_be_judged_is_blocked(world, governed, agent):
    here = agent.worktree
    for payload in [
        [],
        {},
        call(here, "Write"),
        call(here, "apply_patch", command="?"),
        write(here, "a\0"),
        write("", "a"),
    ]:
        assert "cannot judge" in guard.decide(governed, payload)
    for file in (SPEC_FILE, ".caws/policy.yaml", ".caws/worktrees.json"):
        good = (world.repo / file).read_text()
        world.write({file: "{"})
        assert file in guard.decide(governed, write(here, "src/auth/a.py"))
        world.write({file: good})


def test_the_reply_to_a_hook(governed, agent):
    assert guard.reply(governed, json.dumps(write(agent.path, "src/auth/a.py"))) == ""
    for stdin in ("{", json.dumps(write(agent.path, "src/cart.py"))):
        assert json.loads(guard.reply(governed, stdin))["hookSpecificOutput"]["permissionDecision"] == "deny"


def test_the_installed_hook(world, governed, agent):
    def hook(payload, code=0):
        return world.run("sh", "-c", setup.GUARD, cwd=agent.path, input=json.dumps(payload), code=code)

    assert hook(write(agent.path, "src/auth/a.py")).stdout == ""
    output = json.loads(hook(write(agent.path, "a")).stdout)["hookSpecificOutput"]
    assert output["permissionDecision"] == "deny" and "AUTH-1" in output["permissionDecisionReason"]
    assert json.loads(guard.denial({"hook_event_name": "BeforeTool"}, "no")) == {"decision": "deny", "reason": "no"}
    assert "cannot judge" in world.paw("__guard", input="{", code=2).stderr
    world.program("git-paw", "exit 1")
    assert "could not check" in hook(write(agent.path, "src/auth/a.py"), code=2).stderr


@pytest.mark.parametrize("surface", setup.SURFACES)
def test_init_keeps_what_is_there_and_is_repeatable(world, project, surface):
    theirs = {"model": "é", "hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": []}]}}
    world.write({".claude/settings.json": json.dumps(theirs), ".gitignore": "build", ".caws/policy.yaml": "{"})
    assert setup.SURFACES[surface] in setup.initialise(project, surface).written
    assert setup.initialise(project, surface) == ([], [])
    settings = json.loads((world.repo / ".claude/settings.json").read_text())
    assert (settings["model"], settings["hooks"]["PreToolUse"][0]["matcher"]) == ("é", "Bash")
    assert (world.repo / ".caws/policy.yaml").read_text() == "{"
    assert world.git("check-ignore", "build", ".caws/events.jsonl").split() == ["build", ".caws/events.jsonl"]
    assert not (world.repo / ".caws/events.jsonl").exists()
