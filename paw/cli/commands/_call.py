"""Answers a helper script's call when there is no broker to send it to."""

import sys
from argparse import ArgumentParser, Namespace

from paw.broker import calls
from paw.delivery import spool
from paw.state import caller
from paw.state.project import Project
from paw.system import files


def configure(parser: ArgumentParser) -> None:
    pass


def run(args: Namespace) -> int:
    project = Project.find()
    body = files.read_limited(sys.stdin.buffer, "the call", spool.MAX_BYTES)
    reply = calls.answer(calls.Context(project, caller.speaker(project)), spool.decode(body))
    (sys.stderr if reply.exit_code else sys.stdout).write(reply.text)
    return reply.exit_code
