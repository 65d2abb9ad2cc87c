"""Operations that only the dashboard and the web page ask for."""

from paw.delivery import dialogs, services
from paw.errors import Forbidden
from paw.mail import board
from paw.ops import prompts, reports
from paw.ops.operation import operation
from paw.panes.live import Presence
from paw.state.caller import Caller
from paw.state.model import SUPERVISOR, Agent
from paw.state.project import Project


@operation("person", "reads", "steer the whole session")
def enter(project: Project, caller: Caller) -> Caller:
    """Return the caller of the dashboard's keys. They act from the main checkout, wherever it was opened."""
    return Caller(SUPERVISOR, "owner", caller.is_ai, project.root)


@operation("person", "reads", "steer every session")
def enter_everywhere(project: Project | None, caller: Caller) -> None:
    """Let the caller open a dashboard that belongs to no repository."""


@operation("human", "reads", "serve the web page")
def open_page(project: Project | None, caller: Caller) -> None:
    """Let the caller serve the page. Whoever holds its key acts as the person, in every repository."""


@operation("owner", "writes", "answer a question")
def answer_question(project: Project, caller: Caller, agent: Agent | None, question: board.Question, text: str) -> str:
    """Answer a question of an agent's, or with None of another member's, and say what became of the answer."""
    asker = agent.branch if agent else question.agent_id
    seq = reports.answer(project, caller, asker, text, question.text).seq
    if not agent or not seq:
        return "published"
    return prompts.await_delivery(project, caller, agent, seq).summary


@operation("owner", "writes", "answer a dialog")
def answer_dialog(project: Project, caller: Caller, agent: Agent, shown: dialogs.Dialog, key: str) -> str:
    """Give the person's choice to the dialog that they were shown, and return the choice in its words."""
    if caller.is_ai:
        raise Forbidden("only the person may answer a dialog in this way")
    return dialogs.answer(project, agent, shown, key)


@operation("owner", "destroys", "dismiss a question")
def dismiss(project: Project, caller: Caller, key: str) -> None:
    """Take a question off the board without answering it."""
    board.questions(project).delete(key)


@operation("owner", "writes", "start the broker")
def revive_broker(project: Project, caller: Caller, here: Presence) -> None:
    """Start a broker that has died, unless the session wants none."""
    services.ensure_delivery(project, here)
