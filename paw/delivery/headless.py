"""Runs an agent's CLI once, with nobody at the keyboard, and keeps what came of it.

A CLI that speaks the Agent Client Protocol is run by acp_runner.py, which keeps each turn in the same way.
"""

import json
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from paw.agent import conversation
from paw.ai_clis import failures, hooks, registry, streams
from paw.ai_clis.streams import Outcome, Stream
from paw.ai_clis.transcripts.records import lines
from paw.ai_clis.transcripts.tokens import Usage
from paw.branches import finish
from paw.delivery import activity
from paw.errors import PawError
from paw.state.agents import ActivityChanges
from paw.state.model import Agent
from paw.state.project import Project
from paw.system import files
from paw.system.run import started
from paw.system.text import one_line

Show = Callable[[str], object]


def log_file(project: Project, agent: Agent) -> Path:
    return project.agent_folder(agent.id) / "output.log"


def result(project: Project, agent: Agent) -> Outcome | None:
    """Return what came of an agent's headless run, once that is over."""
    path = _result_file(project, agent)
    if not path.exists():
        return None
    outcome = Outcome(**json.loads(path.read_bytes()))
    return outcome._replace(usage=outcome.usage and Usage(*outcome.usage), denied=tuple(outcome.denied))


def run(project: Project, agent: Agent, argv: Sequence[str], show: Show) -> Outcome:
    """Run the CLI to its end, giving `show` each piece of its log. If it succeeds, its work is committed and done."""
    stream = streams.BY_FORMAT[registry.profile(project.config, agent.cli).transcript_format]()
    project.agents.update_activity(agent.id, **activity.becoming(agent, "working"))
    with logged(project, agent, show) as say:
        outcome = stream.finish(1)
        try:
            outcome = stream.finish(_follow(project, agent, argv, stream, say))
            if not outcome.failed:
                outcome = conclude(project, agent, outcome, say)
        except (PawError, OSError) as error:
            outcome = outcome._replace(error=str(error))
        except KeyboardInterrupt:
            outcome = outcome._replace(error="interrupted")
        record_end(project, agent, outcome, stream.reported_error, say)
    return outcome


@contextmanager
def logged(project: Project, agent: Agent, show: Show) -> Iterator[Show]:
    """Yield a function that shows text and also adds it to the agent's log."""
    with log_file(project, agent).open("a", buffering=1, encoding="utf-8") as log:

        def say(text: str) -> None:
            log.write(text)
            show(text)

        yield say


def conclude(project: Project, agent: Agent, outcome: Outcome, say: Show) -> Outcome:
    """Commit the work and declare it done. Return the outcome, which is a failure if that could not be done."""
    try:
        _commit_and_finish(project, agent, outcome, say)
    except (PawError, OSError) as error:
        return outcome._replace(error=str(error))
    return outcome


def record_end(project: Project, agent: Agent, outcome: Outcome, reported_error: str, say: Show) -> None:
    """Record that the agent has stopped working, and how. `reported_error` is one that its CLI gave."""
    note = _note(outcome)
    say(f"[git-paw] {note}\n")
    files.write(_result_file(project, agent), json.dumps(outcome._asdict()), 0o600)
    now = time.time()
    # Not `becoming`: the CLI's own hooks may have counted this turn already.
    over: ActivityChanges = {"state": "idle", "waiting_for": None, "since": now, "turns": agent.activity.turns + 1}
    if reported_error:
        over |= activity.cut_off(failures.described(reported_error))
    with project.db.transaction():
        project.agents.update_work(agent.id, note=note, note_until=None)
        project.agents.update_activity(agent.id, **over)


def _follow(project: Project, agent: Agent, argv: Sequence[str], stream: Stream, say: Show) -> int:
    """Run the CLI, which inherits the pipe that holds its prompt, and return its exit status."""
    known = None
    with started(argv, cwd=agent.worktree, stdin=None, stderr=subprocess.STDOUT) as process:
        assert process.stdout
        for line in lines(process.stdout):
            say(stream.feed(line))
            told = hooks.conversation_id(stream.conversation_id)
            if told and told != known:
                known = told
                with project.db.transaction():
                    conversation.note(project, project.fresh(agent), known)
        return process.wait()


def _commit_and_finish(project: Project, agent: Agent, outcome: Outcome, say: Show) -> None:
    """Commit and declare done on its behalf: nobody was there to allow it either."""
    from paw.branches import committer

    task = project.tasks.get(agent.id)
    subject = one_line(task.prompt.strip().partition("\n")[0], 72) if task else ""
    message = f"{subject or agent.branch}\n\n{outcome.text}"
    say(f"[git-paw] {committer.commit(project, agent, message)}\n")
    finish.declare(project, agent)


def _note(outcome: Outcome) -> str:
    if outcome.failed:
        return one_line(f"failed: {outcome.error}")
    refused = ""
    if outcome.denied:
        tools = ", ".join(dict.fromkeys(outcome.denied))
        refused = f" without {tools}, which needed approval"
    return one_line(f"finished{refused}: {outcome.text}".rstrip(": "))


def _result_file(project: Project, agent: Agent) -> Path:
    return project.agent_folder(agent.id) / "result.json"
