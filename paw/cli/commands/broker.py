"""Controls the broker, which `start` and `pause` otherwise look after."""

from argparse import ArgumentParser, Namespace

from paw.broker import control
from paw.cli import options, targets, terminal
from paw.errors import PawError
from paw.panes import live
from paw.state import caller
from paw.state.project import Project


def configure(parser: ArgumentParser) -> None:
    verb = options.verbs(parser)
    verb("start", _start, "start it, with or without agents")
    verb("stop", _stop, "stop it; calls made meanwhile are kept")
    verb("restart", _restart, "stop it and start it")
    verb("reload", _reload, "make it read the config again")
    verb("url", _url, "print the owner's URL, which holds a secret")


def _project() -> Project:
    targets.require_whole_session(project := Project.find(), "control the broker of")
    return project


def _start(args: Namespace) -> None:
    control.start(project := _project())
    _say(project, args, "running")


def _stop(args: Namespace) -> None:
    control.stop(project := _project())
    _say(project, args, "stopped")


def _restart(args: Namespace) -> None:
    control.stop(_project())
    _start(args)


def _reload(args: Namespace) -> None:
    control.reload(project := _project())
    _say(project, args, "reloaded")


def _url(args: Namespace) -> None:
    caller.require_owner(project := Project.find(), "see the owner's URL")
    if not project.require_session().broker:
        raise PawError("this session has no broker")
    if live.BROKER in live.look(project).parts:
        control.await_up(project)
    url = project.require_session().url()
    terminal.answer(args, {"url": url}, url)


def _say(project: Project, args: Namespace, state: str) -> None:
    origin, log = project.require_session().origin, control.log_file(project)
    terminal.answer(args, {"broker": state, "url": origin, "log": log}, f"Broker {state} at {origin}; its log is {log}")
