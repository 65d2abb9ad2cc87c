"""Carries out one fire of a trigger."""

import logging
import tempfile
import threading
from collections.abc import Sequence
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from paw.automation.triggers import catalogue, delivery, ledger, schedule, spawned, template
from paw.automation.triggers.ledger import Run
from paw.config.automation import Action, Trigger, seconds
from paw.errors import PawError
from paw.link.calls import beside_agent
from paw.sandbox import confine
from paw.state.model import Agent
from paw.state.project import Project
from paw.status import notify
from paw.system import environment, files
from paw.system.run import TimedOut, run_logged
from paw.system.text import filled, listed, one_line, plain

MAX_OUTPUT = 4096
MAX_COMMANDS = 4  # at once; the rest wait their turn
MAX_NAMED = 100  # changed files, in a text
_command_slots = threading.BoundedSemaphore(MAX_COMMANDS)


class Fire(NamedTuple):
    trigger: Trigger
    run: Run
    due: float
    agent: Agent | None = None  # whose files changed
    paths: Sequence[str] = ()


class Command(NamedTuple):
    """All that is needed to run a trigger's command, on whichever machine."""

    action: Action
    values: dict[str, str]
    paths: Sequence[str]
    run_id: str


class Result(NamedTuple):
    succeeded: bool
    text: str


def perform(project: Project, fire: Fire, run_lock: ExitStack) -> Run:
    """Carry out a fire, and return the run as it ended. `run_lock` is what `ledger.begin` gave."""
    name = fire.trigger.name
    values = _values(fire)
    with run_lock:
        try:
            result = _ACTIONS[fire.trigger.action.type](project, fire, values)
        except Exception as error:
            logging.debug("the trigger %s failed", name, exc_info=True)
            result = Result(False, str(error))
        run = fire.run._replace(outcome="ok" if result.succeeded else "failed", detail=result.text)
        ledger.runs(project, name).update(run.id, outcome=run.outcome, detail=run.detail)
    logging.info("trigger %s: %s: %s", name, run.outcome, one_line(run.detail))
    if fire.trigger.action.notify_on_complete:
        _notify(project, fire.trigger, values, result)
    return run


def _notify(project: Project, trigger: Trigger, values: dict[str, str], result: Result) -> None:
    text = filled(trigger.action.notify_message, values) or f"Trigger {trigger.name}: {one_line(result.text)}"
    if not result.succeeded:
        text += " (failed)"
    try:
        notify.send(project, text, priority=trigger.action.notify_priority)
    except PawError as error:
        logging.warning("trigger %s: %s", trigger.name, error)


def _values(fire: Fire) -> dict[str, str]:
    """Return what each {name} in the trigger's texts stands for."""
    zone = schedule.zone(fire.trigger.schedule) if fire.trigger.schedule else None
    now = datetime.fromtimestamp(int(fire.run.at)).astimezone(zone)
    due = datetime.fromtimestamp(int(fire.due)).astimezone(zone)
    values = {
        "name": fire.trigger.name,
        "date": str(now.date()),
        "datetime": now.isoformat(),
        "fire_time": due.isoformat(),
    }
    if fire.agent:
        values |= {
            "session_name": fire.agent.label,
            "worktree_path": fire.agent.path,
            "changed_files": listed([one_line(path) for path in fire.paths], MAX_NAMED),
            "change_count": str(len(fire.paths)),
        }
    return values


def _start_scenario(project: Project, fire: Fire, values: dict[str, str]) -> Result:
    from paw.automation.scenarios import file, start

    name = str(fire.trigger.action.scenario)
    path = file.named(name)
    start.start(file.read(path), str(path), project.root)
    return Result(True, f"started the scenario {name}")


def _start_agent(project: Project, fire: Fire, values: dict[str, str]) -> Result:
    action = fire.trigger.action
    home = project
    if action.repo:
        named = Project.find(catalogue.folder(project, action.repo))
        if named.key != project.key:
            home = named
    prompt = filled(action.prompt, values) + delivery.instructions(action.deliver, values)
    return Result(True, spawned.start(project, home, fire.trigger, prompt, fire.agent))


def _send_message(project: Project, fire: Fire, values: dict[str, str]) -> Result:
    result = Result(True, filled(fire.trigger.action.body, values))
    return _delivered(project, fire.trigger, values, result)


def _run_command(project: Project, fire: Fire, values: dict[str, str]) -> Result:
    action = fire.trigger.action
    _check_sandbox(project, action)
    command = Command(action, values, fire.paths, fire.run.id)
    with _command_slots:
        if fire.agent:
            result = _run_in_worktree(project, fire.agent, command)
        else:
            result = _run_in(project, catalogue.folder(project, action.repo), command)
    return _delivered(project, fire.trigger, values, result)


@beside_agent
def _run_in_worktree(project: Project, agent: Agent, command: Command) -> Result:
    _check_sandbox(project, command.action)  # a host has its own copy of the settings
    return _run_in(project, agent.worktree, command)


def _run_in(project: Project, folder: Path, command: Command) -> Result:
    action = command.action
    env = environment.inherited() | template.variables(command.values) | {ledger.MARK: command.run_id}
    argv = template.shell(action.command, command.values, command.paths)
    if action.sandbox is not False:
        argv = confine.gate(project, folder, argv, env, action.sandbox_config)
    return _execute(argv, folder, env, action.timeout)


_ACTIONS = {"scenario": _start_scenario, "session": _start_agent, "message": _send_message, "command": _run_command}


def _check_sandbox(project: Project, action: Action) -> None:
    """Refuse to run a command unconfined if it asks to be confined."""
    if action.sandbox and not project.config.sandbox.enabled:
        raise PawError("action.sandbox = true needs `[sandbox] enabled = true`, so the command was not run")
    is_confined = project.config.sandbox.enabled and action.sandbox is not False
    if action.sandbox_config and action.sandbox_config.network.block and not is_confined:
        raise PawError("only the sandbox can block the network, and it is off, so the command was not run")


def _execute(argv: list[str], folder: Path, env: dict[str, str], timeout: str) -> Result:
    """Run a command, and return the end of its output, after how it failed if it did."""
    with tempfile.TemporaryFile() as output:
        try:
            code = run_logged(argv, output, cwd=folder, env=env, timeout=seconds(timeout))
            failure = f"exit {code}" if code else None
        except TimedOut:
            failure = f"timed out after {timeout}"
        end = files.tail(output, MAX_OUTPUT)
    lines = []
    if failure:
        lines.append(f"[{failure}]")
    if len(end) == MAX_OUTPUT:
        lines.append("[earlier output is left out]")
    lines.append(plain(end.decode(errors="replace")))
    return Result(failure is None, "\n".join(lines).rstrip())


def _delivered(project: Project, trigger: Trigger, values: dict[str, str], result: Result) -> Result:
    """Deliver a result, which becomes a failure if that cannot be done."""
    try:
        delivery.send(project, trigger, values, result.text)
    except PawError as error:
        return Result(False, f"not delivered: {error}\n{result.text}")
    return result
