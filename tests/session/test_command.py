"""What a launch puts on a command line, on a pipe and in tmux."""

import json

import psutil
import pytest

from paw.agent import approval
from paw.ai_clis import registry
from paw.errors import PawError
from tests.world import wait_for

PLAN_MODE = '\ufeff{"permissions": {"defaultMode": "plan"}} // a "comment"'
AUTO = '[supervisor]\nagent_approval = "auto"\n'


def test_claude_reads_its_task_from_a_pipe(world):
    heard = world.base / "heard"
    world.program("claude", f'cat >{heard}.new; echo "$@" >{heard}.args; mv {heard}.new {heard}; cat </dev/tty')
    task = "-private 100%s \\n '$(true)' ü\n" * 6000  # more than a pipe, or an argument, holds
    world.write({"task.md": task}, world.base)
    world.paw("add", "a", "--cli", "claude", "--prompt-file", world.base / "task.md")
    wait_for(heard.exists)
    assert heard.read_text().strip() == task.strip()
    assert "private" not in (world.base / "heard.args").read_text()


def test_a_tmux_server_keeps_no_secret_of_the_shell_that_started_it(world):
    [tree] = world.start("a", env={"SHOP_API_KEY": "made-up-secret"})
    assert world.launches(tree)[0]["env"]["SHOP_API_KEY"] == "made-up-secret"
    server = psutil.Process(int(world.tmux("display-message", "-p", "#{pid}")))
    kept = world.tmux("show-environment", "-g") + world.tmux("show-environment") + str(server.environ())
    assert str(world.home) in kept and "made-up-secret" not in kept


def test_the_brokers_log_holds_nothing_that_the_person_said(world):
    world.start("a", args=["--prompt", "private task"])
    [log] = wait_for(lambda: list(world.home.glob(".local/share/git-paw/repos/*/logs/*.broker.log")))
    wait_for(lambda: world.paw("tell", "a", "private words") and "paw.tell" in log.read_text())
    assert "private" not in log.read_text()


def flags(world, project, cli="claude"):
    return list(approval.arguments(project, registry.profile(project.config, cli), world.base / "tree", world.env))


@pytest.mark.parametrize(
    ("cli", "name", "text", "defers"),
    [
        ("claude", "home/.claude/settings.json", PLAN_MODE, True),
        ("claude", "shop/.claude/settings.local.json", PLAN_MODE, True),
        ("claude", "tree/.claude/settings.json", PLAN_MODE, True),
        ("claude", "home/.claude/settings.json", '{"permissions": {"allow": []}}', False),
        ("claude", "home/.claude/settings.json", '{"permissions": ', False),
        ("codex", "home/.codex/config.toml", 'sandbox_mode = "read-only"', True),
        ("codex", "tree/.codex/config.toml", 'default_permissions = ":read-only"', True),
        ("codex", "home/.codex/config.toml", 'approval_policy = "never"', False),
        ("gemini", "home/.gemini/settings.json", '{/* mine */ "general": {"defaultApprovalMode": "plan"}}', True),
        ("gemini", "home/.gemini/settings.json", '{"general": []}', False),
    ],
)
def test_the_default_level_yields_to_a_mode_set_in_the_cli(world, project, cli, name, text, defers):
    world.write({name: text}, world.base)
    assert (flags(world, project, cli) == []) == defers


@pytest.mark.parametrize(
    ("cli", "name", "text"),
    [
        ("claude", ".claude/settings.json", '{"permissions": {"defaultMode": "bypassPermissions"}}'),
        ("claude", ".claude/settings.local.json", '{"permissions": {"defaultMode": "bypassPermissions"}}'),
        ("codex", ".codex/config.toml", 'sandbox_mode = "danger-full-access"'),
        ("qwen", ".qwen/settings.json", '{"tools": {"approvalMode": "yolo"}}'),
    ],
)
def test_only_the_person_can_choose_a_wider_mode(world, project, cli, name, text):
    default = flags(world, project, cli)
    world.write({name: text}, world.base / "tree")
    assert flags(world, project, cli) == default != []
    world.write({name: text})
    assert flags(world, project, cli) == []
    world.commit({name: text})
    assert flags(world, project, cli) == default


def test_the_persons_mode_outranks_a_wider_one_in_a_clone(world, project):
    world.write({".claude/settings.json": PLAN_MODE}, world.home)
    world.commit({".claude/settings.json": PLAN_MODE.replace("plan", "bypassPermissions")})
    assert flags(world, project) == ["--permission-mode", "plan"]


@pytest.mark.parametrize(("place", "wins"), [("global", True), ("untracked", True), ("tracked", False)])
def test_agent_approval_wins_where_the_person_set_it(world, project, place, wins):
    world.write({".claude/settings.json": PLAN_MODE}, world.home)
    if place == "global":
        world.configure(AUTO)
    elif place == "untracked":
        world.write({".git-paw/config.toml": AUTO})
    else:
        world.commit({".git-paw/config.toml": AUTO})
    assert ("acceptEdits" in flags(world, project)) == wins


def install(world, name, path, version):
    program = world.base / path
    world.write({program: f"#!/bin/sh\necho {version}\n"})
    program.chmod(0o755)
    (world.bin / name).symlink_to(program)


def test_a_cli_that_is_too_old_is_refused_before_anything_is_made(world):
    package = "lib/node_modules/@google/gemini-cli"
    install(world, "gemini", f"{package}/bundle/gemini.js", "not asked")
    world.write({f"{package}/package.json": json.dumps({"version": "0.35.3"})}, world.base)
    install(world, "claude", "share/claude/versions/2.0.77", "not asked")
    assert "is version 0.35.3, and git-paw needs" in world.paw("add", "a", "--cli", "gemini", code=1).stderr
    assert "is version 2.0.77, and git-paw needs" in world.paw("add", "a", "--cli", "claude", code=1).stderr
    assert world.git("branch", "--list", "a") == ""


@pytest.mark.parametrize("shim", ['exec ~/real/codex "$@"', "exec ~/real/codex $1 # node_modules/@openai/codex"])
def test_a_cli_behind_a_shim_is_asked_until_it_is_new_enough(world, project, shim):
    world.program("codex", shim)
    world.write({"real/codex": "#!/bin/sh\necho >>~/asked; cat ~/version", "version": "codex-cli 0.120.0"}, world.home)
    (world.home / "real/codex").chmod(0o755)
    with pytest.raises(PawError, match=r"is version 0\.120\.0"):
        registry.require(project.config, "codex")
    world.write({"version": "codex-cli 9.0.0"}, world.home)
    for _ in range(3):
        registry.require(project.config, "codex")
    assert (world.home / "asked").read_text() == "\n\n"


def test_doctor_asks_a_cli_whose_place_shows_no_version(world):
    install(world, "codex", "shims/codex", "codex-cli 0.120.0")
    assert "OpenAI Codex is version 0.120.0" in world.paw("doctor", code=1).stdout


def test_the_cursor_editor_is_no_ai_cli(world):
    for name in ("cursor", "kiro", "cursor-agent", "kiro-cli"):
        world.program(name, "true")
    listed = {line.split()[0] for line in world.paw("list-clis").stdout.splitlines() if line.strip()}
    assert {"cursor-agent", "kiro-cli"} <= listed and not {"cursor", "kiro"} & listed
