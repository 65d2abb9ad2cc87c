"""The table of agents. Each part of an agent has its own typed update, so that one owner cannot undo another's."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, TypedDict, Unpack

from paw.state import tables
from paw.state.database import Database, Table
from paw.state.model import Activity, ActivityState, Agent, Interruption, Launch, Phase, Work

_PARTS: dict[str, Any] = {"launch": Launch, "activity": Activity, "work": Work}
# An agent is stored as one flat object. These fields have a longer name there.
_STORED_AS = {
    ("launch", "id"): "launch",
    ("launch", "at"): "launched_at",
    ("activity", "state"): "activity",
    ("activity", "since"): "activity_at",
}


class AgentChanges(TypedDict, total=False):
    path: str
    cli: str
    base: str
    start: str
    phase: Phase
    created_branch: bool
    created_worktree: bool
    rebase: bool
    name: str | None
    starred: bool
    parent: str | None
    after: Sequence[str]
    model: str | None
    headless: bool
    spec_id: str | None


class LaunchChanges(TypedDict, total=False):
    id: str | None
    at: float
    failure: str
    prompted: bool
    conversation: str | None
    conversations: Sequence[Sequence[str]]
    homes: Mapping[str, str]


class ActivityChanges(TypedDict, total=False):
    state: ActivityState
    since: float
    waiting_for: str | None
    hooked: bool
    halted: bool
    interrupted: Interruption | None
    interruption_detail: str
    turns: int
    relays: int


class WorkChanges(TypedDict, total=False):
    done_tip: str | None
    began_at: float
    done_at: float
    landed: bool
    rejected: Sequence[str]
    note: str
    note_until: float | None


class Agents(Table[Agent]):
    """By agent id. Each update returns the agent as it then is, or None if it is gone."""

    def __init__(self, db: Database) -> None:
        super().__init__(db, tables.AGENTS, Agent)

    def update(self, key: str, /, **changes: Unpack[AgentChanges]) -> Agent | None:  # type: ignore[override]
        return super().update(key, **changes)

    def update_launch(self, key: str, /, **changes: Unpack[LaunchChanges]) -> Agent | None:
        return self._update_part(key, "launch", changes)

    def update_activity(self, key: str, /, **changes: Unpack[ActivityChanges]) -> Agent | None:
        return self._update_part(key, "activity", changes)

    def update_work(self, key: str, /, **changes: Unpack[WorkChanges]) -> Agent | None:
        return self._update_part(key, "work", changes)

    def _update_part(self, key: str, part: str, changes: Mapping[str, object]) -> Agent | None:
        with self._db.transaction():
            agent = self.get(key)
            if not agent:
                return None
            changed = agent._replace(**{part: getattr(agent, part)._replace(**changes)})
            self.put(key, changed)
            return changed

    @staticmethod
    def _to_fields(value: Agent) -> dict[str, Any]:
        fields = value._asdict()
        parts = {part: fields.pop(part) for part in _PARTS}
        for part, values in parts.items():
            fields.update(zip(_stored_names(part).values(), values, strict=True))
        return fields

    @staticmethod
    def _from_fields(shape: Any, stored: dict[str, Any]) -> Agent:
        fields = {name: stored[name] for name in Agent._fields if name in stored}
        for part, part_shape in _PARTS.items():
            names = _stored_names(part)
            fields[part] = part_shape(**{name: stored[key] for name, key in names.items() if key in stored})
        return Agent(**fields)


@cache
def _stored_names(part: str) -> dict[str, str]:
    """Map the fields of one part of an agent, in their order, to the names that they are stored under."""
    return {name: _STORED_AS.get((part, name), name) for name in _PARTS[part]._fields}
