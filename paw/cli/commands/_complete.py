"""Answers a shell that is completing a command line.

argcomplete works out what the cursor is on, from the parser of that one command. Its own shell scripts are not
used, since they know neither `git paw` nor elvish. Ours read this: the first line printed is `words`, `list`
(values that a comma may continue) or `files` (the shell's job). Each further line is a value, and after a tab
perhaps what it means.
"""

import itertools
import shlex
from argparse import Action, ArgumentParser, Namespace
from contextlib import suppress

import argcomplete
from argcomplete.completers import BaseCompleter

from paw.cli import catalogue, dispatch, live_names, terminal
from paw.errors import PawError

Offers = dict[str, str]  # each value, and what it means
_FILES = ("FILE", "PATH", "DIR", "COMMAND")
_LISTS = {"BRANCHES": "BRANCH", "AGENTS": "AGENT", "SPECS": "SPEC"}


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("line", help="the command line up to the cursor")


def run(args: Namespace) -> None:
    kind = "words"
    offers: Offers = {}
    # Outside a repository, or with a broken config, there is just nothing to offer.
    with suppress(PawError, argcomplete.ArgcompleteException):
        _, typed, _, words, _ = argcomplete.split_line(args.line)
        kind, offers = _complete(_own_words(words), typed)
    lines = [f"{value}\t{meaning}".rstrip() for value, meaning in offers.items()]
    terminal.say("\n".join([kind, *lines]))


def _own_words(words: list[str]) -> list[str]:
    """Return the words after `git-paw` or `git [OPTIONS] paw`."""
    from_paw = list(itertools.dropwhile(lambda word: not word.endswith("paw"), words))
    return [word for word in from_paw[1:] if word != "--agent-mode"]


def _complete(words: list[str], typed: str) -> tuple[str, Offers]:
    if words in ([], ["help"]) and not typed.startswith("-"):
        return "words", {name: summary for name, summary in catalogue.COMMANDS.items() if name.startswith(typed)}
    if not words or words[0].startswith("-"):
        words = ["start", *words]
    command = dispatch.resolve(words[0])
    values = _ValuesByMetavar()
    offers = _ask_argcomplete(command, words[1:], typed, values)
    if not offers and not typed and not values.was_asked:
        offers = _ask_argcomplete(command, words[1:], "-", values)  # only options can follow
    return values.kind, offers


def _ask_argcomplete(command: str, words: list[str], typed: str, values: BaseCompleter) -> Offers:
    finder = _Finder(dispatch.parser_for(command), always_complete_options=False, default_completer=values)
    line = "".join(f"{shlex.quote(word)} " for word in words)
    if typed:
        line += shlex.quote(typed)
    offers = {}
    for index in itertools.count():
        completed_line = finder.rl_complete(line, index)
        if completed_line is None:
            break
        value = typed + completed_line.removeprefix(line)
        offers[value] = finder.get_display_completions().get(value, "")
    return offers


class _Finder(argcomplete.CompletionFinder):
    def quote_completions(
        self, completions: list[str], cword_prequote: str, last_wordbreak_pos: int | None
    ) -> list[str]:
        """Leave quoting to each shell's script."""
        return completions


class _ValuesByMetavar(BaseCompleter):
    """Completes an argument that has no `choices` by its metavar, and notes which kind of value that was."""

    def __init__(self) -> None:
        self.kind = "words"
        self.was_asked = False

    def __call__(self, *, prefix: str, action: Action, parser: ArgumentParser, parsed_args: Namespace) -> list[str]:
        # After an optional positional, argcomplete also asks about each later one. The first is the likeliest.
        if self.was_asked:
            return []
        self.was_asked = True
        metavar = str(action.metavar or action.dest.upper())
        if metavar in _FILES:
            self.kind = "files"
            return []
        if metavar not in _LISTS:
            return live_names.of(metavar)
        self.kind = "list"
        given = prefix.split(",")[:-1]
        return [",".join([*given, name]) for name in live_names.of(_LISTS[metavar]) if name not in given]
