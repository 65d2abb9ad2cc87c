"""Carries out one fire of a trigger, and delivers what comes of it."""

import logging
import shlex
import tempfile
import threading
from collections.abc import Sequence
from contextlib import ExitStack
from datetime import datetime
from typing import NamedTuple

from paw.automation import notices
from paw.automation.triggers import catalogue, ledger, schedule, spawned, template
from paw.automation.triggers.ledger import Run
from paw.config.automation import Action, Trigger, seconds
from paw.errors import PawError
from paw.mail import topics
from paw.mail.store import Store
from paw.session import confine, notify
from paw.state.model import SUPERVISOR, Agent
from paw.state.project import Project
from paw.system import environment, files
from paw.system.run import TimedOut, run_logged
from paw.system.text import filled, listed, one_line, plain

MAX_OUTPUT = 4096
MAX_COMMANDS = 4  # at once; the rest wait their turn
MAX_NAMED = 100  # changed files, in a text
_places = threading.BoundedSemaphore(MAX_COMMANDS)


class Fire(NamedTuple):
    trigger: Trigger
    run: Run
    due: float
    agent: Agent | None = None  # whose files changed
    paths: Sequence[str] = ()


def perform(project: Project, fire: Fire, going: ExitStack) -> Run:
    """Returns the run as it ended. `going` is what `ledger.begin` gave."""
    name, action, values = fire.trigger.name, fire.trigger.action, _values(fire)
    with going:
        try:
            succeeded, detail = _act(project, fire, values)
        except Exception as error:
            logging.debug("the trigger %s failed", name, exc_info=True)
            succeeded, detail = False, str(error)
        run = fire.run._replace(outcome="ok" if succeeded else "failed", detail=detail)
        ledger.runs(project, name).update(run.id, outcome=run.outcome, detail=detail)
    logging.info("trigger %s: %s: %s", name, run.outcome, one_line(detail))
    if action.notify_on_complete:
        said = filled(action.notify_message, values) or f"Trigger {name}: {one_line(detail)}"
        try:
            notify.send(project, said + ("" if succeeded else " (failed)"), priority=action.notify_priority)
        except PawError as error:
            logging.warning("trigger %s: %s", name, error)
    return run


def _values(fire: Fire) -> dict[str, str]:
    zone = fire.trigger.schedule and schedule.zone(fire.trigger.schedule)
    now, due = (datetime.fromtimestamp(int(at)).astimezone(zone) for at in (fire.run.at, fire.due))
    values = {"name": fire.trigger.name, "date": str(now.date()), "datetime": now.isoformat()}
    values["fire_time"] = due.isoformat()
    if fire.agent:
        values |= {
            "session_name": fire.agent.label,
            "worktree_path": fire.agent.path,
            "changed_files": listed([one_line(path) for path in fire.paths], MAX_NAMED),
            "change_count": str(len(fire.paths)),
        }
    return values


def _act(project: Project, fire: Fire, values: dict[str, str]) -> tuple[bool, str]:
    """Whether it succeeded, and what there is to say of it."""
    trigger, action = fire.trigger, fire.trigger.action
    if action.type == "scenario":
        from paw.automation.scenarios import file, start

        path = file.named(str(action.scenario))
        start.start(file.read(path), str(path), project.root)
        return True, f"started the scenario {action.scenario}"
    if action.type == "session":
        home = Project.find(catalogue.folder(project, action.repo)) if action.repo else project
        prompt = filled(action.prompt, values) + _reporting(action, values)
        return True, spawned.start(project, project if home.key == project.key else home, trigger, prompt, fire.agent)
    succeeded, text = _command(project, fire, values) if action.command else (True, filled(action.body, values))
    try:
        _deliver(project, trigger, values, text)
    except PawError as error:
        return False, f"not delivered: {error}\n{text}"
    return succeeded, text


def _command(project: Project, fire: Fire, values: dict[str, str]) -> tuple[bool, str]:
    action = fire.trigger.action
    folder = fire.agent.worktree if fire.agent else catalogue.folder(project, action.repo)
    argv = template.shell(action.command, values, fire.paths)
    env = environment.inherited() | template.variables(values) | {ledger.MARK: fire.run.id}
    if action.sandbox and not project.config.sandbox.enabled:
        raise PawError("action.sandbox = true needs `[sandbox] enabled = true`, so the command was not run")
    blocks_network = action.sandbox_config and action.sandbox_config.network.block
    if blocks_network and (action.sandbox is False or not project.config.sandbox.enabled):
        raise PawError("only the sandbox can block the network, and it is off, so the command was not run")
    if action.sandbox is not False:
        argv = confine.gate(project, folder, argv, env, action.sandbox_config)
    with _places, tempfile.TemporaryFile() as output:
        try:
            code = run_logged(argv, output, cwd=folder, env=env, timeout=seconds(action.timeout))
            verdict = f"exit {code}" if code else ""
        except TimedOut:
            verdict = f"timed out after {action.timeout}"
        end = files.tail(output, MAX_OUTPUT)
    tail = plain(end.decode(errors="replace")).rstrip()
    lines = [verdict and f"[{verdict}]", "[earlier output is left out]" * (len(end) == MAX_OUTPUT), tail]
    return not verdict, "\n".join(filter(None, lines))


def _deliver(project: Project, trigger: Trigger, values: dict[str, str], text: str) -> None:
    """A command that succeeds in silence has nothing to deliver."""
    if not text.strip():
        return
    deliver, sender = trigger.action.deliver, f"trigger:{trigger.name}"
    if deliver.store:
        key = filled(deliver.store, values)
        Store(None if key.startswith("shared:") else project.db).put(key.removeprefix("shared:"), text, sender)
    if deliver.topic:
        topics.publish(project, filled(deliver.topic, values), text, sender)
    if deliver.inbox in ("orchestrator", SUPERVISOR):
        notices.post(project, sender, SUPERVISOR, text)
    elif deliver.inbox:
        home, agent = _recipient(project, trigger, filled(deliver.inbox, values))
        notices.post(home, sender, agent.id, text)
        notices.rouse(home, [agent.id], resume=deliver.wake)


def _recipient(project: Project, trigger: Trigger, name: str) -> tuple[Project, Agent]:
    """A scenario's trigger reaches the members in its other repositories too."""
    if scenario := trigger.name.rpartition("/")[0]:
        from paw.automation.scenarios import control, records

        for home, part in control.find(scenario):
            for member, agent in records.team(home, part):
                if agent and member.name == name:
                    return home, agent
    return project, project.agent(name)


def _reporting(action: Action, values: dict[str, str]) -> str:
    """An agent's result is its own to deliver, so it is told how."""
    inbox, topic, store = (filled(place or "", values) for place in action.deliver[:3])
    shared = ["--shared"] * store.startswith("shared:")
    commands = [
        inbox and ["msg", "send", SUPERVISOR if inbox == "orchestrator" else inbox],
        topic and ["msg", "pub", "--topic", topic],
        store and ["store", "put", *shared, store.removeprefix("shared:")],
    ]
    lines = "".join(f"\ngit paw {shlex.join(words)} --file FILE" for words in commands if words)
    return lines and f"\n\nWhen you have finished, write your result to a file and deliver it with:{lines}"
