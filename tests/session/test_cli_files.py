"""A sandboxed agent gets its own part of its CLI's files. Every token here is made up."""

import json
import sys
from pathlib import Path

import pytest

from paw.sandbox import backends, confine, mirror
from paw.sandbox.backends import Rule
from tests.ai_clis.test_transcripts import ID, OTHER, append, codex_file, codex_header, codex_says
from tests.session.test_confine import inside, linux
from tests.world import wait_for

EVERYTHING = "cd; find .claude* .codex .copilot .gemini .pi .qwen .local/share/opencode -type f -exec cat {} +; true"


def token(name, secret):
    return {"serverName": name, "serverUrl": f"https://{name}.invalid", "accessToken": secret}


def fill_home(world):
    """Write what each CLI keeps after work in this project and in another."""
    own = {"mcpServers": {"ours": {"url": "https://ours.invalid"}}, "hasTrustDialogAccepted": True}
    state = {
        "oauthAccount": "OURS-account",
        "projects": {
            str(world.repo): own | {"lastSessionFirstPrompt": "THEIRS"},
            "/other": {"mcpServers": {"db": {"env": {"TOKEN": "THEIRS"}}}},
        },
    }
    tokens = [token("ours", "OURS-mcp"), token("db", "THEIRS")]
    logins = {"claudeAiOauth": {"accessToken": "OURS-login"}, "mcpOAuth": {"ours|1": tokens[0], "db|2": tokens[1]}}
    contents = {
        ".claude.json": state,
        ".claude/.credentials.json": logins,
        ".claude/history.jsonl": "THEIRS",
        ".claude/projects/-other/c.jsonl": "THEIRS",
        ".codex/auth.json": "OURS-login",
        ".codex/history.jsonl": "THEIRS",
        ".codex/sessions/2027/01/01/rollout-c.jsonl": "THEIRS",
        ".codex/sessions/git-paw/0123/2027/01/01/rollout-d.jsonl": "THEIRS",
        ".copilot/config.json": "OURS-login",
        ".copilot/session-state/c/events.jsonl": "THEIRS",
        ".copilot/session-store.db": "THEIRS",
        ".pi/agent/auth.json": "OURS-login",
        ".pi/agent/mcp-auth.json": "THEIRS",
        ".pi/agent/sessions/--other--/c.jsonl": "THEIRS",
        ".qwen/oauth_creds.json": "OURS-login",
        ".qwen/projects/-other/chats/c.jsonl": "THEIRS",
        ".gemini/oauth_creds.json": "OURS-login",
        ".gemini/settings.json": {"mcpServers": {"ours": {}}},
        ".gemini/mcp-oauth-tokens.json": tokens,
        ".gemini/a2a-oauth-tokens.json": "THEIRS",
        ".gemini/projects.json": {"projects": {"/THEIRS": "other"}},
        ".gemini/tmp/other/chats/session-c.jsonl": "THEIRS",
        ".config/opencode/opencode.json": {"mcp": {"ours": {}}},
        ".local/share/opencode/auth.json": "OURS-login",
        ".local/share/opencode/mcp-auth.json": {"ours": tokens[0], "db": tokens[1]},
        ".local/share/opencode/tool-output/one": "THEIRS",
        ".local/share/opencode/git-paw/0123/opencode.db": "THEIRS",
    }
    world.write({name: json.dumps(content) for name, content in contents.items()}, world.home)


def start(world, cli, script="true"):
    world.configure("[sandbox]\nenabled = true")
    world.program(cli, f"{script}; exec cat")
    fill_home(world)
    [tree] = world.start("a", args=["--cli", cli])
    return tree


@pytest.mark.slow
@linux
@pytest.mark.parametrize("cli", ["claude", "codex", "copilot", "gemini", "opencode", "pi", "qwen"])
def test_it_sees_its_login_and_nothing_of_another_project(world, project, cli):
    start(world, cli)
    seen = inside(world, project, "sh", "-c", EVERYTHING).stdout
    assert "OURS-login" in seen and "THEIRS" not in seen
    assert ("OURS-mcp" in seen) == (cli in ("claude", "gemini", "opencode"))

    theirs = [path for path in world.home.rglob("*") if path.is_file() and b"THEIRS" in path.read_bytes()]
    inside(
        world, project, "sh", "-c", "cd; rm -rf .claude* .codex .copilot .gemini .pi .qwen .local/share/opencode; true"
    )
    assert all(b"THEIRS" in path.read_bytes() for path in theirs)
    policy = confine.policy(project, project.agent("a"))
    assert not [path for path in theirs if backends.why(policy, path, write=False).allowed]


@linux
def test_a_refreshed_login_reaches_the_other_side_and_other_tokens_stay(world):
    own = "~/.claude/.credentials.json"
    forged = json.dumps({"claudeAiOauth": {"accessToken": "from-inside"}, "mcpOAuth": {"db|2": "forged"}})
    tree = start(world, "claude", f"echo '{forged}' >{own}; until grep from-outside {own} >seen; do sleep 0.05; done")
    path = world.home / ".claude/.credentials.json"
    wait_for(lambda: "from-inside" in path.read_text())
    assert "THEIRS" in path.read_text() and "OURS-mcp" in path.read_text() and "forged" not in path.read_text()

    world.write({"new": path.read_text().replace("from-inside", "from-outside")}, world.home)
    (world.home / "new").replace(path)
    seen = wait_for(lambda: (tree / "seen").exists() and (tree / "seen").read_text())
    assert "THEIRS" not in seen


@linux
def test_a_codex_agent_cannot_claim_the_conversation_of_another(world, project):
    start(world, "codex")
    [own] = [store for store in (world.home / ".codex/sessions/git-paw").iterdir() if store.name != "0123"]
    append(codex_file(world.home, OTHER), codex_header(OTHER), codex_says("user", "THEIRS"))
    append(own / f"rollout-x-{ID}.jsonl", codex_header(history_base={"thread_id": OTHER}))
    project.agents.update_launch("agent-a", conversation=ID)
    project.agents.update_activity("agent-a", hooked=True)
    assert "THEIRS" not in inside(world, project, "sh", "-c", EVERYTHING).stdout


@linux
def test_a_codex_fork_sees_no_later_turn_of_its_source(world, project):
    start(world, "codex")
    world.paw("add", "source", "--cli", "codex")
    source = append(codex_file(world.home, OTHER), codex_header(OTHER), codex_says("user", "EARLIER"))
    source_id = project.agent("source").id
    project.agents.update_launch(source_id, conversation=OTHER)
    project.agents.update_activity(source_id, hooked=True)
    project.tasks.update("agent-a", fork_of=source_id)
    env = dict(world.env)
    command = confine.agent(project, project.agent("a"), ["sh", "-c", EVERYTHING], env)
    append(source, codex_says("user", "LATER"))
    seen = world.run(*command, cwd=project.agent("a").path, env=env).stdout
    assert "EARLIER" in seen
    assert "LATER" not in seen
    assert list((world.home / ".codex/sessions").rglob(f"*{OTHER}*")) == [source]


def test_the_macos_profile_leaves_terminals_open_and_grants_only_the_agents_part(tmp_path):
    sessions = tmp_path.resolve() / "sessions"
    rules = [Rule(Path("/dev"), "private", ""), Rule(sessions, "write", "", sessions / "own")]
    lines = backends.profile(backends.policy(rules, network=True)).split("\n")
    assert not [line for line in lines if line.startswith("(deny") and '"/dev' in line]
    reads = [(line.split()[0], line.split('"')[1]) for line in lines if "file-read-data" in line]
    assert reads == [("(deny", str(sessions)), ("(allow", str(sessions / "own"))]


@pytest.mark.slow
@linux
@pytest.mark.parametrize("cli", ["claude", "codex", "gemini", "opencode"])
def test_the_home_folder_for_macos_shows_what_bubblewrap_does(world, project, cli):
    start(world, cli)
    mounted = inside(world, project, "sh", "-c", EVERYTHING).stdout
    grants = confine._grants(project, project.agent("a"), dict(world.env))
    env = mirror.build(grants.prepare(), world.base / "mirror", world.env, ["HOME", "XDG_DATA_HOME"])
    linked = world.run("sh", "-c", EVERYTHING.replace("find", "find -L"), env=env).stdout
    assert sorted(linked) == sorted(mounted)


def test_claude_gets_the_keychain_on_macos(world, monkeypatch):
    from paw.ai_clis.home import Tenant
    from paw.ai_clis.profiles import claude

    monkeypatch.setattr(sys, "platform", "darwin")
    assert world.home / "Library/Keychains" in claude.home(Tenant(world.base, world.repo, world.repo, world.env)).logins
