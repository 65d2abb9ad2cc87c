"""Opens a member's questions, and decides which of them an answer closes."""

import hashlib
import time

from paw.mail import board, log
from paw.mail.log import Envelope
from paw.state.model import SUPERVISOR
from paw.state.project import Project


def ask(project: Project, envelope: Envelope, sender: str) -> int:
    """Log a question and return its sequence number. One that is open already is not put to the person again."""
    text = envelope["payload"]["question"]
    key = hashlib.blake2s(ascii((sender, text)).encode()).hexdigest()
    if board.questions(project).get(key):
        return log.append(project.db, envelope, sender, None)
    seq = log.append(project.db, envelope, sender, SUPERVISOR)
    board.questions(project).put(key, board.Question(sender, text, seq, time.time()))
    return seq


def of(project: Project, member: str) -> dict[str, board.Question]:
    """Return a member's open questions, by key."""
    every = board.questions(project).items()
    return {key: question for key, question in every.items() if question.agent_id == member}


def close(project: Project, member: str, about: str | None) -> None:
    """Close the question that an answer is `about`. An answer that names none is for all of them."""
    if about is None:
        board.close_questions(project, member)
        return
    key = _named(project, member, about)
    if key:
        board.questions(project).delete(key)


def _named(project: Project, member: str, about: str) -> str | None:
    """Find the open question that `about` quotes, whole or in part. In doubt, none is closed."""
    texts = {key: question.text for key, question in of(project, member).items()}
    for key, text in texts.items():
        if text == about:
            return key
    quoted = [key for key, text in texts.items() if _quotes(about, text)]
    if quoted:
        return quoted[0] if len(quoted) == 1 else None
    if len(texts) == 1 and not _quotes_an_old_one(project, member, about):
        return next(iter(texts))  # it is the only one, put in other words
    return None


def _quotes_an_old_one(project: Project, member: str, about: str) -> bool:
    for entry in log.latest(project.db, log.PAGE, ["agent.question"]):
        question = entry.envelope["payload"]["question"]
        if entry.sender == member and _quotes(about, question):
            return True
    return False


def _quotes(about: str, question: str) -> bool:
    """Say whether `about` is part of the question, whatever its case and spacing."""
    return " ".join(about.casefold().split()) in " ".join(question.casefold().split())
