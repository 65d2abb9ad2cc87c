"""Writes the repository's config, helper scripts and skills. Run it again after an upgrade."""

from argparse import ArgumentParser, Namespace

from paw.cli import choosing, options, terminal
from paw.config.load import REPO_CONFIG
from paw.errors import UsageError
from paw.session import initialise
from paw.state.project import Project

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
    project = Project.find()
    initialise.check(project)
    chosen, advice = ({}, []) if initialise.has_config(project) else _choose(project, args)
    governed: dict[str, str] = {}
    if args.governance:
        governed, more = _govern(project, args.agent_surface)
        advice += more
    changes, warnings = initialise.initialise(project, chosen)
    changes |= governed
    for warning in warnings:
        terminal.warn(warning)
    if changes.get(REPO_CONFIG) == "Created" and not governed:
        advice.append(f"Commit {REPO_CONFIG}, AGENTS.md and .gitignore; then run `git paw start`.")
    where = "" if project.here == project.root else f" in {project.root}"
    closing = f"Initialized git-paw{where}." if changes else "Already initialized. Nothing to do."
    document = {verb.lower(): [name for name in changes if changes[name] == verb] for verb in ("Created", "Updated")}
    lines = [f"  {verb} {name}" for name, verb in changes.items()]
    terminal.answer(args, document | {"warnings": warnings, "advice": advice}, "\n".join([*lines, *advice, closing]))


def _choose(project: Project, args: Namespace) -> tuple[dict[str, object], list[str]]:
    """The settings for a new config, and advice in place of what could not be asked."""
    from paw.session import guess_gate

    test = guess_gate.test_command(project.root)
    if not choosing.can_ask(args):
        return {}, [f'To test branches before they land, set test_command = "{test}" in {REPO_CONFIG}.'] if test else []
    from paw.cli.pickers import pick_one

    system = pick_one("Which spec system does this project use?", _SPEC_SYSTEMS)
    chosen: dict[str, object] = {"specs.type": system} if system else {}
    terminal.say(choosing.SUPERVISOR_MEANS)
    chosen["supervisor.enabled"] = terminal.confirm("Enable supervisor mode by default?")
    if test and terminal.confirm(f"Test branches with `{test}` before they land?", default=True):
        chosen["supervisor.test_command"] = test
    return chosen, []


def _govern(project: Project, surface: str | None) -> tuple[dict[str, str], list[str]]:
    from paw.caws import setup

    amendable = (".gitignore", *setup.SURFACES.values())
    existed = [name for name in amendable if (project.root / name).exists()]
    written, advice = setup.initialise(project, surface)
    return {name: "Updated" if name in existed else "Created" for name in written}, advice
