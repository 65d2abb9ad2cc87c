"""The command line's door onto the verbs of `msg` and `store`."""

import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from functools import cached_property, partial

from paw.broker.sharing.door import Action, Verb
from paw.cli import terminal
from paw.errors import PawError, UsageError
from paw.state import caller
from paw.state.model import SUPERVISOR
from paw.state.project import NoRepository, Project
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
    def __init__(self, repo: str | None) -> None:
        self._repo = repo

    @cached_property
    def project(self) -> Project:
        return Project.find(self._repo)

    @cached_property
    def member(self) -> str:
        try:
            return caller.speaker(self.project)
        except NoRepository:  # the shared store needs none
            return SUPERVISOR

    def once(self, effect: Callable[[], object]) -> None:
        effect()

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

    def until(self, condition: Callable[[], object]) -> None:
        self.project.db.until(condition, float("inf"))
