import pytest

from tests.dashboard.test_dashboard import opened


@pytest.mark.slow
def test_one_key_follows_the_output_of_the_gate_that_is_running(world, project):
    gate = 'echo first; until [ -e "$DUMMY_RECORDS/go" ]; do sleep 0.05; done; echo "sec""ond"'
    world.configure(f"[supervisor]\ntest_command = '{gate}'\n[land]\nahead = true")
    [tree] = world.start("feat/a")
    pane = opened(world, project)
    world.commit({"work": ""}, tree)
    world.run(".git-paw/scripts/broker.sh", "done", cwd=tree)
    pane.shows("T gate output")
    pane.press("T")
    pane.shows("\n first", "testing ahead main + feat/a")
    (world.records / "go").touch()
    pane.shows("second", "No gate is running")
    pane.press("q")
    pane.shows("✓ pass")
