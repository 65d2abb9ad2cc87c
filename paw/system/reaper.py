"""Runs a command as the ancestor of all that it starts, so that none of that can get out of sight.

On Linux a process whose parent has ended becomes this program's child, even one that has left its session and
cleared its environment. This runs as a script, and ends when its last descendant has. The command's output goes
to standard error, and its exit status is printed as soon as it is known.
"""

import os
import signal
import sys
from contextlib import suppress

_PR_SET_CHILD_SUBREAPER = 36


def main(argv: list[str]) -> None:
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    command = os.posix_spawn(
        argv[0],
        argv,
        os.environ,
        file_actions=[(os.POSIX_SPAWN_DUP2, 2, 1)],
        setpgroup=0,  # or a script's `kill 0` would end this program too
        setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),  # Python ignores these
    )
    with suppress(ChildProcessError):
        while True:
            child, status = os.wait()
            if child == command:
                with suppress(BrokenPipeError):
                    os.write(1, b"%d" % os.waitstatus_to_exitcode(status))


if __name__ == "__main__":
    main(sys.argv[1:])
