"""Checks the other machines, as far as this one knows them. It dials none, since that may copy git-paw there."""

from collections.abc import Iterator

from paw.doctor.check import Check
from paw.link import records
from paw.state.project import Project
from paw.system.run import which
from paw.system.text import counted


def checks(project: Project) -> Iterator[Check]:
    """Check each host that is configured or has agents. For a person without hosts there is nothing to say."""
    staffed = records.by_host(project.agents.all())
    for name in dict.fromkeys([*project.config.hosts, *staffed]):
        yield _check(project, name, len(staffed.get(name, [])))


def _check(project: Project, name: str, agent_count: int) -> Check:
    host = project.config.hosts.get(name)
    agents = counted(agent_count, "agent")
    if not host:
        return Check(name, "fail", f"it has {agents}, and is not in your config", f"Run `git paw host add {name}`.")
    program = host.command[0] if host.command else "ssh"
    if not which(program):
        return Check(name, "fail", f"it is reached by {program}, which is not installed", f"Install {program}.")
    trouble = records.troubles(project, [name]).get(name)
    if not trouble:
        return Check(name, "ok", f"connected, with {agents}")
    session = project.session
    if agent_count and session and session.status != "stopped":
        remedy = "Its agents carry on, and git-paw redials. `git paw host list` tries now."
        return Check(name, "warn", f"it has {agents}, and is out of reach: {trouble}", remedy)
    return Check(name, "ok", "not in use now; `git paw host list` asks it what it has")
