"""Reaching a host by the person's own ssh set-up, and saying why that fails."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.ssh.kit import ONWARD_PORT, make_key
from tests.world import wait_for

pytestmark = pytest.mark.ssh


def test_a_host_is_added_listed_and_removed_without_a_trace(world, ssh):
    box = ssh.server()
    box.program("claude", "true")
    said = world.paw("host", "add", "work", "dev@box")
    assert "claude has no login on work" in said.stdout
    assert "Authorised" not in said.stdout + said.stderr
    assert list(box.home.glob(".cache/git-paw/*/lib/paw/__init__.py"))
    assert "ssh dev@box  ready" in world.paw("host", "list").stdout

    world.paw("host", "remove", "work")
    assert [path for path in box.home.rglob("*") if not path.is_dir()] == []
    assert not (box.home / ".cache").exists()
    wait_for(lambda: not ssh.masters() and not box.processes("__host"))
    assert box.connections() == 1


def test_an_unknown_key_is_asked_about_only_at_a_terminal(world, ssh):
    box = ssh.server()
    ssh.known_hosts.write_text("")
    assert "at a terminal" in world.paw("host", "add", "box", code=1).stderr
    assert not box.connections() and not ssh.known_hosts.read_text()

    screen = world.terminal("sh -c 'git paw host add box; cat'", 120)
    wait_for(lambda: "continue connecting" in screen(), explain=screen)
    world.tmux("-L", "terminal", "send-keys", "yes", "Enter")
    wait_for(lambda: "Put an agent there" in screen(), 60, screen)
    assert box.connections() == 1


def test_a_changed_key_and_a_refused_login_are_explained(world, ssh):
    box = ssh.server()
    ssh.known_hosts.write_text(f"box {make_key(ssh.folder / 'other')}")
    said = world.paw("host", "add", "box", code=1).stderr
    assert "has changed" in said and f"{ssh.known_hosts}:1" in said

    ssh.known_hosts.write_text(f"box {box.public_key}")
    said = world.paw("host", "add", "box", "stranger@box", code=1).stderr
    assert "Permission denied" in said and "ssh-add" in said
    assert not box.connections()
    assert "hosts" not in world.config_file.read_text()


def test_hosts_of_one_name_behind_a_jump_host_are_told_apart(world, ssh):
    inner = ssh.server("inner")
    gate = ssh.server("gate", behind=inner)
    inner.program("claude", "true")
    same_address = ["HostName 127.0.0.1", f"Port {ONWARD_PORT}"]
    ssh.configure("deep", *same_address, "HostKeyAlias inner", "ProxyJump gate")
    ssh.configure("gate", *same_address, "HostKeyAlias gate")
    for name, has_claude in (("gate", False), ("deep", True)):
        clis = world.json("host", "add", name, cwd=world.base)["survey"]["clis"]
        assert any(cli["name"] == "claude" for cli in clis) == has_claude
    assert (inner.connections(), gate.connections()) == (1, 2)

    # After a change to the config, this opens a connection that stays. It must end all the same.
    world.paw("add", "far", "--host", "deep")
    ssh.configure("deep", "Compression yes")
    assert world.paw("exec", "far", "--", "echo", "hello").stdout == "hello\n"


def test_nothing_is_forwarded_and_the_persons_own_logins_stay_as_they_were(world, ssh):
    box = ssh.server()
    world.env["SSH_AUTH_SOCK"] = f"{world.sockets}/agent"
    sharing = ["ControlMaster auto", f"ControlPath {world.sockets}/own", "ControlPersist 60"]
    ssh.configure("box", "ForwardAgent yes", "RemoteForward 2300 127.0.0.1:1", "RequestTTY force", *sharing)
    with subprocess.Popen(["ssh-agent", "-D", "-a", world.env["SSH_AUTH_SOCK"]], env=world.env) as agent:
        try:
            world.paw("host", "add", "box")
            box.add("far")
            look = "echo socket=$SSH_AUTH_SOCK; grep -c :08FC /proc/net/tcp; true"
            assert world.paw("exec", "far", "--", "sh", "-c", look).stdout == "socket=\n0\n"
            own = world.run("ssh", "box", look).stdout.split()
            assert own[0].startswith("socket=/") and own[1] == "1"
            assert world.paw("exec", "far", "--", "printenv", "SSH_AUTH_SOCK", code=1).stdout == ""
            assert box.connections() == 2
        finally:
            agent.terminate()


def test_a_config_for_interactive_logins_does_not_get_in_the_way(world, ssh):
    ssh.server()
    ssh.configure("box", "RemoteCommand tmux new -A", "RequestTTY force", "SessionType none", "StdinNull yes")
    ssh.configure("box", "PermitLocalCommand yes", "LocalCommand echo connected", "LogLevel DEBUG")
    assert world.json("host", "add", "box", cwd=world.base)["state"] == "ready"


NOISE = 'echo "git-paw host: welcome"; printf "no newline"; sh -c "echo warning >&2"\n'
SHELLS = {
    "bash": {".bashrc": NOISE, ".bash_profile": NOISE + 'export PATH="$HOME/tools:$PATH" MARK=login\n'},
    "zsh": {".zshenv": NOISE, ".zshrc": NOISE + 'export PATH="$HOME/tools:$PATH" MARK=login\n'},
    "tcsh": {".tcshrc": NOISE, ".login": NOISE + 'setenv PATH "$HOME/tools:$PATH"\nsetenv MARK login\n'},
    "fish": {
        ".config/fish/config.fish": NOISE
        + 'if status is-login; set -x PATH "$HOME/tools" $PATH; set -x MARK login; end\n',
        ".local/share/fish/generated_completions/none": "",  # or fish would read every manual page
    },
}


@pytest.mark.parametrize("shell", SHELLS)
def test_a_noisy_login_shell_in_a_home_with_a_space(world, ssh, shell):
    box = ssh.server(shell=shell, folder="a box")
    box.write(SHELLS[shell])
    (box.home / "tools").mkdir()
    for program in ("dummy", "python3"):  # these are now only on the PATH of a login
        (box.bin / program).rename(box.home / "tools" / program)
    for name in ("python3", *(f"python3.{minor}" for minor in range(11, 16))):
        box.program(name, "exit 1")
    world.paw("host", "add", "box")
    far = box.add("far", "-p", "it's $HOME!")
    [launch] = box.launches(far)
    assert launch["env"]["MARK"] == "login"
    assert "it's $HOME!" in launch["args"][-1]
    done = world.paw("exec", "far", "--", "sh", "-c", 'cat; echo "$0"; echo oh >&2', "a 'b' !c", input="in\n")
    assert (done.stdout, done.stderr) == ("in\na 'b' !c\n", "oh\n")


def test_what_a_host_lacks_is_named(world, ssh):
    bare = world.base / "bare"
    bare.mkdir()
    (bare / "sh").symlink_to(shutil.which("sh"))
    box = ssh.server(env={"PATH": str(bare)})
    for name in ("python3", *(f"python3.{minor}" for minor in range(11, 16))):
        (bare / name).symlink_to(shutil.which("false"))
    assert "no Python 3.11" in world.paw("host", "add", "box", code=1).stderr

    (bare / "python3").unlink()
    (box.bin / "python3").rename(bare / "python3")
    said = world.paw("host", "add", "box", code=1).stdout
    assert "lacks git 2.39 or later, tmux 3.2 or later, curl" in said
    assert "no AI CLI" in said
    refused = world.paw("add", "far", "--host", "box", code=1).stderr
    assert "box" in refused and "git" in refused.replace("git-paw", "").replace("git paw", "")
    assert not world.agents()


def test_a_host_may_have_another_python(world, ssh):
    box = ssh.server()
    (box.bin / "python3").unlink()
    python = Path(os.environ["GIT_PAW_TEST_OTHER_PYTHON"]).resolve()
    (box.bin / "python3").symlink_to(python)
    world.paw("host", "add", "box")
    far = box.add("far")
    box.write({"new.txt": "new\n"}, far)
    box.helper(far, "commit", "Add a file")
    wait_for(lambda: world.git("show", "far:new.txt", code=None) == "new")
    assert box.processes("__host")[0].exe() == str(python)
    assert world.paw("exec", "far", "--", "sh", "-c", '"$0" mcp </dev/null', next(box.home.rglob("scripts/git-paw")))
