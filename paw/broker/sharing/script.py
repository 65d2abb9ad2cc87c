"""broker.sh's door onto those verbs."""

import json
from argparse import ArgumentParser
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from paw.broker.calls import Context, Parser
from paw.broker.sharing.documents import store_verbs
from paw.broker.sharing.door import Action
from paw.broker.sharing.messages import msg_verbs
from paw.errors import PawError, UsageError
from paw.state.project import Project
from paw.system.text import plain


def handle(context: Context, member: str, words: list[str], stdin: str) -> str:
    args = _parser(words[0]).parse_args(words[1:])
    answers = list(args.action(_Script(context, member, stdin), args))
    if args.json:
        return json.dumps(answers[0].document, indent=2) + "\n"
    return "".join(answer.text if answer.verbatim else plain(answer.text) + "\n" for answer in answers)


class _Script(NamedTuple):
    context: Context
    member: str
    stdin: str

    @property
    def project(self) -> Project:
        return self.context.project

    def once(self, effect: Callable[[], object]) -> None:
        self.context.once(effect)

    def read(self, file: str) -> str:
        if file != "-":
            raise UsageError("the broker reads no files; end the command with `- < FILE` instead")
        return self.stdin

    def until(self, condition: Callable[[], object]) -> None:
        self.project.db.until(condition, self.context.patience, self.context.hung_up)
        if self.context.hung_up():
            raise PawError("the caller has gone, so nothing is marked as read")


@cache
def _parser(command: str) -> Parser:
    parser = Parser(prog=f"broker.sh {command}")
    group = parser.add_subparsers(required=True, metavar="VERB")

    def verb(name: str, action: Action, summary: str, *aliases: str) -> ArgumentParser:
        made = group.add_parser(name, help=summary, aliases=aliases)
        made.set_defaults(action=action)
        made.add_argument("--json", action="store_true", help="print one JSON object")
        return made

    (msg_verbs if command == "msg" else store_verbs)(verb)
    return parser
