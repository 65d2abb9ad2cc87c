"""Reads the selected agent's dialog, conversation or screen, in a thread of its own."""

import re
import threading
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from paw.ai_clis.transcripts import records
from paw.ai_clis.transcripts.history import Turn
from paw.dashboard.cells import Span
from paw.dashboard.picture import Row
from paw.dashboard.styles import FAINT
from paw.delivery import dialogs
from paw.delivery.dialogs import Dialog
from paw.errors import PawError
from paw.ops import output
from paw.panes.live import UNREACHABLE
from paw.state.model import Agent
from paw.state.project import Project
from paw.status import conversation
from paw.status.agents import AgentStatus
from paw.system.text import one_line

MAX_LINES = 2000
POLL_SECONDS = 1.0  # neither a screen nor a transcript announces that it has changed
_SUBJECTS = ("command", "cmd", "file_path", "filePath", "path", "pattern", "url", "query", "description")


class Preview(NamedTuple):
    key: str  # of its row
    kind: str  # dialog, conversation, screen, task or report
    lines: Sequence[Span]
    dialog: Dialog | None = None


class Previewer:
    """`changed` is called whenever `preview` has."""

    def __init__(self, changed: Callable[[], None]) -> None:
        self.preview: Preview | None = None
        self._changed = changed
        self._row: Row | None = None
        self._asked = threading.Event()
        self._reader = Reader()
        threading.Thread(target=self._run, daemon=True).start()

    def follow(self, row: Row | None) -> None:
        """Keep the preview of this row current; with None, rest."""
        is_news = _progress(row) != _progress(self._row)
        self._row = row
        if is_news:
            self._asked.set()

    def _run(self) -> None:
        pause = None
        while True:
            self._asked.wait(pause)
            self._asked.clear()
            row = self._row
            began = time.monotonic()
            preview = self._reader.read(row) if row else None
            if preview != self.preview:
                self.preview = preview
                self._changed()
            pause = None
            if row and _may_change(row):
                pause = max(POLL_SECONDS, 20 * (time.monotonic() - began))  # a long transcript is read less often


class Reader:
    """Makes previews. It remembers the last conversation, which is slow to parse."""

    def __init__(self) -> None:
        self._stamp = ""  # of the transcript that `_said` was read from
        self._said: list[Span] = []

    def read(self, row: Row) -> Preview:
        try:
            dialog = dialog_of(row)
            if dialog:
                return Preview(row.key, "dialog", dialog_lines(dialog), dialog)
            kind, lines = self._conversation_or_screen(row)
        except Exception as error:  # shown, since a preview that silently stood still would mislead
            return Preview(row.key, "screen", [Span(str(error), "red")])
        for question in row.questions.values():
            lines = [*lines, Span(""), *_styled(f"Question: {question.text}", "bold_yellow")]
        return Preview(row.key, kind, lines)

    def _conversation_or_screen(self, row: Row) -> tuple[str, list[Span]]:
        project, caller = row.repository
        if not row.agent:
            return "report", [] if row.questions else _styled(row.remark, "")
        if row.status and row.state == UNREACHABLE:
            return "report", _last_known(row.status)
        said = self._conversation(project, row.agent)
        if said and row.state not in ("exited", "starting"):  # then its screen says what is the matter
            return "conversation", said
        try:
            printed = output.latest(project, caller, row.agent, MAX_LINES).lines
        except PawError:  # it has no pane or log, as while it is queued
            task = project.tasks.get(row.agent.id)
            return "task", _styled(task.prompt if task else "", "cyan")
        return "screen", [Span(line) for line in printed]

    def _conversation(self, project: Project, agent: Agent) -> list[Span]:
        """Return the saved conversation, which is parsed again only if it has changed."""
        recent = conversation.recent(project, agent, MAX_LINES, self._stamp)
        if not recent:
            return []
        if recent.turns is not None:
            self._said = conversation_lines(recent.turns)
            self._stamp = recent.stamp
        return self._said


def dialog_of(row: Row) -> Dialog | None:
    """Read the dialog at which a row's agent waits, as it is at this moment."""
    if not row.agent or not row.at_dialog:
        return None
    return dialogs.present(row.repository.project, row.agent)


def dialog_lines(dialog: Dialog) -> list[Span]:
    """Return a dialog's screen without its blank lines, and with the choices picked out."""
    lines = []
    for line in dialog.lines:
        if not line.strip(" │┃"):
            continue
        numbered = re.match(r"\W*(\d)[.)\]]\s", line)
        if numbered and numbered[1] in dialog.choices:
            lines.append(Span(line, "bold_yellow"))
        else:
            lines.append(Span(line))
    return lines


def conversation_lines(turns: Sequence[Turn]) -> list[Span]:
    """Lay out the end of a conversation. Each use of a tool gets one line."""
    lines: list[Span] = []
    for turn in turns[-MAX_LINES:]:
        if turn.role == "tool":
            lines.append(Span(f"· {one_line(turn.tool, 40)} {_subject(turn)}", FAINT))
        elif turn.role == "user":
            if lines:
                lines.append(Span(""))
            lines += [Span(f"> {line}", "cyan") for line in turn.text.strip().split("\n")]
        else:
            lines += _styled(turn.text.strip(), "")
    return lines[-MAX_LINES:]


def _last_known(status: AgentStatus) -> list[Span]:
    """Return what can be shown of an agent whose host is out of reach."""
    said = [*_styled(status.reply.text, ""), Span("")] if status.reply.text else []
    advice = "Its agents carry on there, and what you tell them is delivered once it answers."
    return [*said, Span(one_line(status.host_trouble, 500), "yellow"), Span(advice, FAINT)]


def _subject(turn: Turn) -> str:
    """Return the argument that says most of what a tool was used for."""
    arguments = records.parse(turn.text)
    for name in _SUBJECTS:
        subject = records.get(str, arguments, name)
        if subject:
            return one_line(subject, 100)
    return one_line(turn.text, 100)


def _styled(text: str, style: str) -> list[Span]:
    return [Span(line, style) for line in text.split("\n")]


def _progress(row: Row | None) -> object:
    """Return what differs whenever there is something new to read of a row."""
    if not row:
        return None
    reply = row.status.reply.text if row.status else ""
    return row.key, row.state, row.since, row.remark, reply


def _may_change(row: Row) -> bool:
    """Say whether a row's agent may be writing. A CLI goes on for a moment after it has reported the end of a turn."""
    has_just_changed = time.time() - row.since < 3 * POLL_SECONDS
    return has_just_changed or row.at_dialog or row.state in ("working", "starting", "unknown")
