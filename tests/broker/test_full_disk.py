"""A helper never says that a call is queued unless all of it has been written."""

from tests.world import ROOT


def test_a_call_that_cannot_be_written_is_not_left_in_the_spool(world):
    no_room = "trap '' XFSZ; ulimit -f 0"
    script = f'{no_room}; paw_scripts=.git-paw/scripts; . "$1"; paw_leave one.call status hello'
    done = world.run(
        "sh", "-c", script, "broker.sh", ROOT / "helpers/_paw_common.sh", env={"GIT_PAW_WORKTREE": "."}, code=None
    )
    assert done.returncode
    assert [path.suffix for path in (world.repo / ".git-paw/spool").iterdir()] == [".part"]
