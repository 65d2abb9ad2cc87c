"""Serves the page on this machine's loopback, until you press Ctrl-C.

The page shows every repository that has a session. Each address that is printed lets one browser in;
Enter prints another. From another machine, go through a tunnel:

  ssh -L 9118:127.0.0.1:9118 HOST
"""

import os
import select
import signal
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from contextlib import suppress

from paw.cli import context, options, terminal
from paw.ops import dashboard
from paw.system.run import unwind_on_signals


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--port", metavar="N", type=_port, help="default: 9118, or else a free one")
    parser.add_argument("--no-open", action="store_true", help="only print the address")
    options.add_json(parser)


def run(args: Namespace) -> None:
    project, caller = context.find_if_any()
    dashboard.open_page(project, caller)
    from paw.web.server import Server

    unwind_on_signals()
    with suppress(KeyboardInterrupt), Server(args.port, project) as server:
        address = server.new_address()
        terminal.answer(args, {"url": address, "port": server.port}, address)
        if not args.no_open:
            server.open_browser()
        keyboards = []
        if terminal.interactive() and not args.json:
            terminal.progress("That address lets one browser in. Enter prints another, and Ctrl-C ends the page.")
            keyboards.append(sys.stdin.fileno())
        _await_signal(keyboards, server.new_address)


def _await_signal(keyboards: list[int], new_address: Callable[[], str]) -> None:
    """Sleep until a signal raises, and print an address for each line that is typed meanwhile."""
    signals, written = os.pipe()  # a signal that reaches one of the server's threads would not wake this one
    os.set_blocking(written, False)
    signal.set_wakeup_fd(written)
    signal.signal(signal.SIGTTIN, signal.SIG_IGN)  # so that a read from the background fails, and does not stop us
    while True:
        readable, _, _ = select.select([signals, *keyboards], [], [])
        if signals in readable:
            os.read(signals, 1024)
        elif _has_read_line(readable[0]):
            terminal.say(new_address())
        else:
            keyboards = []


def _has_read_line(keyboard: int) -> bool:
    try:
        return bool(os.read(keyboard, 1024))
    except OSError:
        return False


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise ArgumentTypeError(f"'{text}' is not a port; give a number up to 65535, or 0 for any")
    return int(text)
