"""Operations that read what agents have printed, now and in recorded sessions."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from paw.errors import PawError
from paw.link import gathering, records
from paw.link.calls import Remote
from paw.ops.operation import operation
from paw.state.caller import Caller
from paw.state.model import Agent
from paw.state.project import Project
from paw.status import output
from paw.system import files

NO_RECORDINGS = "No log sessions found. Set `enabled = true` under [logging] to record the next one."
_LOGS = ".git-paw/logs"

Logs = dict[str, list[Path]]  # by branch, the older part first


class Recording(NamedTuple):
    session: str
    parts: list[Path]


@operation("family", "reads", "read the output of")
def latest(project: Project, caller: Caller, agent: Agent, lines: int) -> output.Output:
    """Read the end of an agent's output."""
    if agent.host:
        return output.last_lines(project, agent, lines)
    return output.read(project, agent, lines)


@operation("family", "reads", "read the output of")
def follower(project: Project, caller: Caller, agent: Agent, lines: int) -> list[str]:
    """Return the command that prints a remote agent's output, and keeps printing it."""
    from paw.panes import visits

    assert agent.host
    return visits.command(project, agent.host, ["logs", "--follow", f"--lines={lines}", "--", agent.branch], False)


@operation("anyone", "reads")
def recordings(project: Project, caller: Caller, session: str | None = None) -> dict[str, Logs]:
    """List the logs of one recorded session, or of all of them with the most recently written first."""
    sessions = _recorded_sessions(project.root)
    if not session:
        return sessions
    if session not in sessions:
        raise PawError(f"no logs of a session '{session}'; there are: {', '.join(sessions) or 'none'}")
    return {session: sessions[session]}


@operation("anyone", "reads")
def recording(project: Project, caller: Caller, branch: str, session: str | None = None) -> Recording:
    """Find a branch's log, by the branch or by the name of its file, in a session or in the most recent."""
    sessions = recordings(project, caller, session)
    if not sessions:
        raise PawError(NO_RECORDINGS)
    session, logs = next(iter(sessions.items()))
    wanted = branch.replace("--", "/")
    parts = logs.get(wanted) or logs.get(wanted.removesuffix(".log"))
    if not parts:
        raise PawError(f"no log of '{branch}' in {session}; there are: {', '.join(logs)}")
    return Recording(session, parts)


@operation("anyone", "reads")
def recorded_on_hosts(project: Project, caller: Caller) -> dict[str, list[str]]:
    """List, by session, the agents whose panes are recorded on the hosts that are connected."""
    found: dict[str, list[str]] = {}

    def ask(host: Remote, own: list[Agent]) -> None:
        recorded = host.run(_recorded_branches)
        branches = [agent.branch for agent in own if agent.branch in recorded]
        if branches:
            found.setdefault(project.require_session().name, []).extend(branches)

    gathering.from_hosts(project, project.agents.all(), ask)
    return found


@operation("anyone", "reads")
def replayer(project: Project, caller: Caller, branch: str, options: Sequence[str], terminal: bool) -> list[str] | None:
    """Return the command that replays a remote agent's log, or None if this is the branch of no remote agent."""
    for host, agents in records.by_host(project.agents.all()).items():
        if any(agent.branch == branch for agent in agents):
            from paw.panes import visits

            return visits.command(project, host, ["replay", *options, "--", branch], terminal)
    return None


def _recorded_branches(project: Project) -> list[str]:
    return [branch for logs in _recorded_sessions(project.root).values() for branch in logs]


def _recorded_sessions(root: Path) -> dict[str, Logs]:
    sessions: dict[str, Logs] = {}
    written: dict[str, float] = {}
    folder = root / _LOGS
    for path in [*folder.glob("*/*.log.1"), *folder.glob("*/*.log")]:
        if not path.is_file() or path.is_symlink():
            continue
        files.inside(root, str(path))
        session = path.parent.name
        branch = path.name.removesuffix(".1").removesuffix(".log").replace("--", "/")
        logs = sessions.setdefault(session, {})
        logs.setdefault(branch, []).append(path)
        written[session] = max(written.get(session, 0), path.stat().st_mtime)
    newest_first = sorted(written, key=written.__getitem__, reverse=True)
    return {session: dict(sorted(sessions[session].items())) for session in newest_first}
