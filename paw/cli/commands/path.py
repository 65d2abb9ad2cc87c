"""Prints an agent's worktree, and nothing else.

Example:
  cd "$(git paw path export)"
"""

import os
import sys
from argparse import ArgumentParser, Namespace

from paw.cli import context, options, terminal
from paw.ops import worktrees


def configure(parser: ArgumentParser) -> None:
    options.add_agent(parser, optional=True)
    options.add_json(parser)


def run(args: Namespace) -> None:
    project, caller = context.find()
    place = worktrees.place(project, caller, args.agent)
    if args.json:
        terminal.emit(place)
    else:
        if place.host and project.is_hosted:
            terminal.warn(f"this is on {place.host}")
        elif place.host:
            terminal.warn(f"this is on {place.host}; `git paw exec {args.agent}` opens a shell there")
        sys.stdout.buffer.write(os.fsencode(place.worktree_path) + b"\n")  # byte for byte, since a shell reads it
