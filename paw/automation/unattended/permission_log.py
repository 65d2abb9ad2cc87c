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
    """Returns what is now known of the pattern."""
    session, now = project.require_session().name, stamp()
    known = next((one for one in tally(project, session) if one.pattern == pattern), None)
    entry = {"timestamp": now, "agent_id": agent.id, "pattern": pattern, "first_seen": not known}
    with checkouts.open_file(project.root, _log_name(session), "ab", 0o600) as file:  # a command may hold a secret
        file.write(json.dumps(entry).encode() + b"\n")
    if known:
        return known._replace(times=known.times + 1, last_seen=now)
    return Pattern(pattern, 1, _target(pattern, [project.name, agent.branch]), now, now)


def tally(project: Project, session: str) -> list[Pattern]:
    """The most frequent first."""
    seen: dict[str, list[str]] = {}
    text = checkouts.read_text(project.root, _log_name(session)) or ""
    for line in text.split("\n"):
        with suppress(ValueError, LookupError, TypeError):  # a crash may cut a line short
            entry = json.loads(line)
            pattern, moment = str(entry["pattern"]), str(entry["timestamp"])
            seen.setdefault(pattern, []).append(moment)
    names = [project.name, *(agent.branch for agent in project.agents.all())]
    found = (Pattern(text, len(at), _target(text, names), min(at), max(at)) for text, at in seen.items())
    return sorted(found, key=lambda one: (-one.times, one.pattern))


def _target(pattern: str, names: list[str]) -> str:
    spaced = f" {pattern} ".replace("/", " ").replace("=", " ")
    named = any(f" {name.replace('/', ' ')}{end}" in spaced for name in names for end in " -")
    return "project-allowlist" if named or " ./" in f" {pattern}" or ".git-paw/" in pattern else "user-allowlist"
