import json

import pytest

from paw.ai_clis import setup
from paw.errors import PawError
from tests.world import wait_for

BROKER = "Bash(.git-paw/scripts/broker.sh *)"


@pytest.fixture
def path(world):
    world.program("claude", "true")
    return world.repo / setup.SETTINGS


def install(project):
    setup.apply(project, setup.plan(project, "claude", ["allowlist"]))


def undo(project):
    setup.apply(project, setup.plan_undo(project, "claude", []))


def test_apply_and_undo_leave_no_trace(world, path):
    exclude = (world.repo / ".git/info/exclude").read_text()
    assert BROKER in world.paw("setup-cli", "claude", "--allowlist", "--dry-run", "--yes").stdout
    assert "--yes" in world.paw("setup-cli", "claude", "--allowlist", code=2).stderr
    assert not path.exists()
    world.paw("setup-cli", "claude", "--allowlist", "--yes")
    lists = json.loads(path.read_text())["permissions"]
    assert {kind: len(rules) for kind, rules in lists.items()} == {"allow": 12, "ask": 2, "deny": 1}
    assert (record := world.repo / ".git/git-paw/cli-setup.json").stat().st_mode & 0o777 == 0o600
    assert world.git("status", "--porcelain") == ""
    assert "Nothing to do" in world.paw("setup-cli", "claude", "--allowlist").stdout
    assert world.json("setup-cli", "claude", "--undo", "--yes")["applied"]
    assert not path.parent.exists()
    assert not record.exists()
    assert (world.repo / ".git/info/exclude").read_text() == exclude


def test_asking_on_a_terminal(world, path):
    world.tmux("new-session", "-d", "for n in 1 2; do git-paw setup-cli claude --allowlist; echo end $?; done; cat")
    for answer, code in ("n", 2), ("y", 0):
        wait_for(lambda: world.tmux("capture-pane", "-p").endswith("[y/N]"))
        world.tmux("send-keys", answer, "Enter")
        wait_for(lambda code=code: f"end {code}" in world.tmux("capture-pane", "-p"))
        assert path.exists() == (answer == "y")


def test_refusals(world, path):
    world.git("worktree", "add", "-q", "../linked")
    world.paw("setup-cli", "claude", code=2)
    world.paw("setup-cli", "claude", "--allowlist", "--hooks", "--yes", code=2)
    world.paw("setup-cli", "dummy", "--allowlist", "--yes", code=2)
    world.paw("setup-cli", "nonsense", "--allowlist", "--yes", code=1)
    world.paw("setup-cli", "claude", "--allowlist", "--yes", cwd=world.base / "linked", code=1)
    assert not path.exists()


def test_targets_that_are_left_alone(world, project, path):
    def refused(why, action=lambda: install(project)):
        with pytest.raises(PawError, match=why):
            action()

    plan = setup.plan(project, "claude", ["allowlist"])
    path.parent.symlink_to(world.home)
    refused("symlink")
    path.parent.unlink()
    for text in ("{,}", "[]", '{"permissions": {"allow": "x"}}', '{"a": 1, "a": 2}'):
        world.write({setup.SETTINGS: text})
        refused("malformed|not valid JSON")
        assert path.read_text() == text
    refused("changed since", lambda: setup.apply(project, plan))
    world.commit({setup.SETTINGS: "{}"})
    refused("tracked")


def test_the_persons_settings_come_back_as_they_were(world, project, path):
    path.parent.mkdir()
    settings = {"z": "é", "permissions": {"deny": [], "allow": ["Read"]}, "a": 1}
    original = (json.dumps(settings, indent=4, ensure_ascii=False) + "\n").replace("\n", "\r\n").encode()
    path.write_bytes(original)
    assert setup.would_spare_prompts(project)
    install(project)
    assert not setup.would_spare_prompts(project)
    undo(project)
    assert path.read_bytes() == original


def test_protections_stay_while_any_grant_does(world, project, path):
    world.write({setup.SETTINGS: json.dumps({"permissions": {"allow": [BROKER]}})})
    install(project)
    undo(project)
    lists = json.loads(path.read_text())["permissions"]
    assert (lists["allow"], len(lists["ask"]), len(lists["deny"])) == ([BROKER], 2, 1)
    path.write_text(path.read_text().replace(BROKER, "Read"))
    undo(project)
    assert json.loads(path.read_text()) == {"permissions": {"allow": ["Read"]}}


def test_findings(project, path):
    assert setup.findings(project) == []
    install(project)
    assert setup.findings(project) == []
    assert BROKER in setup.findings(project, drifted=["broker.sh"])[0].detail
    path.write_text(path.read_text().replace("sweep.sh inbox *", "sweep.sh:*").replace("sh learn", "sh old"))
    found = {finding.name: finding.detail for finding in setup.findings(project)}
    assert "sweep.sh inbox" in found["claude setup"]
    assert found["broad grants"].endswith("sweep.sh:*)")
    assert found["leftover grants"].endswith("sweep.sh old *)")
