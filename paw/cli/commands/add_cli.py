"""Registers a custom AI CLI in the global config.

Example:
  git paw add-cli my-agent /usr/local/bin/my-agent --display-name "My Agent"
"""

import os
import re
from argparse import ArgumentParser, Namespace

from paw.cli import options, terminal
from paw.config import edit
from paw.config.load import global_path
from paw.errors import PawError, UsageError
from paw.state import caller
from paw.system.run import which


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="what to call it in --cli")
    parser.add_argument("command", metavar="COMMAND", help="its path, or its name on PATH")
    parser.add_argument("--display-name", help="what to call it in pickers")
    options.add_json(parser)


def run(args: Namespace) -> None:
    caller.require_person("change the global config")
    if not re.fullmatch(r"\w[\w.+-]*", args.name):
        raise UsageError(f"'{args.name}' cannot name a CLI; use letters, digits, dots, dashes and underscores")
    if not (command := which(args.command)):
        if not os.path.isabs(command := args.command):
            raise PawError(f"'{command}' was not found on PATH; give one program's name or path, without arguments")
        terminal.warn(f"{command} is not an executable file, so this CLI cannot be launched yet")
    values = {"command": command} | ({"display_name": args.display_name} if args.display_name else {})
    edit.put(global_path(), ("clis", args.name), values)
    if args.json:
        terminal.emit({"name": args.name, **values, "config": global_path()})
    else:
        terminal.say(f"Added CLI '{args.name}' ({command}) to {global_path()}")
