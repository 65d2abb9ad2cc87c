"""Arguments that several commands share.

Shell completion goes by metavar: AGENT, BRANCH, BRANCHES, REF, CLI, PRESET and FILE get live values.
"""

import argparse
import os
from collections.abc import Callable
from pathlib import Path

from paw.errors import UsageError
from paw.system import files

Run = Callable[[argparse.Namespace], int | None]


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def add_agent(parser: argparse.ArgumentParser, optional: bool = False) -> None:
    parser.add_argument("agent", metavar="AGENT", nargs="?" if optional else None, help="its branch, id or name")


def verbs(parser: argparse.ArgumentParser, required: bool = True) -> Callable[..., argparse.ArgumentParser]:
    """For a command with verbs: returns `verb(name, run, summary)`, which gives that verb's parser."""
    group = parser.add_subparsers(metavar="VERB", required=required)

    def verb(name: str, run: Run, summary: str, *aliases: str) -> argparse.ArgumentParser:
        made = group.add_parser(
            name, help=summary, description=summary, aliases=aliases, formatter_class=parser.formatter_class
        )
        made.set_defaults(run=run)
        add_json(made)
        return made

    return verb


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from 1 up")
    return int(text)


def text_from(inline: str | None, file: str | None, what: str = "text") -> str:
    """Text given as an argument, in a file, or on standard input (for `-`, or for neither in a pipe)."""
    if inline is not None and file is not None:
        raise UsageError(f"give the {what} as an argument or as a file, not both")
    if file not in (None, "-"):
        return files.read_text(Path(file))
    if inline not in (None, "-"):
        return inline
    if inline is None and file is None and os.isatty(0):
        raise UsageError(f"give the {what} as an argument, as a file or on standard input")
    return files.read_input()
