"""An agent's worktree is ready to test, and what the agent runs there is its own code."""

import os
import sys

import pytest

from paw.system import environment
from paw.worktree import installs
from paw.worktree.setup import Provisioner

INSTALL = "mkdir -p node_modules/dep; cp package-lock.json node_modules/dep; ln -s ../core node_modules/core"


def test_an_agent_is_redirected_and_what_it_starts_is_not(world, monkeypatch):
    world.configure("", broker=False)
    world.commit({"src/shop.py": "", "bin/tool": "", ".gitignore": ".venv\nkey.json\n"})
    world.write({"key.json": ""})
    world.run(sys.executable, "-m", "venv", "--without-pip", ".venv")
    [site] = world.repo.glob(".venv/lib/*/site-packages")
    (site / "shop.pth").write_text(f"{world.repo}/src\n")
    shell = {
        "VIRTUAL_ENV": f"{world.repo}/.venv",
        "PATH": f"{world.repo}/.venv/bin:{world.repo}/bin:{world.env['PATH']}",
        "KEY_FILE": f"{world.repo}/key.json",
    }
    [tree] = world.start("a", env=shell)
    env = world.launches(tree)[0]["env"]
    for python in ("python", f"{world.repo}/.venv/bin/python"):
        found = world.run("sh", "-c", f"{python} -c 'import shop; print(shop.__file__)'", cwd=tree, env=env)
        assert found.stdout.strip() == f"{tree}/src/shop.py"
    executed = world.paw("exec", "a", "--", "python", "-c", "import shop; print(shop.__file__)", env=shell)
    assert executed.stdout.strip() == f"{tree}/src/shop.py"
    assert f":{tree}/bin:" in env["PATH"]
    assert env["KEY_FILE"] == shell["KEY_FILE"]

    with monkeypatch.context() as patch:
        patch.setattr(os, "environ", env)
        passed_on = environment.inherited()
    assert passed_on["PATH"].endswith(shell["PATH"])
    assert passed_on["VIRTUAL_ENV"] == shell["VIRTUAL_ENV"]
    assert "PYTHONPATH" not in passed_on


def test_a_linked_node_modules_leads_to_the_agents_packages(world):
    world.configure(f'[worktree.hooks]\non_create = "ln -s {world.repo}/node_modules ."', broker=False)
    world.commit({"core/index.js": "", "package-lock.json": ""})
    world.run("sh", "-c", INSTALL)
    [tree] = world.start("a")
    assert (tree / "node_modules/core").resolve() == tree / "core"
    assert world.git("status", "--porcelain", cwd=tree) == ""
    assert (world.repo / "node_modules/core").resolve() == world.repo / "core"


def test_an_install_may_make_files_in_place_of_a_folder(world):
    """Yarn's Plug'n'Play does."""
    world.configure('[worktree.hooks]\non_create = "touch .pnp.cjs"', broker=False)
    [tree] = world.start("a")
    assert (tree / ".pnp.cjs").is_file()
    assert world.git("status", "--porcelain", cwd=tree) == ""


@pytest.fixture
def set_up(world, project):
    """A function that sets up a new worktree of HEAD, and returns it with the number of real installs so far."""
    world.configure('[worktree.hooks]\non_create = "npm ci && echo NAME={worktree_id}"')
    world.commit({"core/index.js": "", "package.json": "{}", "package-lock.json": "1"})
    project.reload()

    def set_up(name, also="true"):
        world.program("npm", f"{INSTALL}; {also}; echo >>{world.base}/runs")
        os.utime(world.bin / "npm", (1, 1))
        tree = world.base / name
        world.git("worktree", "add", "-q", "--detach", str(tree))
        assert Provisioner(project).prepare(tree, name, 0, {}) == {"NAME": name}
        return tree, len((world.base / "runs").read_text())

    return set_up


def test_each_lock_file_is_installed_once(world, project, set_up):
    first, _ = set_up("a")
    (first / "node_modules/dep/package-lock.json").write_text("patched by an agent")
    world.commit({"core/index.js": "changed"})
    second, runs = set_up("b")
    assert runs == 1
    assert (second / "node_modules/dep/package-lock.json").read_text() == "1"
    assert (second / "node_modules/core").resolve() == second / "core"

    for version in "234":
        world.commit({"package-lock.json": version})
        tree, runs = set_up(f"v{version}")
        assert (runs, (tree / "node_modules/dep/package-lock.json").read_text()) == (int(version), version)
    assert len(list((project.folder / installs.FOLDER).glob("*/node_modules"))) == installs.MAX_KEPT


@pytest.mark.parametrize(
    "also",
    ["pwd >node_modules/where", 'ln -s "$PWD/core" node_modules/there', "touch core/built", "echo >>core/index.js"],
)
def test_an_install_that_is_tied_to_its_worktree_is_not_cloned(set_up, also):
    set_up("a", also)
    assert set_up("b", also)[1] == 2


def test_the_projects_own_install_script_runs_again_for_other_sources(world, set_up):
    world.commit({"package.json": '{"scripts": {"postinstall": "generate"}}'})
    set_up("a")
    assert set_up("b")[1] == 1
    world.commit({"core/index.js": "changed"})
    assert set_up("c")[1] == 2


def test_agents_that_start_together_share_one_install(world):
    world.configure('[worktree.hooks]\non_create = "npm ci"', broker=False)
    world.program("npm", f"{INSTALL}; echo >>{world.base}/runs")
    world.commit({"core/index.js": "", "package-lock.json": "1"})
    for tree in world.start("a", "b", "c"):
        assert (tree / "node_modules/core").resolve() == tree / "core"
    assert (world.base / "runs").read_text() == "\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("files", "changed"),
    [
        ({"core/package.json": '{"dependencies": {"dep": "file:../dep.tgz"}}'}, "dep.tgz"),
        ({"package.json": '{"scripts": {"dependencies": "generate"}}'}, "core/index.js"),
        ({}, "binding.gyp"),
        ({}, "bunfig.toml"),
        ({}, ".yarn/plugins/check.cjs"),
    ],
)
def test_a_change_to_what_the_install_reads_runs_it_again(world, set_up, files, changed):
    world.commit({**files, "README": "words"})
    set_up("a")
    world.commit({changed: "changed"})
    assert set_up("b")[1] == 2


def test_a_python_that_an_agent_links_into_its_path_is_not_run(world):
    world.configure("", broker=False)
    world.commit({"pyproject.toml": "", "bin/tool": ""})
    [tree] = world.start("a")
    world.program("planted", f"touch {world.base}/ran")
    (tree / "bin/python").symlink_to(world.bin / "planted")
    world.paw("exec", "a", "--", "true", env={"PATH": f"{world.repo}/bin:{world.env['PATH']}"})
    assert not (world.base / "ran").exists()
