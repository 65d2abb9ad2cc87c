"""Says what each piece of a line of code is, so that a screen or a page can colour it.

A file is lexed only as far as the lines that are asked for, so that a huge diff opens at once.
"""

import posixpath
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_for_filename
from pygments.token import Token

BLOCK_LINES = 1000  # a file is lexed in blocks, so that a jump to its end need not read all of it
LONGEST_LINE = 500  # longer ones stay plain

Role = Literal["", "comment", "keyword", "string", "value", "name", "heading"]

# The first entry that covers a token counts.
_ROLES: tuple[tuple[Any, Role], ...] = (
    (Token.Comment.Preproc, "keyword"),
    (Token.Comment, "comment"),
    (Token.Keyword, "keyword"),
    (Token.Operator.Word, "keyword"),
    (Token.String, "string"),
    (Token.Number, "value"),
    (Token.Name.Builtin, "value"),
    (Token.Name.Decorator, "value"),
    (Token.Name.Attribute, "value"),
    (Token.Name.Function, "name"),
    (Token.Name.Class, "name"),
    (Token.Name.Tag, "name"),
    (Token.Generic.Heading, "heading"),
    (Token.Generic.Subheading, "heading"),
)


class Piece(NamedTuple):
    text: str
    role: Role = ""


class Source:
    """One whole file, since a hunk may start in the middle of a string.

    `read` returns its content, and is called only if that is needed. `as_shown` turns a line into what is drawn.
    """

    def __init__(self, path: str, read: Callable[[], str], as_shown: Callable[[str], str]) -> None:
        self._lexer = _lexer_for(posixpath.basename(path))
        self._read = read
        self._as_shown = as_shown
        self._lines: list[str] = []
        self._blocks: dict[int, tuple[list[list[Piece]], Iterator[list[Piece]]]] = {}  # what is lexed, and the rest

    def pieces(self, number: int, shown: str) -> list[Piece]:
        """Split the line that has this number, and is drawn as `shown`."""
        found = self._line(self._lexer, number) if self._lexer else []
        if "".join(piece.text for piece in found) != shown:  # a lexer must never change what is read
            return [Piece(shown)]
        return found

    def _line(self, lexer: Lexer, number: int) -> list[Piece]:
        if not self._lines:
            self._lines = self._read().split("\n")
        block, at = divmod(number - 1, BLOCK_LINES)
        if block not in self._blocks:
            first = block * BLOCK_LINES
            text = self._text_of(self._lines[first : first + BLOCK_LINES])
            self._blocks[block] = ([], _lexed(lexer, text))
        done, rest = self._blocks[block]
        while len(done) <= at:
            done.append(next(rest, []))
        return done[at]

    def _text_of(self, lines: Sequence[str]) -> str:
        text = ""
        for line in lines:
            if len(line) <= LONGEST_LINE:
                text += self._as_shown(line.removesuffix("\r"))
            text += "\n"
        return text


def prepare() -> None:
    """Have Pygments read its table of languages now, so that the first file need not wait for that."""
    _lexer_for("any.py")


@lru_cache(maxsize=256)
def _lexer_for(name: str) -> Lexer | None:
    kind = find_lexer_class_for_filename(name)
    return kind() if kind else None


@lru_cache(maxsize=256)
def _role_of(token: tuple[str, ...]) -> Role:
    for kind, role in _ROLES:
        if token in kind:
            return role
    return ""


def _lexed(lexer: Lexer, text: str) -> Iterator[list[Piece]]:
    """Yield the pieces of each line in turn."""
    pieces: list[Piece] = []
    for _, token, value in lexer.get_tokens_unprocessed(text):
        role = _role_of(token)
        *ended, unended = value.split("\n")
        for part in ended:
            yield [*pieces, Piece(part, role)]
            pieces = []
        pieces.append(Piece(unended, role))
