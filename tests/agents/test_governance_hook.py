"""The hook that `init --agent-surface` installs, in each real CLI and without a session."""

import sys

import pytest

from paw.caws import setup
from tests.agents.steps import say, shell, write
from tests.caws.examples import SPEC, SPEC_FILE

LAUNCH = {
    "claude-code": ("claude", "--permission-mode", "acceptEdits", "--"),
    "codex": ("codex", "--no-daemon", "--"),
    "opencode": ("opencode", "--prompt"),
}
INSTALL = """
import sys
from paw.caws import setup
from paw.state.project import Project
setup.initialise(Project.find(), sys.argv[1])
"""


def bound_worktree(world, surface):
    world.run(sys.executable, "-c", INSTALL, surface)
    world.write({SPEC_FILE: SPEC, "src/auth/login.py": ""})
    world.git("add", "-A")
    world.git("commit", "-qm", "Govern")
    world.git("worktree", "add", "-q", tree := world.base / "auth")
    world.paw("claim", "--spec", "AUTH-1", cwd=tree)
    return tree


def results(world, surface, tree, *steps):
    prompt = " ".join(map(str, ["task-a", *steps, say("Finished")]))
    pane = world.open(*LAUNCH[surface], prompt, cwd=tree)
    if surface == "codex":
        pane.accept_hooks()
    return world.model.wait_done("task-a").results


@pytest.mark.parametrize("surface", LAUNCH)
def test_an_edit_out_of_scope_is_stopped_and_explained(world, surface):
    tree = bound_worktree(world, surface)
    told = results(world, surface, tree, write("src/cart.py", "no"), write("src/auth/a.py", "yes"))
    assert "src/cart.py is outside the scope of AUTH-1" in told[0]
    assert not (tree / "src/cart.py").exists()
    assert (tree / "src/auth/a.py").read_text() == "yes\n"


@pytest.mark.parametrize("surface", LAUNCH)
def test_a_guard_that_cannot_run_blocks(world, surface):
    tree = bound_worktree(world, surface)
    (world.bin / "git-paw").unlink()
    [told] = results(world, surface, tree, write("src/auth/a.py", "yes"))
    assert "could not check this edit" in told
    assert not (tree / "src/auth/a.py").exists()


def test_codex_patch_after_cd_is_judged_where_it_lands(world):
    tree = bound_worktree(world, "codex")
    world.write({"src/other/keep": ""}, tree)
    patch = "cd {} && apply_patch <<'P'\n*** Begin Patch\n*** Add File: {}\n+x\n*** End Patch\nP"
    steps = shell(patch.format("src/other", "src/auth/a.py")), shell(patch.format("src/auth", "b.py"))
    told = results(world, "codex", tree, *steps)
    assert "src/other/src/auth/a.py is outside the scope" in told[0]
    assert (tree / "src/auth/b.py").exists()


def test_gemini_understands_the_denial(world):
    hook = {"matcher": "write_file|replace", "hooks": [{"type": "command", "command": setup.GUARD}]}
    world.settings(".gemini/settings.json", {"hooks": {"BeforeTool": [hook]}})
    world.trust(tree := bound_worktree(world, "claude-code"))
    world.open("gemini", "--yolo", "-i", f"task-a {write('src/cart.py', 'no')} {say('Finished')}", cwd=tree)
    assert "src/cart.py is outside the scope" in world.model.wait_done("task-a").results[0]
    assert not (tree / "src/cart.py").exists()
