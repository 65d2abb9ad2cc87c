"""Reads the project and offers a CLI, a base, an install step, files to copy and gates. Then runs the gates once.

It also writes the helper scripts and skills, so run it again after an upgrade. An existing config
changes only with --yes, which adds what it lacks.
"""

from argparse import ArgumentParser, Namespace
from typing import NamedTuple

from paw.cli import choosing, context, options, terminal
from paw.config.load import REPO_CONFIG
from paw.errors import PawError, UsageError
from paw.ops import setup
from paw.session import offers
from paw.state.caller import Caller
from paw.state.project import Project
from paw.system.run import unwind_on_signals

_ALLOW_HELPERS = "Let Claude Code call git-paw's helpers without asking (`setup-cli claude --allowlist`)"


class _Answers(NamedTuple):
    settings: dict[str, object]  # by dotted key
    allow_helpers: bool = False
    local: bool = False


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--yes", action="store_true", help="take all that it finds, without asking")
    parser.add_argument("--local", action="store_true", help="keep git-paw's files out of git; change no tracked file")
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
    if args.local and args.governance:
        raise UsageError("--governance writes files that must be committed, so it cannot go with --local")
    project, caller = context.find()
    survey = setup.survey(project, caller, args.local)
    answers = _Answers({})
    advice = []
    if args.yes:
        answers = _take_all(survey)
    elif not survey.has_config and choosing.can_ask(args):
        answers = _ask(project, survey, args)
    elif not survey.has_config and survey.found.offers:
        advice.append("Nothing was asked, since there is no terminal. `git paw init --yes` would:")
        advice += [f"  {offer.text}" for offer in survey.found.offers]

    done = setup.init(
        project, caller, answers.settings, args.governance, args.agent_surface, args.local or answers.local
    )
    if answers.allow_helpers:
        setup.apply_allowlist(project, caller, setup.plan_allowlist(project, caller, "claude"))
    warnings = list(done.warnings)
    if args.yes or not survey.has_config:
        for program in survey.found.missing:
            warnings.append(f"the project uses {program}; install that, then run `git paw init --yes`")
    terminal.warn_all(warnings)
    advice += done.advice

    changed: dict[str, list[str]] = {"created": [], "updated": []}
    for name, verb in done.changes.items():
        changed[verb.lower()].append(name)
        if not args.json:
            terminal.say(f"  {verb} {name}")
    gates = _try_gates(project, caller, answers)

    where = "" if caller.here == project.root else f" in {project.root}"
    closing = "Already initialized. Nothing to do."
    if done.changes or answers.allow_helpers:
        closing = f'Initialized git-paw{where}. Next: git paw add -p "What to do"'
    document = {**changed, "settings": answers.settings, "gates": gates, "warnings": warnings, "advice": advice}
    terminal.answer(args, document, "\n".join([*advice, closing]))


def _take_all(survey: setup.Survey) -> _Answers:
    """Accept every offer, and say what each does."""
    settings: dict[str, object] = {}
    texts = []
    if survey.found.clis:
        settings["default_cli"] = survey.found.clis[0]
        texts.append(f"Use {survey.found.clis[0]} unless --cli names another")
    for offer in survey.found.offers:
        settings[offer.key] = offer.value
        texts.append(offer.text)
    if survey.can_allow_helpers:
        texts.append(_ALLOW_HELPERS)
    for text in texts:
        terminal.progress(f"{text}: yes")
    return _Answers(settings, survey.can_allow_helpers)


def _ask(project: Project, survey: setup.Survey, args: Namespace) -> _Answers:
    """Put each offer to the person."""
    settings: dict[str, object] = {}
    if survey.found.clis:
        settings["default_cli"] = choosing.ask_cli(project, "Which AI CLI by default?") or survey.found.clis[0]
    for offer in survey.found.offers:
        if terminal.confirm(f"{offer.text}?", default=True):
            settings[offer.key] = offer.value
    if "specs.type" in settings:
        terminal.say("In supervisor mode, an AI session of your own hands out the specs and directs the agents.")
        settings["supervisor.enabled"] = terminal.confirm("Enable supervisor mode by default?")
    allow_helpers = survey.can_allow_helpers and terminal.confirm(f"{_ALLOW_HELPERS}?", default=True)
    local = False
    if not args.local and not args.governance:
        local = terminal.confirm("Keep git-paw's files out of git, for you alone?")
    if local and settings.pop(offers.UNION, None):
        terminal.say("Then .gitattributes stays as it is.")
    return _Answers(settings, allow_helpers, local)


def _try_gates(project: Project, caller: Caller, answers: _Answers) -> str | None:
    """Run the gates if any was just accepted and there is a commit. Return "passed" or "failed" if so."""
    if not any(key.endswith("_command") for key in answers.settings) or not project.git.commit_of("HEAD"):
        return None
    unwind_on_signals()
    try:
        failure = setup.try_gates(project, caller, progress=terminal.progress)
    except PawError as error:
        terminal.warn(f"the gates could not run: {error}")
        return "failed"
    if not failure:
        return "passed"
    is_install = failure.gate.command == project.config.worktree.hooks.on_create
    stopped = "agent can start" if is_install else "branch can land"
    terminal.warn(
        f"{failure.text}\nFull log: {failure.log}\n"
        f"No {stopped} while that fails. Commit a fix, or change the command in {REPO_CONFIG}."
    )
    return "failed"
