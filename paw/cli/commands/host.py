"""Adds, lists and removes other machines, on which `add --host NAME` then runs agents.

A host needs Python 3.11, git, tmux and curl, and an AI CLI that is logged in. git-paw copies itself there.

Examples:
  git paw host add box
  git paw host add build me@build.example.com
  git paw host add dev --command "docker exec -i dev"
"""

import shlex
from argparse import ArgumentParser, Namespace
from functools import partial

from paw.cli import context, launching, options, removal_output, terminal
from paw.errors import UsageError
from paw.ops import hosts
from paw.ops.hosts import Described
from paw.session.host_survey import Cli
from paw.system.text import counted, jsonable


def configure(parser: ArgumentParser) -> None:
    verb = options.verbs(parser)
    add = verb("add", _add, "reach a machine, copy git-paw there, and say what it lacks")
    add.add_argument("name", metavar="NAME")
    way = add.add_mutually_exclusive_group()
    way.add_argument("destination", metavar="DESTINATION", nargs="?", help="as for ssh (default: the name)")
    way.add_argument("--command", metavar="PREFIX", help="words that run a program there, in place of ssh")
    verb("list", _list, "show each host, and whether it is ready")
    remove = verb("remove", _remove, "take git-paw off a machine, and that out of the config")
    remove.add_argument("name", metavar="NAME")
    remove.add_argument("-f", "--force", action="store_true", help="remove its agents too, even if it is gone for good")


def _add(args: Namespace) -> int:
    try:
        command = shlex.split(args.command or "")
    except ValueError as error:
        raise UsageError(f"--command is not a line of shell words: {error}") from error
    project, caller = context.find_if_any()
    progress = partial(launching.progress, args)
    may_ask = terminal.interactive() and not args.json
    host = hosts.add(project, caller, args.name, args.destination, command, may_ask=may_ask, progress=progress)
    assert host.survey
    lines = [f"{host.name}: {host.survey.system}, {counted(host.survey.cores, 'core')}; {_clis(host)}"]
    lines += [f"  {advice}" for advice in _advice(host)]
    if not host.survey.missing and host.survey.clis:
        lines.append(f'Put an agent there with: git paw add --host {host.name} -p "TASK"')
    terminal.answer(args, _document(host), "\n".join(lines))
    return 1 if host.survey.missing else 0


def _list(args: Namespace) -> None:
    project, caller = context.find_if_any()
    found = hosts.every(project, caller)
    if args.json or not found:
        document = {"hosts": [_document(host) for host in found]}
        terminal.answer(args, document, "No hosts. Add one with: git paw host add NAME [DESTINATION]")
        return
    rows = []
    for host in found:
        rows.append((host.name, host.reached_by, _state(host), f"{host.agents}/{host.max_agents}", _clis(host)))
    terminal.table(("NAME", "REACHED BY", "STATE", "AGENTS", "CLIS"), rows)
    for host in found:
        for advice in _advice(host):
            terminal.warn(advice)


def _remove(args: Namespace) -> None:
    project, caller = context.find_if_any()
    gone = hosts.remove(project, caller, args.name, args.force, progress=partial(launching.progress, args))
    terminal.warn_all(gone.warnings)
    for folder, work in gone.left_behind.items():
        terminal.warn(f"{folder} stays on {args.name}, since it holds the only copy of: {work}")
    removal_output.say(args, gone.report, f"Removed the host {args.name}.")


def _document(host: Described) -> dict[str, object]:
    document: dict[str, object] = jsonable(host)
    return document | {"state": _state(host)}


def _state(host: Described) -> str:
    if not host.survey:
        return "unreachable"
    return "incomplete" if host.survey.missing else "ready"


def _clis(host: Described) -> str:
    if not host.survey:
        return ""
    return ", ".join(map(_cli, host.survey.clis)) or "no AI CLI"


def _cli(cli: Cli) -> str:
    return f"{cli.name} (no login)" if cli.logged_in is False else cli.name


def _advice(host: Described) -> list[str]:
    """Say what is missing, and what to do about it."""
    if not host.survey:
        return [host.trouble]
    advice = []
    if host.survey.missing:
        advice.append(f"{host.name} lacks {', '.join(host.survey.missing)}; install that there")
    if not host.survey.clis and host.max_agents:
        advice.append(f"{host.name} has no AI CLI on its PATH; install one there, and log in to it")
    for cli in host.survey.clis:
        if cli.logged_in is False:
            advice.append(
                f"{cli.name} has no login on {host.name}; log in there, "
                f"or name its key's variable in `[hosts.{host.name}] env`"
            )
    return advice
