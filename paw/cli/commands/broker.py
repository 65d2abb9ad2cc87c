"""Controls the broker, which `start` and `pause` otherwise look after."""

from argparse import ArgumentParser, Namespace

from paw.cli import context, options, terminal
from paw.ops import broker


def configure(parser: ArgumentParser) -> None:
    verb = options.verbs(parser)
    verb("start", _start, "start it, with or without agents")
    verb("stop", _stop, "stop it; calls made meanwhile are kept")
    verb("restart", _restart, "stop it and start it")
    verb("reload", _reload, "make it read the config again")
    verb("url", _url, "print the owner's URL, which holds a secret")


def _start(args: Namespace) -> None:
    project, caller = context.find()
    _say(args, "running", broker.start(project, caller))


def _stop(args: Namespace) -> None:
    project, caller = context.find()
    _say(args, "stopped", broker.stop(project, caller))


def _restart(args: Namespace) -> None:
    project, caller = context.find()
    broker.stop(project, caller)
    _say(args, "running", broker.start(project, caller))


def _reload(args: Namespace) -> None:
    project, caller = context.find()
    _say(args, "reloaded", broker.reload(project, caller))


def _url(args: Namespace) -> None:
    project, caller = context.find()
    url = broker.url(project, caller)
    terminal.answer(args, {"url": url}, url)


def _say(args: Namespace, state: str, address: broker.Address) -> None:
    document = {"broker": state, "url": address.origin, "log": address.log}
    terminal.answer(args, document, f"Broker {state} at {address.origin}; its log is {address.log}")
