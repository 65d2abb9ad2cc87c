"""How many tokens each agent has used, over every conversation that it has had.

The ledger holds one row for each model response, owned by the conversation that showed it first. Agents
are read oldest first, so what a fork copied stays its parent's. It is a database of its own: filling it
takes seconds, and must neither hold up the session's nor ring its bell.
"""

import json
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any, NamedTuple

from paw.ai_clis import registry
from paw.ai_clis.transcripts import readers
from paw.ai_clis.transcripts.tokens import Usage, add_up
from paw.delivery import headless
from paw.errors import PawError
from paw.link import gathering, records
from paw.link.calls import Remote
from paw.state import tables
from paw.state.model import Agent
from paw.state.project import Project

_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS conversations (
    number INTEGER PRIMARY KEY, id TEXT UNIQUE, cursor TEXT, usage TEXT, approximate
);
CREATE TABLE IF NOT EXISTS responses (
    id TEXT PRIMARY KEY, owner, input, output, cache_read, cache_write
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS responses_by_owner ON responses (owner, input, output, cache_read, cache_write);
"""
_ENTER = """
INSERT INTO responses VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET
(input, output, cache_read, cache_write) = (excluded.input, excluded.output, excluded.cache_read, excluded.cache_write)
WHERE owner = excluded.owner
"""
_SUM = "SELECT total(input), total(output), total(cache_read), total(cache_write) FROM responses WHERE owner = ?"


class Count(NamedTuple):
    usage: Usage | None = None  # None: unknown
    approximate: bool = False  # there was more, which could not be read


class _Reported(NamedTuple):
    usage: Sequence[int]
    approximate: bool
    cost_usd: float | None = None


def counts(project: Project) -> dict[str, Count]:
    """Count each agent's tokens, by its id."""
    agents = project.agents.all()
    found = _on_hosts(project, agents)
    local = [agent for agent in agents if not agent.host]
    if local:
        with _ledger(project) as ledger:
            found |= {agent.id: _count(project, ledger, agent) for agent in local}
    return found


def _on_hosts(project: Project, agents: Sequence[Agent]) -> dict[str, Count]:
    """Ask the hosts that are connected. For the others, their last answer stands."""
    last = project.table(tables.HOSTED_TOKENS, _Reported)

    def ask(host: Remote, own: list[Agent]) -> None:
        with suppress(PawError):
            answer = host.run(_for_hub)
            for agent in own:
                if agent.id in answer and project.agents.get(agent.id):
                    last.put(agent.id, answer[agent.id])

    if not records.by_host(agents):
        return {}
    gathering.from_hosts(project, agents, ask)
    found = {}
    for agent_id, one in last.items().items():
        if len(one.usage) == len(Usage._fields):
            found[agent_id] = Count(Usage(*one.usage), one.approximate)
    return found


def _for_hub(project: Project) -> dict[str, _Reported]:
    """On a host: report on each agent that has spent something."""
    known = counts(project)
    reports = {}
    for agent in project.agents.all():
        count = known.get(agent.id, Count())
        dollars = cost(project, agent)
        if count.usage or dollars is not None:
            reports[agent.id] = _Reported(list(count.usage or ()), count.approximate, dollars)
    return reports


def cost(project: Project, agent: Agent) -> float | None:
    """Return the dollars that a headless run has reported. For a remote agent, `counts` fetches that."""
    if agent.host:
        reported = project.table(tables.HOSTED_TOKENS, _Reported).get(agent.id)
        return reported.cost_usd if reported else None
    result = headless.result(project, agent)
    return result.cost_usd if result else None


def before_removal(project: Project, agent: Agent) -> None:
    """Read an agent that has been forked one last time, or its forks would be charged for what they copied."""
    if not agent.host and any(task.fork_of == agent.id for task in project.tasks.all()):
        counts(project)


def compact(count: Count) -> str:
    """Write a count for a narrow column: 950, 12.4k, 1.2M~ or, where it is unknown, a dash."""
    if not count.usage:
        return "-"
    total = count.usage.total
    mark = "~" if count.approximate else ""
    for size, unit in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if total >= size * 0.99995:  # so that 999,950 is not 1000.0k
            return f"{total / size:.1f}{unit}{mark}"
    return f"{total}{mark}"


@contextmanager
def _ledger(project: Project) -> Iterator[sqlite3.Connection]:
    # Beside the agents' folders, so that it goes when they do.
    with project.lock("agents/tokens"), closing(sqlite3.connect(project.folder / "agents/tokens.db")) as ledger:
        ledger.executescript(_SCHEMA)
        yield ledger


def _count(project: Project, ledger: sqlite3.Connection, agent: Agent) -> Count:
    env = agent.environment
    parts = []
    for cli, conversation in _conversations(project, agent, env):
        reader = readers.of(registry.profile(project.config, cli))
        if reader and reader.usage and conversation:
            parts.append(_read_on(ledger, reader.usage, conversation, env))
        else:
            parts.append(Count(None, approximate=True))
    known = [part.usage for part in parts if part.usage]
    if known:
        return Count(add_up(known), any(part.approximate for part in parts))
    streamed = headless.result(project, agent)
    return Count(streamed and streamed.usage)


def _conversations(project: Project, agent: Agent, env: Mapping[str, str]) -> list[tuple[str, str | None]]:
    """List each CLI and conversation that an agent has had. None stands for one that cannot be read."""
    found: list[tuple[str, str | None]] = [(cli, past) for cli, past in agent.launch.conversations]
    reader = readers.of(registry.profile(project.config, agent.cli))
    if not reader:
        found.append((agent.cli, None))
    elif agent.launch.at and not (agent.activity.hooked or agent.headless) and reader.latest:
        # Codex chooses the id itself, and tells it only through hooks that the person may have declined.
        latest = reader.latest(agent.path, agent.launch.at, env)
        if latest:
            found.append((agent.cli, latest))
    return list(dict.fromkeys(found))


def _read_on(ledger: sqlite3.Connection, read: readers.CountUsage, conversation: str, env: Mapping[str, str]) -> Count:
    """Count what a transcript has gained since the last reading. One that has gone keeps its last count."""
    cursor, count = _last_reading(ledger, conversation)
    reading = read(conversation, env, cursor)
    if not reading:
        return count
    if not reading.messages and reading.cursor == cursor and reading.approximate == count.approximate:
        return count
    with ledger:
        ledger.execute("INSERT OR IGNORE INTO conversations (id) VALUES (?)", [conversation])
        [owner] = ledger.execute("SELECT number FROM conversations WHERE id = ?", [conversation]).fetchone()
        ledger.executemany(_ENTER, ((key, owner, *spent) for key, spent in sorted(reading.messages.items())))
        usage = Usage(*map(int, ledger.execute(_SUM, [owner]).fetchone()))
        ledger.execute(
            "UPDATE conversations SET cursor = ?, usage = ?, approximate = ? WHERE number = ?",
            (json.dumps(reading.cursor), json.dumps(usage), reading.approximate, owner),
        )
    return Count(usage, reading.approximate)


def _last_reading(ledger: sqlite3.Connection, conversation: str) -> tuple[Any, Count]:
    """Return the reader's cursor and the count up to there."""
    row = ledger.execute("SELECT cursor, usage, approximate FROM conversations WHERE id = ?", [conversation]).fetchone()
    if not row:
        return None, Count()
    cursor, usage, approximate = row
    return json.loads(cursor), Count(Usage(*json.loads(usage)), bool(approximate))
