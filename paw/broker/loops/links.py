"""Keeps a link process running for each host that has agents."""

from paw.link import calls
from paw.state.project import Project

CHECK_SECONDS = 3  # nothing announces the death of one


def run(project: Project) -> None:
    changed = True
    with project.db.listen() as bell:
        while True:
            if changed:
                hosts = {agent.host for agent in project.agents.all() if agent.host}
            for host in hosts:
                calls.ensure_link(project, host)
            changed = bell.wait(CHECK_SECONDS if hosts else None, gather=1)
