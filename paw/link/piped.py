"""The two ends of a command that runs on a host without a terminal, such as `exec` in a pipeline.

By itself ssh would add whatever the login shell prints to the command's output, and would leave the command running
when its caller has gone.
"""

import os
import select
import signal
import subprocess
import threading
from collections.abc import Iterator, Sequence
from typing import IO

from paw.link.channel import write_all
from paw.system.run import kill_group, started, unwind_on_signals

_MARK = b"\0git-paw: the output begins\0"
_CHECK_SECONDS = 0.5
_STDOUT = 1
_STDERR = 2


def on_host(argv: Sequence[str]) -> int:
    """Mark where the output begins, and run the command for as long as somebody reads that."""
    write_all(_STDOUT, _MARK)
    write_all(_STDERR, _MARK)
    unwind_on_signals()
    with started(argv, stdin=None, stdout=None, stderr=None, group=True) as process:
        threading.Thread(target=_hang_up_when_unread, args=(process.pid,), daemon=True).start()
        return _status(process.wait())


def on_hub(argv: Sequence[str]) -> int:
    """Run ssh or another prefix, and pass on what follows the marks."""
    unwind_on_signals()
    with started(argv, stdin=None) as process:
        errors = threading.Thread(target=_pass_on, args=(process, process.stderr, _STDERR), daemon=True)
        errors.start()
        _pass_on(process, process.stdout, _STDOUT)
        errors.join()
        return _status(process.wait())


def _hang_up_when_unread(leader: int) -> None:
    poll = select.poll()
    poll.register(_STDOUT, select.POLLHUP)
    poll.poll()
    kill_group(leader, signal.SIGHUP)


def _pass_on(process: "subprocess.Popen[bytes]", source: IO[bytes] | None, sink: int) -> None:
    """Copy what follows the mark. If none comes, copy all of it, since it says why the command did not start."""
    assert source
    chunks = _chunks(process, source.fileno())
    start = b""
    for data in chunks:
        start += data
        if _MARK in start:
            break
    try:
        write_all(sink, start.split(_MARK, 1)[-1])
        for data in chunks:
            write_all(sink, data)
    except BrokenPipeError:
        process.terminate()


def _chunks(process: "subprocess.Popen[bytes]", descriptor: int) -> Iterator[bytes]:
    """Read all that a process writes. The ProxyCommand of a shared connection may keep the pipe open after that."""
    while True:
        has_ended = process.poll() is not None
        readable, _, _ = select.select([descriptor], [], [], 0 if has_ended else _CHECK_SECONDS)
        if readable:
            data = os.read(descriptor, 1 << 16)
            if not data:
                return
            yield data
        elif has_ended:
            return


def _status(code: int) -> int:
    """Give a death by a signal the status that a shell would."""
    return code if code >= 0 else 128 - code
