"""Lists the AI CLIs that can be launched."""

from argparse import ArgumentParser, Namespace

from paw.ai_clis import registry
from paw.cli import configured, options, terminal


def configure(parser: ArgumentParser) -> None:
    options.add_json(parser)


def run(args: Namespace) -> None:
    settings = configured.layers().settings
    clis = []
    for profile in registry.available(settings):
        source = "custom" if profile.custom else "detected"
        clis.append(
            {"name": profile.name, "display_name": profile.display_name, "path": profile.command, "source": source}
        )
    available = {cli["name"] for cli in clis}
    for name, configured_cli in settings.clis.items():
        if configured_cli.command and name not in available:
            terminal.warn(f"the custom CLI '{name}' needs `{configured_cli.command}`, which was not found")

    if args.json:
        terminal.emit({"clis": clis})
    elif clis:
        terminal.table(("NAME", "DISPLAY NAME", "PATH", "SOURCE"), [list(cli.values()) for cli in clis])
    else:
        terminal.say("No AI CLIs found. Install one, or register one with `git paw add-cli NAME COMMAND`.")
