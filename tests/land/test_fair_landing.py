"""Awkward gates and branches, with which a broken branch could land or a good one be blamed or held."""

import sys

import pytest

from paw.branches import committer
from tests.land.crew import Crew

pytestmark = pytest.mark.slow


@pytest.fixture
def crew(world, project):
    return Crew(world, project)


def test_a_gate_that_fails_on_every_other_run_blames_nobody(world, crew):
    crew.gate('rm "$DUMMY_RECORDS/failed" || ! touch "$DUMMY_RECORDS/failed"')
    landing = crew.land(crew.add("a"))
    assert landing.landed == ["a"] and landing.flaky and not crew.feedback()


def test_a_bad_branch_does_not_hide_the_fix_for_a_failing_target(world, crew):
    crew.gate("grep -q mended state && [ ! -e bad.txt ]")
    world.commit({"state": "broken\n"})
    crew.add("bad")
    crew.add("fix", {"state": "mended\n"})
    crew.add("good")
    landing = crew.land()
    assert landing.landed == ["fix", "good"] and not landing.target_failure
    assert [one.branch for one in landing.rejected] == ["bad"]


def test_a_gate_that_names_the_main_checkout_is_refused_until_a_branch_mends_it(world, crew):
    world.commit({"check.sh": f"# as in {world.repo}/notes\ncd {world.repo} && [ ! -e bad.txt ]\n"})
    bad = crew.add("bad")
    crew.gate(f"cd {world.repo} && [ ! -e bad.txt ]")
    assert f"`[supervisor] test_command` names {world.repo}," in world.paw("land", "--dry-run", code=1).stdout
    crew.gate("sh check.sh")
    assert f"check.sh names {world.repo}," in crew.land().skipped[0].detail
    assert not crew.runs and not crew.feedback()
    assert crew.land(crew.add("fix", {"check.sh": "[ ! -e bad.txt ]\n"})).landed == ["fix"]
    assert [one.check for one in crew.land(bad).rejected] == ["command"]


def test_a_branch_whose_test_reads_its_own_worktree_goes_back(world, crew):
    agent = crew.add("a")
    world.commit({"test_a.sh": f"cat {agent.path}/a.txt\n", "notes.md": agent.path}, cwd=agent.path)
    [rejection] = crew.land(agent).rejected
    assert rejection.check == "checkout" and f"test_a.sh names {agent.path}/a.txt" in rejection.detail
    world.commit({"test_a.sh": "cat a.txt\n"}, cwd=agent.path)
    assert crew.land(agent).landed == ["a"]


def test_a_script_may_not_start_an_editable_install_s_python_isolated(world, crew):
    python = world.base / "env/bin/python"
    world.run(sys.executable, "-m", "venv", "--without-pip", world.base / "env")
    [site] = world.base.glob("env/lib/*/site-packages")
    world.write({"shop.pth": f"{world.repo}/src\n"}, site)
    check = "-c 'import shop; assert shop.price == 1'\n"
    world.commit({"src/shop.py": "price = 1\n", "check.sh": f"{python} -I {check}"})
    crew.gate("sh check.sh")
    crew.add("breaks", {"src/shop.py": "price = 9\n"})
    assert f"check.sh runs {python} with -I" in crew.land().skipped[0].detail
    world.commit({"check.sh": f"{python} -B {check}"})
    assert [one.check for one in crew.land().rejected] == ["command"]


def test_unfinished_commits_do_not_land_inside_another_branch_unless_that_is_named(world, crew):
    half = crew.add("half", done_tip=None)
    crew.add("fork", start="half")
    merger = crew.add("merger")
    world.git("merge", "--no-edit", "half", cwd=merger.path)
    crew.finish(merger)
    landing = crew.land(dry_run=True)
    assert landing.landed == ["fork"] and landing.unfinished == ["half", "merger"]
    assert "1 commit of half" in landing.skipped[-1].detail
    assert crew.land(merger, dry_run=True).landed == ["merger"]
    crew.finish(half)
    world.commit({"more": ""}, cwd=half.path)
    assert crew.land(dry_run=True).landed == ["fork", "merger"]


def test_skipped_hooks_that_git_s_config_defines_run_before_landing(world, crew):
    if crew.project.git.version() < (2, 54):
        pytest.skip("this git has no hooks in its config")
    world.git("config", "hook.secrets.event", "pre-commit")
    world.git("config", "hook.secrets.command", "! git diff --cached | grep SECRET")
    world.git("config", "hook.off.event", "commit-msg")
    world.git("config", "hook.off.command", "false")
    world.git("config", "hook.off.enabled", "false")
    agent = crew.add("a", {})
    world.write({"keys": "SECRET\n"}, agent.path)
    assert "pre-commit hook was skipped" in committer.commit(crew.project, agent, "Add keys")
    assert "+SECRET" in crew.land(agent).rejected[0].detail
    world.write({"keys": "none\n"}, agent.path)
    committer.commit(crew.project, agent, "Add keys")
    assert crew.land(agent).landed == ["a"] and "SECRET" not in world.git("log", "-p", "main")


@pytest.mark.parametrize("check", ["rm -rf *", 'ln -s "$(git rev-parse --git-common-dir)/.." main'])
def test_a_branch_that_spoils_the_run_does_not_stop_the_others(world, crew, check):
    world.commit({"check": "true"})
    crew.gate("sh check")
    crew.add("spoils", {"check": check})
    crew.add("good")
    landing = crew.land()
    assert landing.landed == ["good"] and [one.branch for one in landing.rejected] == ["spoils"]


@pytest.mark.parametrize("name", ["requirements.txt", "src/prices.py"])
def test_code_and_manifests_may_not_lead_to_the_agent_s_worktree(world, crew, name):
    agent = crew.add("a")
    world.commit({name: f'"{agent.path}"\n'}, cwd=agent.path)
    assert [one.check for one in crew.land(agent, dry_run=True).rejected] == ["checkout"]


def test_a_gate_may_log_to_the_main_checkout_and_ask_git_about_it(crew, world):
    crew.add("a")
    crew.gate(f"git -C {world.repo} rev-parse HEAD >> {world.repo}/gates.log")
    assert crew.land().landed == ["a"]
