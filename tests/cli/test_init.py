import shlex
import tomllib
from argparse import Namespace

import pytest

from paw.agent import helper_files
from paw.cli import choosing, terminal
from paw.errors import PawError
from paw.session import initialise
from paw.state import trust
from tests.world import PAW, wait_for

CONFIG = ".git-paw/config.toml"


def settings(world):
    return tomllib.loads((world.repo / CONFIG).read_text("utf-8-sig"))


def test_reports_only_what_it_changed(world):
    first = world.paw("init").stdout
    for name in (CONFIG, ".git-paw/logs/", ".git-paw/scripts/sweep.sh", "AGENTS.md", ".gitignore"):
        assert f"Created {name}\n" in first
    assert settings(world) == {"supervisor": {"enabled": False}}
    assert world.paw("init").stdout == "Already initialized. Nothing to do.\n"
    (world.repo / ".git-paw/scripts/broker.sh").write_text("old")
    (world.repo / ".git-paw/skills/cli-setup/SKILL.md").unlink()
    report = world.json("init", "--governance", "--agent-surface", "codex")
    assert report["updated"] == [".git-paw/scripts/broker.sh", ".gitignore"]
    assert {".git-paw/skills/cli-setup/SKILL.md", ".codex/hooks.json"} <= set(report["created"])


def test_the_persons_files_keep_their_form(world, project):
    before = {
        CONFIG: b'\xef\xbb\xbf# mine\r\nfuture = 1\r\n\r\n[supervisor]\r\ntest_command = "make t"  # why\r\n',
        ".gitignore": b"# caf\xe9\r\n/.git-paw/logs\r\nbuild",
        "CLAUDE.md": b"\xef\xbb\xbf# Rules\r\nBe kind.\r\n",
    }
    (world.repo / ".git-paw").mkdir()
    for name, content in before.items():
        (world.repo / name).write_bytes(content)
    (world.repo / "AGENTS.md").symlink_to("CLAUDE.md")
    initialise.initialise(project, {"base": "main"})
    after = {name: (world.repo / name).read_bytes() for name in before}
    assert after[CONFIG].replace(b'base = "main"\r\n', b"").split() == before[CONFIG].split()
    assert settings(world)["base"] == "main"
    for name in before:
        assert name == CONFIG or after[name].startswith(before[name])
        assert after[name].count(b"\n") == after[name].count(b"\r\n")
    assert after[".gitignore"].count(b"logs") == 1
    assert world.git("check-ignore", "build", ".git-paw/tmp/x").split() == ["build", ".git-paw/tmp/x"]
    assert b"git-paw-orchestrator:end" in after["CLAUDE.md"]
    assert "`make t`" in (world.repo / ".git-paw/skills/orchestrator/SKILL.md").read_text()
    assert not initialise.initialise(project, {}).changes


@pytest.mark.parametrize(
    ("files", "cause"),
    [({CONFIG: "mouse = ["}, "config.toml"), ({"AGENTS.md": f"{helper_files.POINTER_MARKS[0]}\nmine"}, "partner")],
)
def test_bad_input_changes_nothing(world, project, files, cause):
    world.write(files)
    before = sorted(world.repo.rglob("*"))
    with pytest.raises(PawError, match=cause):
        initialise.initialise(project, {})
    assert sorted(world.repo.rglob("*")) == before


def test_a_cloned_config_still_needs_consent(world, project):
    world.commit({CONFIG: '[supervisor]\ntest_command = "make t"\n'})
    initialise.initialise(project, {})
    assert list(trust.pending(project)) == ["supervisor.test_command"]


def test_global_caution_is_not_loosened(world, project):
    world.configure('[supervisor]\nagent_approval = "manual"\nlint_command = "x"')
    [warning] = initialise.initialise(project, {}).warnings
    assert project.config.supervisor.agent_approval == "manual"
    assert warning.endswith("lint_command")


def test_answers_on_a_terminal_need_no_consent(world, project):
    world.commit({"Makefile": "test:\n\ttrue\n", ".specify/memory/constitution.md": ""})
    world.program("make", "true")
    world.tmux("new-session", "-d", "-x", "100", "-y", "40", f"{shlex.join(PAW)} init; cat")
    steps = [("make test", ["Enter"]), ("background", ["n", "Enter"]), ("speckit", ["Enter"])]
    steps.append(("supervisor mode by", ["y", "Enter"]))
    for shown, keys in [*steps, ("out of git", ["Enter"]), ("test: passed", []), ("Initialized git-paw.", [])]:
        wait_for(lambda shown=shown: shown in world.tmux("capture-pane", "-p"))
        world.tmux("send-keys", *keys)
    assert settings(world)["specs"] == {"type": "speckit"} and "land" not in settings(world)
    assert settings(world)["supervisor"] == {"enabled": True, "test_command": "make test"}
    world.git("add", CONFIG)
    project.reload()
    assert not trust.pending(project)


@pytest.mark.parametrize("committed", [False, True])
def test_worktrees_are_clean_and_purge_leaves_the_set_up(world, committed):
    world.configure("", broker=False)
    world.paw("init")
    if committed:
        world.git("add", "-A")
        world.git("commit", "-qm", "Set up git-paw")
    status = world.git("status", "--porcelain", "-uall")
    [tree] = world.start("feat/a", args=["--supervisor"])
    assert (tree / ".git-paw/scripts/broker.sh").exists()
    assert world.git("status", "--porcelain", cwd=tree) == ""
    assert "main checkout" in world.paw("init", cwd=tree, code=1).stderr
    world.paw("purge", "--force")
    assert world.git("status", "--porcelain", "-uall") == status
    assert world.paw("init").stdout == "Already initialized. Nothing to do.\n"


@pytest.mark.parametrize(
    ("flag", "enabled", "person", "expected"),
    [
        ("no_supervisor", "true", True, False),
        ("supervisor", "false", True, True),
        ("unattended", "false", False, True),
        ("", "true", True, True),
        ("", "false", True, False),
        ("dry_run", None, True, False),
        ("", None, True, False),
        ("", None, False, False),
    ],
)
def test_supervisor_resolution_chain(world, project, monkeypatch, flag, enabled, person, expected):
    world.configure(f"[supervisor]\nenabled = {enabled}" if enabled else "")
    monkeypatch.setattr(terminal, "interactive", lambda: person)
    monkeypatch.setattr(terminal, "confirm", lambda question: question)
    flags = {name: name == flag for name in ("no_supervisor", "supervisor", "unattended", "dry_run", "json")}
    assert choosing.supervised(project, Namespace(**flags)) == expected


def test_yes_takes_what_it_finds_and_runs_the_gates(world, project):
    world.program("pnpm", 'if [ "$1" = install ]; then mkdir node_modules; else ls node_modules app/.env; fi')
    package = '{"scripts": {"test": "x"}}'
    world.commit({"package.json": package, "pnpm-lock.yaml": "", "app/a.js": "", ".gitignore": ".env\n"})
    world.write({"app/.env": "KEY=1\n"})
    world.git("clone", "-q", "--bare", ".", str(world.base / "origin.git"))
    world.git("remote", "add", "origin", str(world.base / "origin.git"))
    world.git("fetch", "-q")
    world.git("branch", "-q", "-u", "origin/main")
    assert "Test branches with `pnpm test`" in world.paw("init").stdout
    assert settings(world) == {"supervisor": {"enabled": False}}

    assert world.json("init", "--yes")["gates"] == "passed"
    assert settings(world) == {
        "base": "origin/main",
        "worktree": {"env": {"copy": ["app/.env"]}, "hooks": {"on_create": "pnpm install --frozen-lockfile"}},
        "supervisor": {"enabled": False, "test_command": "pnpm test"},
        "land": {
            "ahead": True,
            "regenerate": {"pnpm-lock.yaml": "pnpm install --lockfile-only --no-frozen-lockfile --ignore-scripts"},
        },
    }
    world.git("add", CONFIG)
    project.reload()
    assert not trust.pending(project)


def test_yes_gives_no_consent_to_what_a_clone_brought(world):
    world.program("make", "true")
    world.commit({CONFIG: '[supervisor]\nlint_command = "touch ran"\n', "Makefile": "test:\n"})
    assert "config trust" in world.paw("init", "--yes", code=1).stderr
    assert world.git("status", "--porcelain") == ""


def test_local_leaves_git_nothing_to_see_and_a_failing_gate_is_reported(world):
    world.program("make", "echo broken; exit 3")
    world.commit({"Makefile": "test:\n"})
    assert "failed with exit 3:\nbroken" in world.paw("init", "--yes", "--local").stderr
    assert world.paw("init").stdout == "Already initialized. Nothing to do.\n"
    assert world.git("status", "--porcelain") == ""
