"""Serves the page on this machine's loopback, until you press Ctrl-C.

The page shows every repository that has a session. Each address that is printed lets one browser in;
Enter prints another. From another machine, go through a tunnel:

  ssh -L 9118:127.0.0.1:9118 HOST
"""

import os
import signal
import sys
import threading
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
        if terminal.interactive() and not args.json:
            terminal.progress("That address lets one browser in. Enter prints another, and Ctrl-C ends the page.")
            _print_more(server.new_address)
        threading.Event().wait()


def _print_more(new_address: Callable[[], str]) -> None:
    """Print an address for each line that is typed, until the input ends."""
    signal.signal(signal.SIGTTIN, signal.SIG_IGN)  # so that a read from the background fails, and does not stop us
    with suppress(OSError):
        while os.read(sys.stdin.fileno(), 1024):
            terminal.say(new_address())


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise ArgumentTypeError(f"'{text}' is not a port; give a number up to 65535, or 0 for any")
    return int(text)
