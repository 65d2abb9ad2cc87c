"""Runs one end of a command on a host, without a terminal."""

import signal
from argparse import ArgumentParser, Namespace

from paw.link import piped


def configure(parser: ArgumentParser) -> None:
    parser.set_defaults(runs_program=True)
    parser.add_argument("end", choices=("hub", "host"))
    parser.add_argument("program", nargs="*", default=[])


def run(args: Namespace) -> int:
    end = piped.on_hub if args.end == "hub" else piped.on_host
    try:
        return end(args.program)
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
