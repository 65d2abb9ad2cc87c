import shutil
from pathlib import Path

import pytest

from paw.cli import catalogue, live_names
from paw.cli.commands import _complete
from paw.state.model import Agent
from tests.world import wait_for

GIT_BASH = Path("/usr/share/bash-completion/completions/git")
ODD = "odd$(touch${IFS}ran);x"


@pytest.fixture
def offers(project, capsys):
    def offers(line):
        _complete.run(type("Args", (), {"line": line}))
        kind, *lines = capsys.readouterr().out.splitlines()
        return [line.split("\t")[0] for line in lines] if kind != "files" else kind

    return offers


def test_commands_verbs_and_options(offers):
    assert offers("git paw rep") == offers("git -C x paw help rep") == ["replay"]
    assert not offers("git-paw __") + offers("git-paw nonsense ")
    assert offers("git-paw config ") == ["show", "diff", "reset", "trust"]
    assert offers("git-paw config reset --f") == ["--force"]
    assert offers("git-paw completions f") == ["fish"]
    assert offers("git-paw add-cli --display-name 'My CLI' mine ") == "files"
    assert offers("git-paw replay --session 'not clo") == []


def test_live_names(world, project, offers):
    world.configure('[presets.web]\nbranches = ["a"]\ncli = "dummy"')
    world.git("branch", "feat/auth")
    world.git("update-ref", "refs/remotes/origin/feat/far", "HEAD")
    project.agents.put("a", Agent("a", "feat/auth", "/x", "dummy", "main", "0", "ready", name="ada"))
    assert offers("git paw replay --color fe") == ["feat/auth", "feat/far"]
    assert offers("git paw setup-cli ty") == offers("git paw remove-cli ty") == ["typed"]
    assert live_names.of("AGENT") == ["feat/auth", "ada"]
    world.write({".git-paw/config.toml": '[specs]\ntype = "openspec"', "specs/cart/tasks.md": "- [ ] a"})
    assert live_names.of("SPEC") == ["cart"]
    assert "origin/feat/far" in live_names.of("REF")
    assert offers("git paw start --preset=") == ["--preset=web"]
    assert offers("git paw --branches feat/auth,fe") == ["feat/auth,feat/far"]


def test_only_the_next_argument_is_offered(project, offers):
    project.agents.put("a", Agent("a", "feat/auth", "/x", "dummy", "main", "0", "ready"))
    assert offers("git paw msg send ") == offers("git paw logs 'fe") == offers("git paw land x ") == ["feat/auth"]
    assert offers("git paw msg jail re") == ["release"]
    assert offers("git paw msg send a --file ") == "files"
    assert offers("git paw add b --prompt ") == []
    assert "--follow" in offers("git paw logs feat/auth ")
    assert "--json" in offers("git paw status ")


def test_every_command_offers_its_options(offers):
    for command in catalogue.COMMANDS:
        assert "--help" in offers(f"git paw {command} --")


def test_nothing_is_offered_outside_a_repository(world):
    assert world.paw("__complete", "--", "git-paw replay ", cwd=world.home).stdout == "words\n"


def test_an_unknown_shell(world):
    assert "elvish" in world.paw("completions", "csh", code=2).stderr


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_tab_in_a_real_shell(world, shell):
    if not shutil.which(shell) or (shell == "bash" and not GIT_BASH.exists()):
        pytest.skip(f"needs {shell} with its completion for git")
    script = world.paw("completions", shell).stdout
    files, start = {
        "bash": ({".bashrc": f"PS1='ready> '\n. {GIT_BASH}\n{script}"}, "bash"),
        "zsh": (
            {"f/_git-paw": script, ".zshrc": "PS1='ready> '; fpath+=(~/f); autoload compinit; compinit -uD"},
            "zsh -d",
        ),
        "fish": (
            {
                ".config/fish/conf.d/git-paw.fish": script,
                ".config/fish/config.fish": "function fish_prompt; echo 'ready> '; end\n"
                "set fish_autosuggestion_enabled 0",
                ".local/share/fish/generated_completions/.keep": "",  # or fish parses every man page
            },
            "fish",
        ),
    }[shell]
    world.write(files, cwd=world.home)
    for branch in ("feat/auth", ODD):
        world.git("branch", branch)
    world.tmux("new-session", "-d", "-x", "120", "-y", "24", f"PATH={world.env['PATH']} exec {start}")

    def shows(text):
        return wait_for(
            lambda: text in world.tmux("capture-pane", "-p"), explain=lambda: world.tmux("capture-pane", "-p")
        )

    shows("ready>")
    for typed, completed in [
        ("git paw repl", "git paw replay !"),
        ("git-paw replay fe", "git-paw replay feat/auth !"),
        ("git paw add-cli x READ", "git paw add-cli x README.md"),
        ("git paw start --cli=du", "git paw start --cli=dummy !"),
        ("git paw start --branches main,fe", "git paw start --branches main,feat/auth"),
    ]:
        world.tmux("send-keys", "C-u", typed, "Tab", "!")
        shows(completed)
    world.tmux("send-keys", "C-u", "git paw replay od", "Tab", "C-a", "printf '<%s>' ", "Enter")
    shows(f"<{ODD}>")
    assert not (world.repo / "ran").exists()
