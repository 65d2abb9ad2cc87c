"""Detaches every client and closes the broker, leaving the CLIs as they are."""

from argparse import ArgumentParser, Namespace

from paw.cli import context, options, terminal
from paw.ops import session

_OUTCOMES = {
    "active": "is paused, and its CLIs keep running. Resume with: git paw start",
    "paused": "is already paused.",
}


def configure(parser: ArgumentParser) -> None:
    options.add_json(parser)


def run(args: Namespace) -> None:
    project, caller = context.find()
    name, before = session.pause(project, caller)
    if not name:
        terminal.answer(args, {"session": None}, "No active session for this repo.")
        return
    outcome = _OUTCOMES.get(before, "is already stopped; pause has no effect.")
    status = "paused" if before == "active" else before
    terminal.answer(args, {"session": name, "status": status}, f"Session '{name}' {outcome}")
