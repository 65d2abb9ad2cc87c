import subprocess

from hypothesis import given, settings
from hypothesis import strategies as st

from paw.errors import PawError
from paw.mail import protocol
from paw.state.model import agent_id
from paw.system import shell
from paw.worktree import naming

PIECES = st.sampled_from([*"ab/.-@{~ *é\\_#", ".lock", "HEAD", "..", "\x01"])


@settings(max_examples=200)
@given(st.lists(PIECES, min_size=1, max_size=5).map("".join))
def test_a_name_that_passes_is_one_that_git_takes(name):
    verdict = subprocess.run(["git", "check-ref-format", f"refs/heads/{name}"])
    try:
        naming.check_branch(name)
    except PawError:
        assert verdict.returncode or name.startswith("-") or name in ("HEAD", "@")
    else:
        assert not verdict.returncode


@given(st.text(max_size=30))
def test_every_branch_gives_an_id_that_the_protocol_accepts(branch):
    assert protocol.identifier("agent_id", agent_id(branch)) == agent_id(branch)


@given(st.text(st.sampled_from("a '\"$`\\;\n*{}"), max_size=8), st.sampled_from(["{v}", "'{v}'", '"{v}"']))
def test_a_value_reaches_a_shell_command_as_data(value, spelled):
    command = shell.expanded(f"printf %s {spelled}", {"v": value})
    assert subprocess.run(["sh", "-c", command], capture_output=True, text=True).stdout == value
