import re
from pathlib import Path

import pytest

from paw.cli import crash, dispatch
from paw.errors import PawError
from paw.system import files

TASK = "rotate the " + "hunter2 key"  # in two parts, since a traceback quotes lines of source


@pytest.fixture
def failing(project, fp, monkeypatch, capsys):
    """Runs `note` with its work replaced by `action`, and gives what it said."""
    fp.register(["git", "--version"], stdout="git version 9.8.7\n")
    fp.register(["tmux", "-V"], returncode=1)
    monkeypatch.delenv("GIT_PAW_DEBUG", raising=False)
    monkeypatch.setenv("SOME_TOKEN", TASK)

    def failing(action):
        monkeypatch.setattr(dispatch, "_run", action)
        assert dispatch.dispatch(["note", "a", TASK]) == 1
        return capsys.readouterr().err

    return failing


def look_up(argv):
    try:
        return {}[argv[2]]
    except KeyError as error:
        raise ExceptionGroup(argv[2], [ValueError(argv[2]), NameError("name 'x' is not defined")]) from error


def test_a_crash_writes_a_private_log_without_the_users_text(failing):
    said = failing(look_up)
    path = Path(re.search(r"report it with (.*)", said)[1])
    log = path.read_text()
    assert "Traceback" not in said
    for part in ("command: note", "git version 9.8.7", "tmux could not", "bottle 0.", "in look_up", "KeyError", "'x'"):
        assert part in log
    assert "hunter2" not in log
    assert [one.stat().st_mode & 0o777 for one in (path, path.parent)] == [0o600, 0o700]


def test_only_the_latest_logs_are_kept(world, failing):
    folder = files.data_folder() / "crashes"
    world.write({f"2000{number:02}.log": "" for number in range(30)}, cwd=folder)
    failing(look_up)
    assert sorted(path.name for path in folder.iterdir())[0] == "200011.log"
    assert len(list(folder.iterdir())) == crash.MAX_LOGS


def test_a_log_that_cannot_be_written_does_not_hide_the_error(world, failing):
    world.write({"crashes": ""}, cwd=files.data_folder())
    assert re.search("unexpected ExceptionGroup.*could not be written", failing(look_up))


def test_an_expected_error_writes_no_log(failing):
    def refuse(argv):
        raise PawError("no")

    assert failing(refuse) == "error: no\n"
    assert not (files.data_folder() / "crashes").exists()
