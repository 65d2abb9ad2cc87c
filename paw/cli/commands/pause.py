"""Detaches every client and closes the broker, leaving the CLIs as they are."""

from argparse import ArgumentParser, Namespace

from paw.cli import options, targets, terminal
from paw.session import stopping
from paw.state.project import Project


def configure(parser: ArgumentParser) -> None:
    options.add_json(parser)


def run(args: Namespace) -> None:
    project = Project.find()
    if not (session := project.session):
        return terminal.answer(args, {"session": None}, "No active session for this repo.")
    targets.require_whole_session(project, "pause")
    before = stopping.pause(project)
    outcome = {
        "active": "is paused, and its CLIs keep running. Resume with: git paw start",
        "paused": "is already paused.",
    }.get(before, "is already stopped; pause has no effect.")
    status = "paused" if before == "active" else before
    return terminal.answer(args, {"session": session.name, "status": status}, f"Session '{session.name}' {outcome}")
