"""Tools that compare, test and land the agents' work."""

import logging

from paw.land import land as landing
from paw.land import verify as verifying
from paw.mcp.checkout import MAX_BYTES
from paw.mcp.tool import Answer, owner_runs_gates, reads
from paw.radar import changes, conflicts
from paw.radar.compare import scan
from paw.state.project import Project


@reads
def get_conflicts(project: Project) -> Answer:
    """What the broker has warned agents of: intents that meet, work that does not merge, and edits of owned files."""
    notices = conflicts.notices(project).items()
    return {
        "conflicts": [
            {
                "shape": key.split()[0].replace("-", "_"),
                "branches": notice.parties,
                "files": notice.files,
                "detected_at": int(notice.since),
            }
            for key, notice in notices.items()
        ]
    }


@reads
def radar(project: Project) -> Answer:
    """Trial-merge each agent's present work, committed or not, with each other agent's and with its base."""
    report = scan(project)
    overlaps = [{"branches": found.branches, "files": found.files} for found in report.overlaps]
    return {"conflicts": report.conflicts, "overlaps": overlaps, "unread": report.unread}


@reads
def get_changes(project: Project, agent: str | None = None, patch: bool = True) -> Answer:
    """All that an agent, by default this one, has changed since its base, uncommitted work included."""
    found = changes.summary(project, project.agent(agent), patch)
    text = found.diff
    return found._asdict() | {"diff": text and text[:MAX_BYTES], "truncated": len(text or "") > MAX_BYTES}


@owner_runs_gates
def verify(project: Project, agents: list[str] | None = None) -> Answer:
    """Run the gates on these agents' commits, or on all, merged with their base. A failure goes back to its agent."""
    verdicts = verifying.verify(project, None if agents is None else project.agents_named(agents), logging.info)
    return {"verdicts": [verdict._asdict() | {"passed": verdict.passed} for verdict in verdicts]}


@owner_runs_gates
def land(
    project: Project,
    agents: list[str] | None = None,
    into: str | None = None,
    squash: bool = False,
    remove: bool = False,
    dry_run: bool = False,
) -> Answer:
    """Merge these agents' branches, or all that are done, if they pass the gates together. Nothing is pushed."""
    options = landing.Options(into=into, squash=squash, remove=remove, dry_run=dry_run)
    return landing.land(
        project, None if agents is None else project.agents_named(agents), options, logging.info
    )._asdict()
