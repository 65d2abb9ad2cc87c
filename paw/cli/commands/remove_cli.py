"""Takes a custom AI CLI out of the global config."""

from argparse import ArgumentParser, Namespace

from paw.cli import options, terminal
from paw.config import edit
from paw.config.load import REPO_CONFIG, global_path, load
from paw.errors import PawError
from paw.state import caller


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="CUSTOM_CLI", help="the name given to add-cli")
    options.add_json(parser)


def run(args: Namespace) -> None:
    caller.require_person("change the global config")
    settings = load(None).settings
    custom = [name for name, cli in settings.clis.items() if cli.command]
    if args.name not in custom:
        raise PawError(
            f"'{args.name}' is not a custom CLI; {global_path()} has: {', '.join(custom) or 'none'}. "
            f"Detected CLIs cannot be removed; a repository's own are in its {REPO_CONFIG}."
        )
    edit.remove(global_path(), ("clis", args.name))
    users = {
        "default_cli": settings.default_cli,
        "default_spec_cli": settings.default_spec_cli,
        "supervisor.cli": settings.supervisor.cli,
    } | {f"presets.{name}.cli": preset.cli for name, preset in settings.presets.items()}
    if keys := [key for key, cli in users.items() if cli == args.name]:
        terminal.warn(f"'{args.name}' is still named by {', '.join(keys)}")
    if args.json:
        terminal.emit({"removed": args.name, "config": global_path()})
    else:
        terminal.say(f"Removed CLI '{args.name}' from {global_path()}")
