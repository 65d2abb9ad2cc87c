"""The command line's door onto the verbs of `msg` and `store`."""

import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from functools import partial

from paw.broker.sharing.door import Action, Verb
from paw.cli import context, terminal
from paw.errors import PawError, UsageError
from paw.state.caller import Caller
from paw.state.project import Project
from paw.system import files


def adapted(verb: Callable[..., ArgumentParser]) -> Verb:
    """Make one of `options.verbs` take the shared actions."""
    return lambda name, action, *rest: verb(name, partial(_run, action), *rest)


def _run(action: Action, args: Namespace) -> None:
    repo = getattr(args, "repo", None) or getattr(args, "repo_first", None)
    if getattr(args, "shared_first", False):
        args.shared = True
    if repo and args.shared:
        raise UsageError("--repo and --shared name different stores; give one of them")
    for answer in action(_CommandLine(repo), args):
        if answer.verbatim and not args.json and not os.isatty(1):
            sys.stdout.write(answer.text)
        else:
            text = answer.text.removesuffix("\n") if answer.verbatim else answer.text
            terminal.answer(args, answer.document, text)


class _CommandLine:
    patience = float("inf")

    def __init__(self, repo: str | None) -> None:
        self._repo = repo

    def find(self) -> tuple[Project, Caller]:
        return context.find(self._repo)

    def find_for_store(self, shared: bool) -> tuple[Project | None, Caller]:
        return context.find_if_any() if shared else self.find()

    def read(self, file: str) -> str:
        if file == "-" and os.isatty(0):
            return ""
        if file == "-":
            data = files.read_limited(sys.stdin.buffer, "standard input")
        else:
            with open(file, "rb") as opened:
                data = files.read_limited(opened, file)
        try:
            return data.decode()
        except UnicodeDecodeError as error:
            raise PawError(f"the text is not UTF-8 (byte {error.start}); only text can be kept") from error
