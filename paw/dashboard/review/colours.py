"""Syntax colour, worked out only as far as the lines that are drawn, so that a huge diff opens at once."""

import posixpath
from collections.abc import Callable, Iterator, Sequence

from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_for_filename
from pygments.token import Token

from paw.dashboard.cells import Line, Span
from paw.dashboard.review import rows
from paw.review.patch import File

BLOCK_LINES = 1000  # a file is lexed in blocks, so that a jump to its end need not read all of it
LONGEST_LINE = 500  # longer ones stay plain

# Red and green are left to mean removed and added. The first entry that covers a token counts.
_STYLES = (
    (Token.Comment.Preproc, "magenta"),
    (Token.Comment, "bright_black"),
    (Token.Keyword, "magenta"),
    (Token.Operator.Word, "magenta"),
    (Token.String, "yellow"),
    (Token.Number, "cyan"),
    (Token.Name.Builtin, "cyan"),
    (Token.Name.Decorator, "cyan"),
    (Token.Name.Attribute, "cyan"),
    (Token.Name.Function, "bright_blue"),
    (Token.Name.Class, "bright_blue"),
    (Token.Name.Tag, "bright_blue"),
    (Token.Generic.Heading, "bold"),
    (Token.Generic.Subheading, "bold"),
)


class Colours:
    """Colours lines within their whole file, since a hunk may start in the middle of a string."""

    def __init__(self, content_of: Callable[[File], str]) -> None:
        self._content_of = content_of
        self._sources: dict[tuple[str, str], _Source | None] = {}

    def of(self, file: File, number: int, shown: str) -> Line:
        """Colour a line of a file as it is after the change. `shown` is that line as it is drawn."""
        key = (file.path, file.new.object_id)
        if key not in self._sources:
            lexer = find_lexer_class_for_filename(posixpath.basename(file.path))
            self._sources[key] = _Source(lexer(), self._content_of(file)) if lexer else None
        source = self._sources[key]
        spans = source.line(number) if source else []
        if "".join(span.text for span in spans) != shown:  # a lexer must never change what is read
            return [Span(shown)]
        return spans


class _Source:
    def __init__(self, lexer: Lexer, content: str) -> None:
        self._lexer = lexer
        self._lines = content.split("\n")
        self._blocks: dict[int, tuple[list[Line], Iterator[Line]]] = {}  # the lines lexed so far, and the rest

    def line(self, number: int) -> Line:
        block, at = divmod(number - 1, BLOCK_LINES)
        if block not in self._blocks:
            first = block * BLOCK_LINES
            self._blocks[block] = ([], _lexed(self._lexer, self._lines[first : first + BLOCK_LINES]))
        done, rest = self._blocks[block]
        while len(done) <= at:
            done.append(next(rest, []))
        return done[at]


def _lexed(lexer: Lexer, lines: Sequence[str]) -> Iterator[Line]:
    text = ""
    for line in lines:
        if len(line) <= LONGEST_LINE:
            text += rows.as_shown(line.removesuffix("\r"))
        text += "\n"

    spans: Line = []
    for _, token, value in lexer.get_tokens_unprocessed(text):
        style = next((style for kind, style in _STYLES if token in kind), "")
        *ended, unended = value.split("\n")
        for piece in ended:
            yield [*spans, Span(piece, style)]
            spans = []
        spans.append(Span(unended, style))
