"""Registers a custom AI CLI in the global config.

Example:
  git paw add-cli my-agent /usr/local/bin/my-agent --display-name "My Agent"
"""

from argparse import ArgumentParser, Namespace

from paw.cli import context, options, terminal
from paw.ops import config


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="what to call it in --cli")
    parser.add_argument("command", metavar="COMMAND", help="its path, or its name on PATH")
    parser.add_argument("--display-name", help="what to call it in pickers")
    options.add_json(parser)


def run(args: Namespace) -> None:
    project, caller = context.find_if_any()
    added = config.add_cli(project, caller, args.name, args.command, args.display_name)
    terminal.warn_all(added.warnings)
    document = {"name": args.name, **added.values, "config": added.path}
    terminal.answer(args, document, f"Added CLI '{args.name}' ({added.values['command']}) to {added.path}")
