"""Finds the command, parses its arguments, runs it, and turns every failure into one message."""

import argparse
import gc
import importlib
import io
import os
import signal
import sys
from itertools import takewhile
from typing import NoReturn

import paw
from paw.cli import catalogue, terminal
from paw.config import notices
from paw.errors import PawError, UsageError
from paw.system.environment import agent_mode

_MEANT = {"merge": ["land"], "kill": ["stop"], "delete": ["remove"], "type": ["tell"], "send": ["tell"]}
_CLOSING = ("stop", "restart", "remove", "purge", "migrate", "land")


def dispatch(argv: list[str]) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace", line_buffering=True)
    try:
        status = _run(argv)
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        terminal.warn("cancelled")
        return 2
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        terminal.mute()
        return 128 + signal.SIGPIPE
    except Exception as error:
        if os.environ.get("GIT_PAW_DEBUG"):
            raise
        terminal.fail(_explained(error, argv), as_json="--json" in takewhile("--".__ne__, argv) or bool(agent_mode()))
        return error.exit_code if isinstance(error, PawError) else 1


def parser_for(command: str) -> argparse.ArgumentParser:
    """Make a command's parser. `run` among its defaults is the function to call."""
    module = importlib.import_module(catalogue.module_of(command))
    parser = _Parser(
        prog=f"git paw {command}",
        description=(catalogue.COMMANDS | catalogue.HIDDEN)[command] + ".",
        epilog=module.__doc__.partition("\n\n")[2] if module.__doc__ else None,
        formatter_class=_Formatter,
        allow_abbrev=False,
    )
    parser.set_defaults(run=getattr(module, "run", None), json=False)
    module.configure(parser)
    return parser


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; `{self.prog} -h` shows the options")


class _Formatter(argparse.RawDescriptionHelpFormatter):
    def __init__(self, prog: str) -> None:
        super().__init__(prog, width=79)  # asking for the width would import shutil on every run

    def _fill_text(self, text: str, width: int, indent: str) -> str:
        """Wrap the paragraphs of prose. One with indented lines, such as the examples, stays as it is."""
        import textwrap

        paragraphs = []
        for paragraph in text.split("\n\n"):
            if "\n " in f"\n{paragraph}":
                paragraphs.append(paragraph)
            else:
                paragraphs.append(textwrap.fill(paragraph, width, break_long_words=False, break_on_hyphens=False))
        return "\n\n".join(paragraphs)


def _run(argv: list[str]) -> int:
    if "--agent-mode" in takewhile("--".__ne__, argv):
        os.environ["GIT_PAW_AGENT_MODE"] = "1"
        argv.remove("--agent-mode")
    if argv[:1] in (["-V"], ["--version"]):
        print(f"git-paw {paw.__version__}")
        return 0
    if argv[:1] in (["-h"], ["--help"]):
        argv = ["help", *argv[1:]]
    elif argv[:1] == ["--json"] and len(argv) > 1:
        argv = [*argv[1:], "--json"]
    if not argv or argv[0].startswith("-"):
        argv = ["start", *argv]
    command = resolve(argv[0])
    if command in _CLOSING:  # or it would end half way through closing the pane that it was typed in
        signal.signal(signal.SIGHUP, lambda *_: terminal.mute())
    gc.disable()  # importing makes many objects and no garbage
    parser = parser_for(command)
    args = _parsed(parser, argv[1:])
    gc.freeze()
    gc.enable()
    args.json = args.json or bool(agent_mode())
    if command in catalogue.COMMANDS:  # the others answer to programs
        notices.listen(terminal.warn)
    status = _with_consent(args)
    notices.report_withheld()
    return status


def _parsed(parser: argparse.ArgumentParser, words: list[str]) -> argparse.Namespace:
    """Parse a command's words, in the way that its parser's defaults ask for."""
    if parser.get_default("runs_program") and "--" in words:  # argparse would drop the program's own `--`
        dashes = words.index("--")
        args = parser.parse_args(words[:dashes])
        args.program += words[dashes + 1 :]
        return args
    if parser.get_default("intermixed"):  # options may stand between the words, as in `tell a --raw hello`
        return parser.parse_intermixed_args(words)
    return parser.parse_args(words)


def resolve(name: str) -> str:
    command = catalogue.ALIASES.get(name, name)
    if command not in catalogue.COMMANDS and command not in catalogue.HIDDEN:
        import difflib

        close = _MEANT.get(name) or difflib.get_close_matches(name, catalogue.COMMANDS, 1)
        hint = f"did you mean `git paw {close[0]}`?" if close else "`git paw help` lists them"
        raise UsageError(f"'{name}' is not a command; {hint}")
    return command


def _with_consent(args: argparse.Namespace) -> int:
    """Run the command; if it stops for want of consent and a person is there, ask and run it again."""
    try:
        return args.run(args) or 0
    except PawError as error:
        from paw.state import trust

        if not isinstance(error, trust.Untrusted):
            notices.report_withheld()  # which may be the cause
            raise
        if args.json or not terminal.interactive():
            raise
        terminal.say("This repository's tracked config runs programs or widens permissions:")
        terminal.say(trust.describe(trust.pending(error.project)))
        if not terminal.confirm("Trust these settings?"):
            raise UsageError("the settings were not trusted, so nothing was done") from error
        from paw.ops import callers, config

        config.consent(error.project, callers.of_process(error.project, error.project.here))
    return args.run(args) or 0


def _explained(error: Exception, argv: list[str]) -> str:
    if isinstance(error, PawError):
        return str(error)
    if isinstance(error, OSError):
        cause = str(error.strerror or error)
        return f"{cause}: {error.filename}" if error.filename else cause
    if type(error).__module__ == "sqlite3":
        return f"the session database failed: {error}; check the disk, then run the command again"
    from paw.cli import crash

    return crash.report(error, argv)
