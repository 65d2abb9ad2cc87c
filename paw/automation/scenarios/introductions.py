"""Tells each member of a scenario who it is and who else is in the team, in words and as a JSON manifest."""

import json
from collections.abc import Sequence

from paw.automation import notices
from paw.automation.scenarios import records
from paw.automation.scenarios.file import Heading
from paw.automation.scenarios.seating import Seat
from paw.mail import topics
from paw.mail.store import Store
from paw.state.model import SUPERVISOR, Task

SENDER = "scenario"


def briefed_task(heading: Heading, seat: Seat, seats: Sequence[Seat]) -> Task:
    """Return a new member's task, with the briefing after its first prompt if it has one."""
    assert seat.task
    if not seat.entry.task:
        return seat.task
    return seat.task._replace(prompt=_briefing(heading, seat, seats))


def introduce(heading: Heading, seat: Seat, seats: Sequence[Seat]) -> None:
    """Give a member its manifest, and its briefing if no first prompt has carried that."""
    agent_id = seat.member.agent_id
    manifest = _manifest(heading, seat, seats)
    topics.send(seat.project, agent_id, manifest, SENDER, quiet=True)
    Store().put(records.manifest_key(seat.member), manifest, SENDER)
    had_first_prompt = seat.task and seat.entry.task
    if not had_first_prompt:
        briefing = _briefing(heading, seat, seats).strip()
        notices.post(seat.project, SENDER, agent_id, briefing, wakes=bool(seat.entry.task))
        notices.deliver(seat.project, [agent_id], resume=False)


def _briefing(heading: Heading, seat: Seat, seats: Sequence[Seat]) -> str:
    lines = [seat.entry.task, "", f"You are {_in_words(seat, seat)} in the scenario {heading.name}."]
    if heading.goal:
        lines.append(f"Its goal: {heading.goal}")
    others = [_in_words(other, seat) for other in seats if other.key != seat.key]
    if others:
        lines.append(f"The other members: {', '.join(others)}.")
    return "\n".join(lines)


def _in_words(seat: Seat, reader: Seat) -> str:
    text = seat.entry.name
    if seat.entry.role:
        text += f" ({seat.entry.role})"
    if seat.project is not reader.project:
        text += f" in {seat.project.root}"
    return text


def _manifest(heading: Heading, seat: Seat, seats: Sequence[Seat]) -> str:
    others = [other for other in seats if other.key != seat.key]
    manifest = {
        "version": 1,
        "scenario_id": seat.member.scenario,
        "scenario_name": heading.name,
        "goal": heading.goal,
        "you": _as_json(seat) | {"task": seat.entry.task},
        "siblings": [_as_json(other) | {"repo": str(other.project.root)} for other in others],
        "orchestrator": {"session_id": SUPERVISOR, "name": SUPERVISOR},
    }
    return json.dumps(manifest, indent=2, ensure_ascii=False)


def _as_json(seat: Seat) -> dict[str, str]:
    return {"name": seat.entry.name, "session_id": seat.member.agent_id, "role": seat.entry.role}
