"""Sends a trigger's result to the store, topic and inbox that its `deliver` table names."""

import shlex

from paw.automation import notices
from paw.automation.triggers import catalogue
from paw.config.automation import Deliver, Trigger
from paw.mail import topics
from paw.mail.store import Store
from paw.state.model import SUPERVISOR, Agent
from paw.state.project import Project
from paw.system.text import filled

_SHARED = "shared:"  # before a key of the store that all repositories share


def send(project: Project, trigger: Trigger, values: dict[str, str], text: str) -> None:
    """Deliver a text. A command that succeeds in silence has nothing to deliver."""
    if not text.strip():
        return
    deliver = trigger.action.deliver
    sender = f"trigger:{trigger.name}"
    if deliver.store:
        key = filled(deliver.store, values)
        store = Store() if key.startswith(_SHARED) else Store(project.db)
        store.put(key.removeprefix(_SHARED), text, sender)
    if deliver.topic:
        topics.publish(project, filled(deliver.topic, values), text, sender)
    if deliver.inbox in ("orchestrator", SUPERVISOR):
        notices.post(project, sender, SUPERVISOR, text)
    elif deliver.inbox:
        home, agent = _recipient(project, trigger, filled(deliver.inbox, values))
        notices.post(home, sender, agent.id, text)
        notices.deliver(home, [agent.id], resume=deliver.wake)


def instructions(deliver: Deliver, values: dict[str, str]) -> str:
    """Return the end of a prompt that tells an agent how to deliver its own result."""
    commands = []
    if deliver.inbox:
        inbox = filled(deliver.inbox, values)
        commands.append(["msg", "send", SUPERVISOR if inbox == "orchestrator" else inbox])
    if deliver.topic:
        commands.append(["msg", "pub", "--topic", filled(deliver.topic, values)])
    if deliver.store:
        key = filled(deliver.store, values)
        flags = ["--shared"] if key.startswith(_SHARED) else []
        commands.append(["store", "put", *flags, key.removeprefix(_SHARED)])
    if not commands:
        return ""
    lines = "".join(f"\ngit paw {shlex.join(words)} --file FILE" for words in commands)
    return f"\n\nWhen you have finished, write your result to a file and deliver it with:{lines}"


def _recipient(project: Project, trigger: Trigger, name: str) -> tuple[Project, Agent]:
    """Find the agent of this name. A scenario's trigger reaches the members in its other repositories too."""
    scenario = catalogue.scenario_of(trigger)
    if scenario:
        from paw.automation.scenarios import control, records

        for home, part in control.find(scenario):
            for member, agent in records.team(home, part):
                if agent and member.name == name:
                    return home, agent
    return project, project.agent(name)
