"""What a verb needs of whoever calls it, and the arguments that the verbs share."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol

from paw.errors import UsageError
from paw.state.project import Project


class Door(Protocol):
    """What differs between the command line and the script."""

    @property
    def project(self) -> Project: ...
    @property
    def member(self) -> str: ...
    def once(self, effect: Callable[[], object]) -> None: ...
    def read(self, file: str) -> str:
        """A file's text, or standard input for `-`."""

    def until(self, condition: Callable[[], object]) -> None: ...


class Answer(NamedTuple):
    document: dict[str, Any]
    text: str
    verbatim: bool = False  # a stored document, which must come back as it went in


Action = Callable[[Door, Namespace], Iterator[Answer]]
Verb = Callable[..., ArgumentParser]  # verb(name, action, summary, *aliases)


def whole_number(text: str) -> int:
    if not 0 <= (number := int(text)) < 1 << 62:
        raise ValueError(text)
    return number


def add_text(parser: Any) -> None:
    parser.add_argument("text", metavar="TEXT", nargs="*", help="- is stdin")
    parser.add_argument("-f", "--file", metavar="FILE", help="read the text from a file")
    parse = parser.parse_known_args

    def gathering(words: list[str], namespace: Namespace | None) -> tuple[Namespace, list[str]]:
        """Before Python 3.13, argparse leaves over the text in `send AGENT --thread T TEXT`."""
        args, rest = parse(words, namespace)
        end = rest.index("--") if "--" in rest else len(rest)
        unknown = [word for word in rest[:end] if word.startswith("-") and word != "-" and " " not in word]
        args.text = [*args.text, *rest[:end], *rest[end + 1 :]]
        return args, unknown

    parser.parse_known_args = gathering


def text_of(door: Door, words: list[str], file: str | None) -> str:
    if words and file:
        raise UsageError("give the text as an argument or as a file, not both")
    if words not in ([], ["-"]):
        return " ".join(words)
    if not (text := door.read(file or "-")) and not file:
        raise UsageError("there is no text; give it as an argument, or end with - and pipe it in")
    return text


def body(door: Door, words: list[str], file: str | None) -> str:
    return text_of(door, words, file).removeprefix("\ufeff").replace("\r\n", "\n").rstrip("\n")


def beside(rows: list[tuple[str, str]]) -> str:
    width = max((len(name) for name, _ in rows), default=0)
    return "\n".join(f"{name:{width}}  {facts}" for name, facts in rows)
