"""What the selected agent is showing: its dialog, its conversation or its screen. A dialog can be answered."""

import os
import threading
from functools import lru_cache
from typing import Any

from paw.dashboard import preview
from paw.delivery.dialogs import Dialog
from paw.errors import PawError
from paw.ops import agents, dashboard
from paw.system.text import plain
from paw.web.board import Board, reply_id
from paw.web.calls import Call

MAX_LINES = 300
MAX_DIALOGS = 100


class Previews:
    def __init__(self, board: Board) -> None:
        self._board = board
        self._lock = threading.Lock()
        self._shown: dict[str, Dialog] = {}  # by the id that the page was given

    def read(self, call: Call) -> dict[str, Any]:
        row = self._board.row(call.text("row"))
        found = _reader_of(row.key).read(row._replace(questions={}))
        with self._lock:
            dialog = self._remembered(found.dialog) if found.dialog else None
        task = row.repository.project.tasks.get(row.agent.id) if row.agent else None
        return {
            "kind": found.kind,
            "lines": [(plain(line.text), line.style) for line in found.lines[-MAX_LINES:]],
            "dialog": dialog,
            "task": plain(task.prompt) if task else "",
        }

    def choose(self, call: Call) -> dict[str, str]:
        """Take a choice in the very dialog that the page showed."""
        dialog = self._shown.get(call.text("dialog"))
        if not dialog:
            raise PawError("that dialog has gone or changed, so nothing was sent")
        return {"said": plain(dashboard.answer_dialog(*call.subject, dialog, call.text("key")))}

    def mark_read(self, call: Call) -> None:
        """Take the unread mark off a reply, unless a newer one has come."""
        status = self._board.row(call.text("row")).status
        if status and reply_id(status.reply.text) == call.text("reply_id"):
            agents.mark_read(call.project, call.caller, status.agent, status.reply.text)

    def _remembered(self, dialog: Dialog) -> dict[str, Any]:
        """Keep a dialog, and describe it. One that is shown again keeps its id."""
        known = [dialog_id for dialog_id, other in self._shown.items() if other.identity == dialog.identity]
        dialog_id = known[0] if known else os.urandom(8).hex()
        self._shown[dialog_id] = dialog
        for oldest in list(self._shown)[:-MAX_DIALOGS]:
            del self._shown[oldest]
        return {"id": dialog_id, "choices": list(dialog.choices.items())}


@lru_cache(maxsize=8)
def _reader_of(row_key: str) -> preview.Reader:
    """Give each row a reader of its own, which remembers that row's conversation."""
    return preview.Reader()
