"""Real Claude Code on a host and on the hub, with a real sshd between them and 50 ms there and back."""

import json
import shutil
from pathlib import Path

import pytest

from tests.agents.steps import hold, say, shell
from tests.agents.world import installed
from tests.ssh.kit import Client
from tests.world import wait_for

BROKER = ".git-paw/scripts/broker.sh"
FINISH = f"{shell(f'{BROKER} commit Edit')} {shell(f'{BROKER} done')} {say('Finished.')}"


@pytest.fixture
def box(world):
    """A host with Claude Code. It stays in this namespace, whose loopback has the model."""
    ssh = Client(world)
    variables = {name: value for name, value in world.env.items() if name.startswith(("ANTHROPIC", "CLAUDE", "DIS"))}
    server = ssh.server(own_network=False, env=variables)
    for name in ("claude", "node"):
        (server.bin / name).symlink_to(installed(name))
    server.run_checkout()  # with no network, the hub could not download its libraries
    yield server
    print(server.screens())
    ssh.close()


@pytest.mark.timeout(400)
def test_agents_on_two_machines_collide_are_warned_and_land(world, model, box):
    world.configure("[supervisor]\ntest_command = \"! grep -q '<<<' README.md\"")
    world.settings(".claude/settings.json", {"permissions": {"allow": ["Bash"]}})
    assert {"name": "claude", "logged_in": True} in world.json("host", "add", "box")["survey"]["clis"]

    # The person has been through Claude Code's first run on the host, and has trusted the clone.
    [clone] = box.home.glob(".local/share/git-paw-hosted/*/shop")
    shutil.copytree(world.home / ".claude", box.home / ".claude")
    settings = json.loads((world.home / ".claude.json").read_text())
    settings["projects"] = {str(clone): {"hasTrustDialogAccepted": True}}
    box.write({".claude.json": json.dumps(settings)})

    for name, host in (("near", "local"), ("far", "box")):
        task = f"task-{name} {shell(f'echo {name} > README.md')} {hold(name)} {shell('true')} {say('Edited.')}"
        world.paw("add", name, "--host", host, "--cli", "claude", "-p", task)
    for name in ("near", "far"):
        model.wait_held(name)
    wait_for(lambda: world.agents()["far"]["conflicts"] == ["near"])
    for name in ("near", "far"):
        model.release(name)
    for name, other in (("near", "far"), ("far", "near")):
        warned = model.wait(f"task-{name}", "[conflict-detector]")
        warning = warned.text.rpartition("[conflict-detector]")[2]
        assert other in warning and "README.md" in warning

    world.paw("tell", "near", FINISH)
    wait_for(lambda: world.agents()["near"]["done"], 90)
    assert world.json("land")["landed"] == ["near"]
    settling = [shell(f"{BROKER} commit Edit"), shell(f"{BROKER} sync"), shell("echo near and far > README.md")]
    world.paw("tell", "far", " ".join(map(str, [*settling, FINISH])))
    wait_for(lambda: world.agents()["far"]["done"], 90)
    assert world.json("land")["landed"] == ["far"]
    assert (world.repo / "README.md").read_text() == "near and far\n"
    assert Path(world.agents()["far"]["worktree_path"]).is_relative_to(box.home)
    assert box.connections() == 1
