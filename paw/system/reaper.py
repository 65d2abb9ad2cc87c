"""Runs a command as the ancestor of all that it starts, so that none of that can get out of sight.

On Linux a process whose parent has ended becomes this program's child, even one that has left its session and
cleared its environment. This runs as a script, and ends when its last descendant has. The command's output goes
to standard error, and its exit status is printed as soon as it is known. If nobody is left to read that, as when
git-paw was killed, all that the command started is ended.
"""

import os
import select
import signal
import sys
import threading
import time
from contextlib import suppress

_PR_SET_CHILD_SUBREAPER = 36
GRACE_SECONDS = 3
TICK_SECONDS = 0.1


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
    threading.Thread(target=_end_all_when_unread, args=(command,), daemon=True).start()
    with suppress(ChildProcessError):
        while True:
            child, status = os.wait()
            if child == command:
                with suppress(BrokenPipeError):
                    os.write(1, b"%d" % os.waitstatus_to_exitcode(status))


def _end_all_when_unread(command: int) -> None:
    poll = select.poll()
    poll.register(1, select.POLLHUP)
    poll.poll()
    _signal_all(command, signal.SIGTERM)
    time.sleep(GRACE_SECONDS)
    while True:  # each that ends leaves its children to this program, which ends with the last of them
        _signal_all(command, signal.SIGKILL)
        time.sleep(TICK_SECONDS)


def _signal_all(command: int, number: int) -> None:
    """Signal the command's process group, and each child of this program."""
    for target in (-command, *_children()):
        with suppress(ProcessLookupError, PermissionError):
            os.kill(target, number)


def _children() -> list[int]:
    """List this program's children on Linux. Elsewhere it has none but the command."""
    found = []
    names = os.listdir("/proc") if sys.platform == "linux" else []
    for name in filter(str.isdecimal, names):
        with suppress(OSError), open(f"/proc/{name}/status", "rb") as status:
            if b"\nPPid:\t%d\n" % os.getpid() in status.read():
                found.append(int(name))
    return found


if __name__ == "__main__":
    main(sys.argv[1:])
