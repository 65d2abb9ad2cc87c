"""broker.sh's door onto those verbs."""

import json
from argparse import ArgumentParser
from functools import cache
from typing import NamedTuple

from paw.broker.calls import Context, Parser
from paw.broker.sharing.documents import store_verbs
from paw.broker.sharing.door import Action
from paw.broker.sharing.messages import msg_verbs
from paw.errors import UsageError
from paw.state.caller import Caller
from paw.state.project import Project
from paw.system.text import plain


def handle(context: Context, words: list[str], stdin: str) -> str:
    """Run `msg VERB …` or `store VERB …`, and return what to print."""
    args = _parser(words[0]).parse_args(words[1:])
    [answer] = args.action(_Script(context, stdin), args)
    if args.json:
        return json.dumps(answer.document, indent=2) + "\n"
    if answer.verbatim:
        return str(answer.text)
    return plain(answer.text) + "\n"


class _Script(NamedTuple):
    context: Context
    stdin: str

    @property
    def patience(self) -> float:
        return self.context.patience

    def find(self) -> tuple[Project, Caller]:
        return self.context.project, self.context.caller

    def find_for_store(self, shared: bool) -> tuple[Project | None, Caller]:
        return self.find()

    def read(self, file: str) -> str:
        if file != "-":
            raise UsageError("the broker reads no files; end the command with `- < FILE` instead")
        return self.stdin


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
