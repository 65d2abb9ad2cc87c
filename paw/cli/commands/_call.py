"""Answers a helper script's call when there is no broker to send it to."""

import sys
from argparse import ArgumentParser, Namespace

from paw.broker import calls
from paw.cli import context
from paw.delivery import spool
from paw.system import files


def configure(parser: ArgumentParser) -> None:
    pass


def run(args: Namespace) -> int:
    project, caller = context.find()
    body = files.read_limited(sys.stdin.buffer, "the call", spool.MAX_BYTES)
    reply = calls.answer(calls.Context(project, caller), spool.decode(body))
    stream = sys.stderr if reply.exit_code else sys.stdout
    stream.write(reply.text)
    return reply.exit_code
