"""Shows, compares, resets or trusts the config."""

from argparse import ArgumentParser, Namespace

from paw.cli import configured, options, terminal
from paw.config import shape, template
from paw.config.load import REPO_CONFIG, global_path
from paw.config.settings import Settings
from paw.errors import UsageError
from paw.state import caller, trust
from paw.state.project import Project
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

    sides = (_toml(settings).split("\n") for settings in (Settings(), _in_force()))
    text = "\n".join(difflib.unified_diff(next(sides), next(sides), "defaults", "in force", lineterm=""))
    if args.json:
        terminal.emit({"diff": text})
    elif text:
        terminal.say(text)


def reset(args: Namespace) -> None:
    from paw.config import edit

    path = global_path()
    if args.repo:
        project = Project.find()
        caller.require_owner(project, "reset the repository's config")
        path = files.inside(project.root, REPO_CONFIG)
    else:
        caller.require_person("reset the global config")
    if path.exists() and not args.force:
        if args.json or not terminal.interactive():
            raise UsageError(f"{path} exists; pass --force to replace it")
        if not terminal.confirm(f"Replace {path} with the defaults?"):
            raise UsageError("cancelled")
    # A copy of the repository's config goes where git will not offer to commit it.
    backup = edit.replace(path, template.text(), project.folder if args.repo else path.parent)
    if args.json:
        terminal.emit({"config": path, "backup": backup})
    else:
        terminal.say(f"Wrote the defaults to {path}" + (f"\nThe old config is in {backup}" if backup else ""))


def grant(args: Namespace) -> None:
    project = Project.find()
    waiting = trust.pending(project)
    trust.grant(project)
    if args.json:
        terminal.emit({"trusted": waiting})
    else:
        terminal.say(f"Trusted:\n{trust.describe(waiting)}" if waiting else "No setting awaits consent.")


def _in_force() -> Settings:
    return configured.layers().settings


def _toml(settings: Settings) -> str:
    import tomli_w

    return tomli_w.dumps(shape.as_table(settings)).rstrip()
