import pytest

from paw.config import load
from paw.errors import PawError


def test_the_repository_is_laid_over_the_user(world, project):
    world.configure(
        'mouse = false\n[supervisor]\ntest_command = "x"\n[worktree.ports]\nbase = 1\n[governance]\nadr = "a"'
    )
    text = '\ufeffMouse=true\r\nnovel=1\r\nworktree_placement="Child"\r\n[Supervisor]\r\n[governance]\r\ndod = "d"\r\n'
    (world.repo / ".git-paw").mkdir()
    (world.repo / load.REPO_CONFIG).write_bytes(text.encode())
    config = project.config
    assert (config.mouse, config.worktree_placement, config.worktree.ports.base) == (True, "child", 1)
    assert (config.governance.adr, config.governance.dod, project.layers.repo.unknown) == ("a", "d", ["novel"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mouse =", "not valid TOML"),
        ("```toml\nmouse = true\n```", "```toml"),
        ("mouse\xa0= true", r"\\xa0"),
        ("[broker]\nport = 70000", "broker.port"),
        ('[clis.x]\nresume_args = "--resume"', "SESSION_ID"),
        ('[clis.x]\nprompt_args = "\'{{PROMPT}}"', "clis.x"),
        ('[clis.x.approval_args]\nyolo = "-y"', "not one of"),
        ("[presets.p]\nbranches = []", "presets.p.cli: is required"),
        ("[supervisor.correction]\nmax_cycles = 0", "max_cycles"),
    ],
)
def test_a_fault_names_the_file_and_the_cause(world, project, text, message):
    world.write({load.REPO_CONFIG: text})
    with pytest.raises(PawError, match=f"config.toml.*{message}"):
        project.reload()
