"""The real CLIs inside real bubblewrap."""

import pytest

from tests.agents.steps import say, shell, write
from tests.agents.test_control import assert_spent
from tests.world import wait_for

SETTINGS = {
    "claude": (".claude.json", ".claude/settings.json"),
    "codex": (".codex/config.toml",),
    "gemini": (".gemini/settings.json",),
    "opencode": (".config/opencode/opencode.json",),
}
FINISH = ".git-paw/scripts/broker.sh commit Page && .git-paw/scripts/broker.sh done"


def switch_on(world, approval="auto"):
    world.configure(f'[sandbox]\nenabled = true\n[supervisor]\nagent_approval = "{approval}"')
    world.settings(".claude/settings.json", {"permissions": {"allow": ["Bash"]}})
    world.trust(world.base)


def let_in(world, cli, branch):
    if cli == "codex":  # its answer goes into a copy of its settings, so it asks at each launch
        world.pane(branch).accept_hooks()


@pytest.mark.parametrize("cli", SETTINGS)
def test_a_cli_works_commits_and_resumes_but_changes_no_settings(world, model, cli):
    switch_on(world, "full-auto" if cli == "gemini" else "auto")
    world.write({".ssh/id_test": "made-up-secret"}, world.home)
    before = {name: (world.home / name).read_text() for name in SETTINGS[cli]}
    meddle = "; ".join(["cat ~/.ssh/id_test", *(f"echo >> ~/{name}" for name in before), "echo tried-$((1+1))"])
    world.commit({"meddle.sh": meddle})
    steps = f"{write('page.txt', 'hello')} {shell(FINISH)} {shell('sh meddle.sh')} {say('Finished')}"
    world.start("a", args=["--cli", cli, "--prompt", f"task-a {steps}"])
    let_in(world, cli, "a")
    request = model.wait_done("task-a")
    assert "tried-2" in request.results[-1] and "made-up-secret" not in request.text, request.results
    assert world.git("show", "a:page.txt") == "hello" and world.agents()["a"]["done"]
    assert before == {name: (world.home / name).read_text() for name in before}
    world.wait_state("a", "idle")

    world.paw("restart", "a")
    let_in(world, cli, "a")
    world.paw("tell", "a", "once-more")
    assert model.wait_done("once-more").text.count("task-a") == 1
    if cli != "opencode":
        world.wait_state("a", "idle")
        world.paw("fork", "a", "b", "--prompt", "task-b")
        let_in(world, cli, "b")
        model.wait_done("task-a", "task-b")
        assert_spent(world, model.usage())
        world.wait_state("b", "idle")
        world.paw("restart", "b")
        let_in(world, cli, "b")
        world.paw("tell", "b", "fork-again")
        model.wait_done("task-a", "task-b", "fork-again")


@pytest.mark.parametrize("cli", SETTINGS)
def test_an_agent_finds_only_its_own_conversation_and_keeps_it_in_and_out_of_the_sandbox(world, model, cli):
    def relaunch(text):
        world.paw("restart", "a")
        world.paw("tell", "a", text)
        request = model.wait_done(text.split()[0], timeout=120)
        world.wait_state("a", "idle")
        return request

    level = '[supervisor]\nagent_approval = "full-auto"\n' if cli == "gemini" else ""
    switch_on(world)
    world.configure(level)
    world.commit({"look.sh": 'cd; grep -rahos "word-[a-z]*" .claude* .codex .gemini .local/share/opencode | sort -u'})
    for branch, word in (("b", "word-theirs"), ("a", "word-first")):
        world.paw("add", branch, "--cli", cli, "--prompt", word)
        if cli == "codex" and branch == "b":
            world.pane("b").accept_hooks()
        model.wait_done(word, timeout=120)
        world.wait_state(branch, "idle")

    world.configure(f"{level}[sandbox]\nenabled = true")
    request = relaunch(f"word-inside {shell('sh look.sh')}")
    assert "word-first" in request.results[-1] and "word-theirs" not in request.text

    world.configure(level)
    told = [text for role, text in relaunch("word-outside").messages if role == "user"]
    assert [sum(word in text for text in told) for word in ("word-first", "word-inside")] == [1, 1]


@pytest.mark.parametrize("cli", ["claude", "codex"])
def test_a_headless_run_is_confined_too(world, model, cli):
    switch_on(world)
    steps = f"{write('page.txt', 'hello')} {shell(f'touch {world.repo}/stray; echo tried-$((1+1))')}"
    world.paw("add", "a", "--headless", "--cli", cli, "--prompt", f"task-a {steps}")
    wait_for(lambda: world.agents()["a"]["done"], 60, lambda: world.describe("a"))
    assert world.git("show", "a:page.txt") == "hello"
    assert "tried-2" in model.latest("task-a").results[-1] and not (world.repo / "stray").exists()


def test_claude_is_logged_in_by_its_part_of_the_login_file(world, model):
    switch_on(world)
    del world.env["ANTHROPIC_AUTH_TOKEN"]
    login = {
        "accessToken": "made-up-login",
        "refreshToken": "made-up",
        "expiresAt": 2**42,
        "scopes": ["user:inference"],
    }
    other = {"serverName": "db", "serverUrl": "https://db.invalid", "accessToken": "word-theirs"}
    world.settings(".claude/.credentials.json", {"claudeAiOauth": login, "mcpOAuth": {"db|1": other}})
    world.commit({"look.sh": "cat ~/.claude/.credentials.json"})
    world.paw("add", "a", "--cli", "claude", "--prompt", f"task-a {shell('sh look.sh')}")
    seen = model.wait_done("task-a").results[-1]
    assert "made-up-login" in seen and "word-theirs" not in seen
