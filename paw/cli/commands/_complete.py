"""Answers a shell that is completing a command line, from the parser of that one command.

The first line printed is `words`, `list` (values that a comma may continue) or `files` (the shell's job).
Each further line is a value, and after a tab perhaps what it means.
"""

import argparse
import shlex
from argparse import Action, ArgumentParser, Namespace
from collections.abc import Iterable
from contextlib import suppress

from paw.cli import catalogue, dispatch, terminal
from paw.errors import PawError

Offers = dict[str, str]
_FILES = ("FILE", "PATH", "DIR", "COMMAND")
_LISTS = {"BRANCHES": "BRANCH", "AGENTS": "AGENT", "SPECS": "SPEC"}


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("line", help="the command line up to the cursor")


def run(args: Namespace) -> None:
    kind, offers = "words", Offers()
    *words, typed = _arguments(args.line) or [""]
    with suppress(PawError):  # outside a repository or with a broken config, there is just nothing to offer
        kind, offers = _complete([word for word in words if word != "--agent-mode"], typed)
    lines = [f"{value}\t{about}".rstrip() for value, about in offers.items() if value.startswith(typed)]
    terminal.say("\n".join([kind, *lines]))


def _arguments(line: str) -> list[str]:
    """The words after `git-paw` or `git [OPTIONS] paw`. The last is the one being typed, and may be empty."""
    words: list[str] = []
    for quote in ("", '"', "'"):  # one may still be open
        with suppress(ValueError):
            words = shlex.split(f"{line}_{quote}")
            words[-1] = words[-1][:-1]
            break
    while words and not words.pop(0).endswith("paw"):
        pass
    return words


def _complete(words: list[str], typed: str) -> tuple[str, Offers]:
    if words == ["help"] or not (words or typed.startswith("-")):
        return "words", catalogue.COMMANDS
    command = dispatch.resolve(words.pop(0)) if words and not words[0].startswith("-") else "start"
    parser, option, filled = _after(dispatch.parser_for(command), words)
    flag, equals, value = typed.partition("=")
    if equals and flag in parser._option_string_actions:
        return _values(parser._option_string_actions[flag], value, flag + equals)
    if not typed.startswith("-") and (action := option or _positional(parser, filled)):
        return _values(action, typed)
    shown = (action for action in parser._actions if action.help != argparse.SUPPRESS)
    return "words", {flag: action.help or "" for action in shown for flag in action.option_strings}


def _after(parser: ArgumentParser, words: list[str]) -> tuple[ArgumentParser, Action | None, int]:
    """Where these words lead: the verb's parser, the option awaiting a value, and the positionals given."""
    option, filled = None, 0
    for word in words:
        if word.startswith("-") and word != "-":
            named = parser._option_string_actions.get(word)
            option = named if named and named.nargs != 0 else None
        elif option:
            option = option if option.nargs in ("*", "+") else None
        elif isinstance(verbs := _positional(parser, filled), argparse._SubParsersAction) and word in verbs.choices:
            parser, filled = verbs.choices[word], 0
        else:
            filled += 1
    return parser, option, filled


def _positional(parser: ArgumentParser, filled: int) -> Action | None:
    positionals = enumerate(action for action in parser._actions if not action.option_strings)
    return next((action for at, action in positionals if at == filled or action.nargs in ("*", "+")), None)


def _values(action: Action, typed: str, before: str = "") -> tuple[str, Offers]:
    if isinstance(action, argparse._SubParsersAction):
        return "words", {verb.dest: verb.help or "" for verb in action._get_subactions()}
    if action.choices:
        return "words", {f"{before}{choice}": "" for choice in action.choices}
    metavar = str(action.metavar or action.dest.upper())
    if metavar in _FILES:
        return "files", {}
    if metavar not in _LISTS:
        return "words", {before + name: "" for name in _live(metavar)}
    given = typed.split(",")[:-1]
    return "list", {before + ",".join([*given, name]): "" for name in _live(_LISTS[metavar]) if name not in given}


def _live(metavar: str) -> Iterable[str]:
    from paw.cli.configured import layers
    from paw.state.project import Project

    match metavar:
        case "AGENT":
            return [name for agent in Project.find().agents.all() for name in (agent.branch, agent.name) if name]
        case "BRANCH" | "REF":
            refs = Project.find().git.refs("refs/heads", "refs/remotes", *["refs/tags"] * (metavar == "REF"))
            # A branch that is only on a remote is launched by its own name.
            depth = {True: 3 if metavar == "BRANCH" else 2, False: 2}
            names = (ref.split("/", depth[ref.startswith("refs/remotes/")])[-1] for ref in refs)
            return [name for name in names if name != "HEAD"]
        case "CLI":
            from paw.clis.registry import available

            return [profile.name for profile in available(layers().settings)]
        case "CUSTOM_CLI":
            return list(layers().user.table.get("clis", {}))
        case "PRESET":
            return layers().settings.presets
        case "SPEC":
            from paw.session.from_specs import pending

            return [spec.id for spec in pending(Project.find()).specs]
    return ()
