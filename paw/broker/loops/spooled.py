"""Runs the helper calls that were left in checkouts: while no broker ran, or from inside a sandbox."""

import threading
import time
from contextlib import suppress
from pathlib import Path

from paw.broker import calls
from paw.delivery import spool
from paw.errors import PawError
from paw.mail import deliveries
from paw.ops import callers
from paw.state.model import SUPERVISOR, Agent
from paw.state.project import Project

# Looking into 26 folders costs less than keeping watches on folders that `git clean` may remove.
BRISK_SECONDS = 0.1  # while an agent is at work
CALM_SECONDS = 1.0
PATIENCE_SECONDS = 5  # a helper that has left its call in a file gives up soon after this


def run(project: Project) -> None:
    draining: dict[str, threading.Thread] = {}
    changed = True
    with project.db.listen() as bell:
        while True:
            if changed:
                agents = [agent for agent in project.agents.all() if not agent.host]
                places = {SUPERVISOR: str(project.root)} | {agent.id: agent.path for agent in agents}
                at_work = any(agent.launch.id and agent.activity.state in ("working", "waiting") for agent in agents)
                time.sleep(BRISK_SECONDS)  # a burst of changes is one piece of news
            for member, checkout in places.items():
                is_draining = member in draining and draining[member].is_alive()
                if not is_draining and spool.has_calls(checkout):
                    draining[member] = threading.Thread(
                        target=_drain, args=(project, member, Path(checkout)), daemon=True
                    )
                    draining[member].start()
            changed = bell.wait(BRISK_SECONDS if at_work else CALM_SECONDS)


def _drain(project: Project, member: str, checkout: Path) -> None:
    agent = project.agents.get(member)
    if agent:
        spool.absorb_hooks(project, agent)
    pending = spool.pending(checkout, ".call")
    # This is read before any call runs, so that a spooled `commit` does not outdate the `done` behind it.
    committed_at = _committed_at(project, agent) if agent and pending else 0
    for spooled in pending:
        caller = callers.of_member(member)._replace(outdated=committed_at > spooled.at)
        context = calls.Context(project, caller, PATIENCE_SECONDS)
        try:
            reply = calls.answer(context, spool.decode(spooled.body))
        except PawError:
            reply = calls.Reply(2, f"the call is unreadable, or larger than {spool.MAX_BYTES >> 20} MiB\n", 400)
        heard = spool.settle(checkout, spooled, f"{reply.text}{reply.status}")
        if agent and reply.exit_code and not heard:
            with suppress(PawError):  # its queue is full
                text = f"A call of yours that had been queued failed. {reply.text[:2000]}"
                deliveries.queue(project, member, text, member)


def _committed_at(project: Project, agent: Agent) -> float:
    """Return when an agent's branch last moved. A commit's own time is in whole seconds, and a reflog is optional."""
    ref = f"refs/heads/{agent.branch}"
    with suppress(OSError):
        return (project.common / "logs" / ref).stat().st_mtime
    return float(project.git.ask("log", "-1", "--no-show-signature", "--format=%ct", ref, "--") or 0)
