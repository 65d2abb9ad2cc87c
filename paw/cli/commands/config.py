"""Shows, compares, resets or trusts the config."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from paw.cli import configured, context, options, terminal
from paw.config import shape
from paw.config.load import REPO_CONFIG, global_path
from paw.config.settings import Settings
from paw.errors import UsageError
from paw.state import trust
from paw.system import files


def configure(parser: ArgumentParser) -> None:
    verb = options.verbs(parser)
    verb("show", show, "Print the settings in force here")
    verb("diff", diff, "Show how they differ from the defaults")
    resetting = verb("reset", reset, "Replace the global config with the commented defaults, keeping a copy")
    resetting.add_argument("--repo", action="store_true", help="reset this repository's config instead")
    resetting.add_argument("--force", action="store_true", help="do not ask")
    verb("trust", grant, "Consent to what this repository's tracked config runs or permits")


def show(args: Namespace) -> None:
    if args.json:
        terminal.emit(shape.as_table(_in_force()))
    else:
        terminal.say(_toml(_in_force()))


def diff(args: Namespace) -> None:
    import difflib

    defaults = _toml(Settings()).split("\n")
    in_force = _toml(_in_force()).split("\n")
    text = "\n".join(difflib.unified_diff(defaults, in_force, "defaults", "in force", lineterm=""))
    if args.json:
        terminal.emit({"diff": text})
    elif text:
        terminal.say(text)


def reset(args: Namespace) -> None:
    from paw.ops import config

    if args.repo:
        project, caller = context.find()
        config.reset_repository.check(project, caller)
        path = files.inside(project.root, REPO_CONFIG)
        _confirm_reset(args, path)
        backup = config.reset_repository(project, caller)
    else:
        place, caller = context.find_if_any()
        config.reset_global.check(place, caller)
        path = global_path()
        _confirm_reset(args, path)
        backup = config.reset_global(place, caller)
    text = f"Wrote the defaults to {path}"
    if backup:
        text += f"\nThe old config is in {backup}"
    terminal.answer(args, {"config": path, "backup": backup}, text)


def grant(args: Namespace) -> None:
    from paw.ops import config

    project, caller = context.find()
    trusted = config.consent(project, caller)
    text = f"Trusted:\n{trust.describe(trusted)}" if trusted else "No setting awaits consent."
    terminal.answer(args, {"trusted": trusted}, text)


def _confirm_reset(args: Namespace, path: Path) -> None:
    if args.force or not path.exists():
        return
    if args.json or not terminal.interactive():
        raise UsageError(f"{path} exists; pass --force to replace it")
    if not terminal.confirm(f"Replace {path} with the defaults?"):
        raise UsageError("cancelled")


def _in_force() -> Settings:
    return configured.layers().settings


def _toml(settings: Settings) -> str:
    import tomli_w

    return tomli_w.dumps(shape.as_table(settings)).rstrip()
