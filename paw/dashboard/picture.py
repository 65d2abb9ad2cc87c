"""What the dashboard knows at one moment: the rows and messages of one repository, or of several."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from paw.dashboard.messages import Message
from paw.mail import board
from paw.panes.live import Presence
from paw.state.caller import Caller
from paw.state.model import SUPERVISOR, Agent
from paw.state.project import Project
from paw.status import wording
from paw.status.agents import AgentStatus


class Repository(NamedTuple):
    """A project, and who the dashboard's keys are to it."""

    project: Project
    caller: Caller


class Row(NamedTuple):
    """An agent, a member that only reports to the broker, or a question that is no agent's."""

    repository: Repository
    key: str  # no other row has it, in any repository
    label: str
    state: str
    remark: str
    since: float
    urgent: bool = False
    cli: str = ""
    status: AgentStatus | None = None
    questions: Mapping[str, board.Question] = {}

    @property
    def agent(self) -> Agent | None:
        return self.status.agent if self.status else None

    @property
    def at_dialog(self) -> bool:
        return bool(self.status and self.status.waiting_on == "dialog")

    @property
    def unread(self) -> bool:
        return bool(self.status and self.status.reply.unread)


class Health(NamedTuple):
    """How one session is doing."""

    here: Presence
    broker: str  # up, down, stopped, or off where the session has none
    wave: Mapping[str, int]


class Picture(NamedTuple):
    rows: Sequence[Row]
    messages: Sequence[Message]  # the newest first
    sessions: Mapping[Repository, Health]


def combined(pictures: Sequence[Picture]) -> Picture:
    """Make one picture of several, with all that needs a person first."""
    all_rows: list[Row] = []
    messages: list[Message] = []
    sessions: dict[Repository, Health] = {}
    for picture in pictures:
        all_rows += picture.rows
        messages += picture.messages
        sessions.update(picture.sessions)
    all_rows.sort(key=lambda row: not row.urgent)
    messages.sort(key=lambda message: message.entry.at, reverse=True)
    return Picture(all_rows, messages, sessions)


def rows(repository: Repository, agents: Sequence[AgentStatus]) -> list[Row]:
    """Put whatever needs a person first, then the supervisor, the agents and the other members."""
    project = repository.project
    agent_ids = {status.agent.id for status in agents}
    questions = board.questions(project).items()
    found = [_agent_row(repository, status, questions) for status in agents]
    for key, question in questions.items():
        if question.agent_id not in agent_ids:
            found.append(_review_row(repository, key, question))
    for member, report in board.roster(project).items().items():
        if member not in agent_ids:
            found.append(_member_row(repository, member, report))
    supervisor = _key(repository, SUPERVISOR)
    return sorted(found, key=lambda row: (not row.urgent, row.key != supervisor))


def _key(repository: Repository, name: str) -> str:
    return f"{repository.project.key} {name}"


def _agent_row(repository: Repository, status: AgentStatus, questions: Mapping[str, board.Question]) -> Row:
    agent = status.agent
    cut_off = status.interruption and status.state in ("idle", "unknown")
    return Row(
        repository,
        key=_key(repository, agent.id),
        label=agent.label,
        state="cut off" if cut_off else status.state,
        remark=wording.remark(status),
        since=status.state_since,
        urgent=status.needs_person,
        cli=agent.cli,
        status=status,
        questions={key: question for key, question in questions.items() if question.agent_id == agent.id},
    )


def _review_row(repository: Repository, key: str, question: board.Question) -> Row:
    return Row(
        repository,
        key=_key(repository, key),
        label=question.agent_id,
        state="review",
        remark=question.text,
        since=question.at,
        urgent=True,
        questions={key: question},
    )


def _member_row(repository: Repository, member: str, report: board.Row) -> Row:
    remark = ": ".join(filter(None, [report.phase, report.message]))
    return Row(repository, _key(repository, member), member, report.status, remark, report.seen_at, cli=report.cli)
