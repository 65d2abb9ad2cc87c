"""Writes the repository's config, helper scripts and skills. Run it again after an upgrade."""

from argparse import ArgumentParser, Namespace

from paw.cli import choosing, context, options, terminal
from paw.config.load import REPO_CONFIG
from paw.errors import UsageError
from paw.ops import setup

_SPEC_SYSTEMS = {
    "None": None,
    "OpenSpec": "openspec",
    "Spec Kit": "speckit",
    "Superpowers plans": "superpowers",
    "Markdown files": "markdown",
    "CAWS": "caws",
}


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--governance", action="store_true", help="also set up .caws/: specs, scope and policy gates")
    parser.add_argument(
        "--agent-surface",
        choices=("claude-code", "codex", "opencode"),
        help="with --governance: give this CLI the hook that checks its edits",
    )
    options.add_json(parser)


def run(args: Namespace) -> None:
    if args.agent_surface and not args.governance:
        raise UsageError("--agent-surface goes only with --governance")
    project, caller = context.find()
    survey = setup.survey(project, caller)
    settings: dict[str, object] = {}
    advice = []
    if not survey.has_config and choosing.can_ask(args):
        settings = _ask_settings(survey.test_command)
    elif survey.test_command:
        advice.append(
            f'To test branches before they land, set test_command = "{survey.test_command}" in {REPO_CONFIG}.'
        )

    done = setup.init(project, caller, settings, args.governance, args.agent_surface)
    terminal.warn_all(done.warnings)
    advice += done.advice
    document: dict[str, list[str]] = {"created": [], "updated": [], "warnings": done.warnings, "advice": advice}
    lines = []
    for name, verb in done.changes.items():
        document[verb.lower()].append(name)
        lines.append(f"  {verb} {name}")

    where = "" if caller.here == project.root else f" in {project.root}"
    closing = f"Initialized git-paw{where}." if done.changes else "Already initialized. Nothing to do."
    terminal.answer(args, document, "\n".join([*lines, *advice, closing]))


def _ask_settings(test_command: str | None) -> dict[str, object]:
    """Ask for the settings of a new config."""
    from paw.cli.pickers import pick_one

    settings: dict[str, object] = {}
    system = pick_one("Which spec system does this project use?", _SPEC_SYSTEMS)
    if system:
        settings["specs.type"] = system
    terminal.say(choosing.SUPERVISOR_MEANS)
    settings["supervisor.enabled"] = terminal.confirm("Enable supervisor mode by default?")
    if test_command and terminal.confirm(f"Test branches with `{test_command}` before they land?", default=True):
        settings["supervisor.test_command"] = test_command
    return settings
