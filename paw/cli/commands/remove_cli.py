"""Takes a custom AI CLI out of the global config."""

from argparse import ArgumentParser, Namespace

from paw.cli import context, options, terminal
from paw.ops import config


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="CUSTOM_CLI", help="the name given to add-cli")
    options.add_json(parser)


def run(args: Namespace) -> None:
    project, caller = context.find_if_any()
    removed = config.remove_cli(project, caller, args.name)
    terminal.warn_all(removed.warnings)
    document = {"removed": args.name, "config": removed.path}
    terminal.answer(args, document, f"Removed CLI '{args.name}' from {removed.path}")
