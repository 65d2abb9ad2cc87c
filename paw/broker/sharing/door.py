"""What a verb needs of whoever calls it, and the arguments that the verbs share."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol

from paw.errors import UsageError
from paw.state.caller import Caller
from paw.state.project import Project


class Door(Protocol):
    """What differs between the command line and the script."""

    @property
    def patience(self) -> float:
        """Return for how many seconds a verb may wait for a message."""

    def find(self) -> tuple[Project, Caller]:
        """Find the project and who is calling."""

    def find_for_store(self, shared: bool) -> tuple[Project | None, Caller]:
        """Do the same for a store. The shared one needs no project."""

    def read(self, file: str) -> str:
        """Return a file's text, or standard input for `-`."""


class Answer(NamedTuple):
    document: dict[str, Any]
    text: str
    verbatim: bool = False  # a stored document, which must come back as it went in


Action = Callable[[Door, Namespace], Iterator[Answer]]
Verb = Callable[..., ArgumentParser]  # verb(name, action, summary, *aliases)


def whole_number(text: str) -> int:
    number = int(text)
    if not 0 <= number < 1 << 62:
        raise ValueError(text)
    return number


def add_text(parser: Any) -> None:
    """Add the arguments that give a verb its text."""
    parser.add_argument("text", metavar="TEXT", nargs="*", help="- is stdin")
    parser.add_argument("-f", "--file", metavar="FILE", help="read the text from a file")
    parse = parser.parse_known_args

    def gathering(words: list[str], namespace: Namespace | None) -> tuple[Namespace, list[str]]:
        """Gather the text of `send AGENT --thread T TEXT`, which argparse leaves over before Python 3.13."""
        args, rest = parse(words, namespace)
        end = rest.index("--") if "--" in rest else len(rest)
        before = rest[:end]
        after = rest[end + 1 :]
        args.text = [*args.text, *before, *after]
        return args, [word for word in before if _is_option(word)]

    parser.parse_known_args = gathering


def _is_option(word: str) -> bool:
    return word.startswith("-") and word != "-" and " " not in word


def text_of(door: Door, words: list[str], file: str | None) -> str:
    """Return the text exactly as it was given: in words, in a file or on standard input."""
    if words and file:
        raise UsageError("give the text as an argument or as a file, not both")
    if words not in ([], ["-"]):
        return " ".join(words)
    text = door.read(file or "-")
    if not text and not file:
        raise UsageError("there is no text; give it as an argument, or end with - and pipe it in")
    return text


def body(door: Door, words: list[str], file: str | None) -> str:
    """Return the text as a message: without a BOM, carriage returns or a last newline."""
    text = text_of(door, words, file).removeprefix("\ufeff")
    return text.replace("\r\n", "\n").rstrip("\n")


def beside(rows: list[tuple[str, str]]) -> str:
    width = max((len(name) for name, _ in rows), default=0)
    return "\n".join(f"{name:{width}}  {facts}" for name, facts in rows)
