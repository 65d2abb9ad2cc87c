"""The sandbox, under real bubblewrap. Every socket, terminal and secret here is the test's own."""

import os
import pty
import socket
import sys
import tempfile
from pathlib import Path

import pytest

from paw.errors import PawError
from paw.sandbox import backends, confine
from paw.sandbox.backends import Rule
from tests.world import wait_for

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs bubblewrap")
PYTHON = os.path.realpath(sys.executable)


def switch_on(world, toml="", top=""):
    """`claude` is a shell script here, which runs its prompt."""
    world.program("claude", '[ -t 0 ] || sh -c "$(cat)"; printf "> "; exec cat </dev/tty')
    world.configure(f"{top}\n[sandbox]\nenabled = true\n{toml}")


def start(world, prompt="true", *branches):
    return world.start("a", *branches, args=["--cli", "claude", "--prompt", prompt])


def inside(world, project, *argv, **options):
    """Run a program as agent `a` would."""
    agent, env = project.agent("a"), dict(world.env)
    return world.run(*confine.agent(project, agent, list(map(str, argv)), env), cwd=agent.path, env=env, **options)


@linux
@pytest.mark.parametrize("placement", ["sibling", "child"])
def test_why_agrees_with_what_happens(world, project, placement):
    home, extra = world.home, world.base / "extra"
    grants = f'read_dirs = ["{extra}/r*"]\nwrite_dirs = ["{extra}/written", "/no/such"]\nwrite_files = ["~/one"]'
    switch_on(world, grants, f'worktree_placement = "{placement}"')
    world.git("config", "core.hooksPath", "tools/hooks")
    world.commit({"tools/hooks/post-rewrite": "true", ".mcp.json": "{}", ".claude/settings.json": "{}"})
    world.write(dict.fromkeys(["read/f", "written/f", "other/f"], "real"), extra)
    own = [".ssh/key", "one", ".bashrc", ".claude/settings.json"]
    world.write(dict.fromkeys([*own, ".claude/projects/other/x.jsonl"], "real"), home)
    a, b = start(world, "true", "b")
    [talks] = (home / ".claude/projects").glob("*-a")
    world.write({talks / "c.jsonl": "real", a / ".git-paw/spool/x": "real", ".git/git-paw/saved/env": "real"})
    (a / "to-key").symlink_to(home / ".ssh/key")
    (extra / "other/to-work").symlink_to(a / "README.md")
    places = {
        a: {"rw": "README.md .git-paw/spool/x", "": "to-key"}
        | {"r": ".git .git-paw/scripts/broker.sh .mcp.json .claude/settings.json tools/hooks/post-rewrite"},
        b: {"": "README.md"},
        world.repo: {"r": ".git/config .git/refs/heads/a", "": "README.md .git/git-paw/saved/env"},
        home: {"rw": "one", "r": ".claude/settings.json .gitconfig"}
        | {"": ".ssh/key .bashrc .claude/projects/other/x.jsonl .config/git-paw/config.toml"},
        talks: {"rw": "c.jsonl"},
        extra: {"rw": "written/f", "r": "read/f", "": "other/f other/to-work"},
        project.folder: {"r": "scripts/hook.sh agents/agent-a/broker.curl agents/agent-a/settings.json"}
        | {"": "agents/agent-b/broker.curl repository"},
        world.bin: {"r": "claude"},
    }
    rights = {
        place / name: right for place in places for right, names in places[place].items() for name in names.split()
    }
    before = {path: path.read_bytes() for path in rights}
    script = 'for f; do head -c1 "$f" | wc -c; done; for f; do (echo >>"$f"); done; true'
    read = dict(zip(rights, inside(world, project, "sh", "-c", script, "sh", *rights).stdout.split(), strict=True))
    before[extra / "other/to-work"] += b"\n"  # by way of its real name
    assert rights == {path: "r" * int(read[path]) + "w" * (path.read_bytes() != before[path]) for path in rights}
    policy = confine.policy(project, project.agent("a"))
    told = {path: [backends.why(policy, path, write).allowed for write in (False, True)] for path in rights}
    assert rights == {path: "r" * reads + "w" * writes for path, (reads, writes) in told.items()}

    moves = "mv .git x; mv .git-paw y; mv .claude z; mv tools t; rm -f .git .mcp.json; ln -s / .git-paw/messages; true"
    inside(world, project, "sh", "-c", moves)
    assert world.git("status", "--porcelain", cwd=a) == "M README.md\n?? to-key"
    assert not os.path.lexists(a / ".git-paw/messages")
    assert world.json("sandbox", "why", "--path", "README.md", "--op", "write", cwd=a)["allowed"]
    assert "SSH keys" in world.paw("sandbox", "why", "--path", "~/.ssh/key").stdout


@linux
@pytest.mark.parametrize("blocked", [False, True])
@pytest.mark.slow
def test_the_broker_commits_for_it_and_nothing_else_answers(world, project, blocked):
    gate = f"[supervisor]\ntest_command = 'cat new && ! touch {world.bin}/x'"
    switch_on(world, f"[sandbox.network]\nblock = {str(blocked).lower()}\n{gate}")
    helper = ".git-paw/scripts/broker.sh"
    start(world, f"echo x >new; git add new || {helper} commit Mine; {helper} done")
    wait_for(lambda: world.agents()["a"]["done"], explain=lambda: world.describe("a"))
    assert world.git("log", "--format=%s", "main..a") == "Mine"
    world.paw("verify", "a")

    def connects(family, address):
        code = f"import socket; socket.socket({int(family)}).connect({address!r})"
        assert not world.run(PYTHON, "-IS", "-c", code).returncode
        return not inside(world, project, PYTHON, "-IS", "-c", code, code=None).returncode

    with socket.create_server(("127.0.0.1", 0)) as server, socket.socket(socket.AF_UNIX) as pathless:
        pathless.bind(f"\0paw-test-{os.urandom(8).hex()}")
        pathless.listen()
        assert connects(socket.AF_INET, server.getsockname()) != blocked
        assert world.json("sandbox", "why", "--host", "127.0.0.1")["allowed"] != blocked
        assert not connects(socket.AF_UNIX, pathless.getsockname())
    assert not connects(socket.AF_UNIX, project.session.socket)
    assert len(inside(world, project, "sh", "-c", "echo /proc/[0-9]*").stdout.split()) == 2


@linux
def test_a_gate_gets_its_worktree_and_no_keyboard_or_secret(world, project):
    switch_on(world, 'read_dirs = ["~"]')
    world.write({".ssh/key": "secret", "notes": "shared"}, world.home)
    library = world.make_repo("library")
    world.git("-c", "protocol.file.allow=always", "submodule", "add", library, "vendor/library")
    world.git("commit", "-m", "Add a submodule")
    world.git("worktree", "add", "--detach", tree := project.folder / "scratch/one")
    world.write({project.folder / "agents/agent-a/broker.curl": "secret"})

    def gate(*argv):
        env = world.env | {"GIT_PAW_BROKER_URL": "secret"}
        command = confine.gate(project, tree, argv, env)
        assert "secret" not in env.values()
        return command

    script = f"cat ~/notes ~/.ssh/key {project.folder}/agents/*/*; touch built vendor/library/.git; mv vendor v"
    assert world.run(*gate("sh", "-c", script), cwd=tree, code=1).stdout == "shared"
    assert (tree / "built").exists() and not os.listdir(tree / "vendor/library")

    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        assert world.run(*gate("test", "-e", folder), cwd=tree, code=1)
    typing = "import fcntl, termios; fcntl.ioctl(0, termios.TIOCSTI, b'x')"
    command = gate(PYTHON, "-IS", "-c", typing)
    child, terminal = pty.fork()
    if not child:
        os.execv(command[0], command)
    with open(terminal, "rb", 0) as screen:
        assert os.waitpid(child, 0)[1] and b"Operation not permitted" in screen.read(4096)


@linux
def test_the_pane_runs_no_program_from_the_worktree(world, project):
    switch_on(world)
    [a] = start(world)
    env = world.env | {"PATH": f"{a}/.venv/bin:{world.env['PATH']}"}
    command = confine.agent(project, project.agent("a"), ["printenv", "PATH"], env)
    assert env["PATH"] == world.env["PATH"]
    assert world.run(*command, cwd=a, env=env).stdout.startswith(f"{a}/.venv/bin:")


@linux
@pytest.mark.parametrize(
    ("toml", "complaint"),
    [
        ('write_dirs = ["~"]', "overlaps"),
        ('write_dirs = ["{repo}/.git/hooks"]', "overlaps"),
        ('read_dirs = ["~/.local/share/git-paw/*"]', "inside git-paw's state"),
        ('read_dirs = ["docs"]', "must start with / or ~"),
        ('[sandbox.network]\nallow_domains = ["example.invalid"]', "cannot enforce"),
    ],
)
def test_a_policy_that_cannot_hold_is_refused(world, project, toml, complaint):
    switch_on(world, toml.format(repo=world.repo))
    project.folder.mkdir(parents=True)
    with pytest.raises(PawError, match=complaint):
        confine.check(project)


@linux
def test_a_machine_that_cannot_enforce_it_launches_nothing(world, project, monkeypatch):
    switch_on(world, 'trusted_drivers = ["crypt"]')
    world.git("config", "filter.crypt.clean", "git-crypt clean")
    confine.check(project)
    with monkeypatch.context() as patch, pytest.raises(PawError, match="relative entry"):
        patch.setenv("PATH", world.env["PATH"] + ":")
        confine.check(project)
    world.git("config", "merge.mine.driver", "./merge.sh %A")
    with pytest.raises(PawError, match=r"merge\.mine\.driver"):
        confine.check(project)
    world.git("config", "--remove-section", "merge.mine")

    world.commit({"shared/settings.json": "{}"})
    (world.repo / ".claude").symlink_to("shared")
    world.git("add", ".claude")
    world.git("commit", "-m", "Link the settings")
    assert "could redirect" in world.paw("add", "a", "--cli", "claude", code=1).stderr
    world.program("bwrap", "echo bwrap: No permissions to create a namespace >&2; exit 1")
    assert "No permissions" in world.paw("add", "a", "--cli", "claude", code=1).stderr
    assert world.git("branch", "--list", "a") == ""


@linux
def test_without_landlock_no_unix_socket_opens(world):
    code = "import ctypes, socket; from paw.sandbox import seccomp; libc = ctypes.CDLL(None)"
    code += "; libc.prctl(38, 1, 0, 0, 0); seccomp.refuse_calls(libc, False)"  # no new privileges, as in bubblewrap
    code += "; socket.socket(); socket.socketpair(); print('so far'); socket.socket(socket.AF_UNIX)"
    done = world.run(sys.executable, "-c", code, code=1)
    assert done.stdout == "so far\n" and "PermissionError" in done.stderr


def test_the_macos_profile_puts_inner_rules_last_and_quotes_paths(tmp_path):
    tree = tmp_path.resolve() / 'a "b"'
    rules = [Rule(tree / "sub/.git", "read", ""), Rule(tree, "write", ""), Rule(Path(tmp_path), "hidden", "")]
    closed, opened = (backends.profile(backends.policy(rules, network)) for network in (False, True))
    quoted = str(tree).replace('"', '\\"')
    writes = [line for line in closed.split("\n") if "file-link" in line]
    assert [line.split()[0] for line in writes] == ["(deny", "(allow", "(deny"]
    assert writes[2].endswith(f'(subpath "{quoted}/sub/.git"))')
    assert f'(deny file-write-unlink (literal "{quoted}/sub"))' in closed
    assert "(remote ip)" in opened and "(remote ip)" not in closed


@linux
@pytest.mark.slow
def test_hooks_are_confined_once_a_worktree_holds_an_agents_code(world, project):
    hook = "sh hook.sh"
    switch_on(world, f'[sandbox.network]\nblock = true\n[worktree.hooks]\non_create = "{hook}"\non_remove = "{hook}"')
    log = world.base / "outside"
    world.commit({"hook.sh": f"echo ${{PWD##*/}} >>{log}; echo BOXED=$GIT_PAW_SANDBOX"})
    [a] = start(world)
    world.write({"draft": "unsaved"}, a)
    world.paw("fork", "a", "b")
    assert [task.env["BOXED"] for task in project.tasks.all()] == ["", "1"]
    world.paw("remove", "b", "--force")
    assert log.read_text() == "shop-a\n"

    agent = project.agent("a")
    env = {
        "GIT_PAW_LAUNCH": agent.launch.id,
        "GIT_PAW_AGENT_DIR": project.agent_folder(agent.id),
        "GIT_PAW_WORKTREE": a,
    }
    guard = [
        "env",
        *(f"{name}={value}" for name, value in env.items()),
        "sh",
        project.folder / "scripts/hook.sh",
        "guard",
    ]
    assert inside(world, project, *guard, input='{"tool_name": "Read"}').stdout == ""
    assert "deny" in inside(world, project, *guard, input="{}").stdout
    world.paw("pause")
    assert "without its broker" in inside(world, project, *guard, input="{}", code=2).stderr
