"""The permission prompts that a drive loop left to a person, so that they can allow those that recur."""

import json
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from paw.errors import UsageError
from paw.state.model import Agent
from paw.state.project import Project
from paw.system import checkouts, files
from paw.system.text import stamp


class Pattern(NamedTuple):
    pattern: str
    times: int
    suggested_target: str
    first_seen: str
    last_seen: str


def log_file(project: Project, session: str) -> Path:
    return files.inside(project.root, _log_name(session))


def _log_name(session: str) -> str:
    if "/" in session:
        raise UsageError(f"'{session}' is not the name of a session")
    return f".git-paw/sessions/{session}.manual-approvals.jsonl"


def record(project: Project, agent: Agent, pattern: str) -> Pattern:
    """Log one prompt, and return what is now known of its pattern."""
    session = project.require_session().name
    now = stamp()
    earlier = {one.pattern: one for one in tally(project, session)}
    known = earlier.get(pattern)
    entry = {"timestamp": now, "agent_id": agent.id, "pattern": pattern, "first_seen": not known}
    with checkouts.open_file(project.root, _log_name(session), "ab", 0o600) as file:  # a command may hold a secret
        file.write(json.dumps(entry).encode() + b"\n")
    if known:
        return known._replace(times=known.times + 1, last_seen=now)
    return Pattern(pattern, 1, _target(pattern, [project.name, agent.branch]), now, now)


def tally(project: Project, session: str) -> list[Pattern]:
    """Count the logged prompts by pattern, the most frequent first."""
    names = [project.name] + [agent.branch for agent in project.agents.all()]
    found = []
    for pattern, moments in _moments(project, session).items():
        found.append(Pattern(pattern, len(moments), _target(pattern, names), min(moments), max(moments)))
    return sorted(found, key=lambda one: (-one.times, one.pattern))


def _moments(project: Project, session: str) -> dict[str, list[str]]:
    """Read when each pattern was prompted for."""
    text = checkouts.read_text(project.root, _log_name(session)) or ""
    moments: dict[str, list[str]] = {}
    for line in text.split("\n"):
        with suppress(ValueError, LookupError, TypeError):  # a crash may cut a line short
            entry = json.loads(line)
            moment = str(entry["timestamp"])
            moments.setdefault(str(entry["pattern"]), []).append(moment)
    return moments


def _target(pattern: str, names: list[str]) -> str:
    """Suggest the project's allowlist for a pattern that has one of its names or paths, or else the user's."""
    if " ./" in f" {pattern}" or ".git-paw/" in pattern:
        return "project-allowlist"
    words = f" {pattern} ".replace("/", " ").replace("=", " ")
    for name in names:
        spaced = name.replace("/", " ")
        if f" {spaced} " in words or f" {spaced}-" in words:
            return "project-allowlist"
    return "user-allowlist"
