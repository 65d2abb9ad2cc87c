"""Lists the AI CLIs that can be launched."""

from argparse import ArgumentParser, Namespace

from paw.ai_clis import registry
from paw.cli import configured, options, terminal


def configure(parser: ArgumentParser) -> None:
    options.add_json(parser)


def run(args: Namespace) -> None:
    settings = configured.layers().settings
    clis = {
        profile.name: {
            "name": profile.name,
            "display_name": profile.display_name,
            "path": profile.command,
            "source": "custom" if profile.custom else "detected",
        }
        for profile in registry.available(settings)
    }
    for name, cli in settings.clis.items():
        if cli.command and name not in clis:
            terminal.warn(f"the custom CLI '{name}' needs `{cli.command}`, which was not found")
    if args.json:
        terminal.emit({"clis": list(clis.values())})
    elif clis:
        terminal.table(("NAME", "DISPLAY NAME", "PATH", "SOURCE"), [list(cli.values()) for cli in clis.values()])
    else:
        terminal.say("No AI CLIs found. Install one, or register one with `git paw add-cli NAME COMMAND`.")
