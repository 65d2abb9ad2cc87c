"""What the review's keys ask for. Each acts on the commit that is on the screen, whatever the branch holds by now."""

from collections.abc import Callable
from functools import partial

from paw.dashboard.cells import Span
from paw.dashboard.line_editor import LineEditor
from paw.dashboard.review.rows import CODE, Row
from paw.dashboard.review.view import Prompt, View
from paw.errors import PawError
from paw.ops import review
from paw.review import patch
from paw.review.comments import Place
from paw.state.caller import Caller
from paw.state.model import Agent
from paw.state.project import Project
from paw.system.text import counted

_WITHDRAWN = "is no longer on its branch, and cannot land. u shows what the branch has now."


class Actions:
    def __init__(self, project: Project, caller: Caller, agent: Agent, redraw: Callable[[], None]) -> None:
        self._subject = (project, caller, agent)
        self._redraw = redraw
        self._searches: list[str] = []
        self.closed = False
        self.to_land: str | None = None  # the commit, once the person has said so
        standing = review.standing(*self._subject)
        reading = review.read(*self._subject, standing.tip, since_review=standing.review == "changed")
        self.view = View(standing, reading, review.uncommitted(*self._subject))

    def refresh(self) -> None:
        """Notice new commits, and comments that were written elsewhere. The commit on the screen stays."""
        before = self.view.standing
        self.view.standing = review.standing(*self._subject)
        if (before.comments, before.reviewed_tip) != (self.view.standing.comments, self.view.standing.reviewed_tip):
            self.view.lay_out()

    def content_of(self, file: patch.File) -> str:
        project, caller, _ = self._subject
        return review.content(project, caller, file.new)

    def close(self) -> None:
        self.closed = True

    def search(self) -> None:
        def begin(text: str) -> None:
            self._searches.append(text)
            self.view.search_for(text)

        self.view.prompt = Prompt("Search:", begin, LineEditor(history=self._searches))

    def comment(self) -> None:
        """Ask for a comment on the cursor's line, or for new words for the unsent comment under it."""
        view = self.view
        row = view.row
        if row and row.comment and not row.comment.sent_at:
            reword = partial(self._reword, row.comment.id)
            view.prompt = Prompt(f"{row.comment.where}:", reword, LineEditor(row.comment.text), is_comment=True)
            return
        if not row or row.file < 0:
            raise PawError("there is no line here to comment on")
        place = self._place_of(self._row_for_comment())
        question = f"Line {place.line}:" if place.line else "This file:"
        view.prompt = Prompt(question, partial(self._add, place), LineEditor(), is_comment=True)

    def delete_comment(self) -> None:
        row = self.view.row
        if not row or not row.comment or row.comment.sent_at:
            raise PawError("move to an unsent comment to delete it")
        comment_id = row.comment.id
        self.view.prompt = Prompt("Delete this comment?", lambda _: self._reword(comment_id, ""))

    def send(self) -> None:
        if not self.view.unsent:
            raise PawError("there is no unsent comment; c writes one")
        self.view.notice = Span("Sending…")
        self._redraw()
        sent = review.send(*self._subject, self.view.reading.tip)
        self.refresh()
        style = "bold_red" if sent.delivery.state == "dropped" else "green"
        self.view.notice = Span(f"{counted(sent.comments, 'comment')} in one message: {sent.delivery.summary}.", style)

    def approve(self) -> None:
        tip = review.approve(*self._subject, self.view.reading.tip)
        self.refresh()
        if review.is_withdrawn(*self._subject, tip):
            self.view.notice = Span(f"Approved {tip[:7]}, but it {_WITHDRAWN}", "yellow")
        else:
            self.view.notice = Span(f"Approved {tip[:7]}. L lands it.{self._left_out()}", "green")

    def land(self) -> None:
        def agree(_: str) -> None:
            self.to_land = self.view.reading.tip
            self.close()

        self.refresh()
        tip = self.view.reading.tip
        if review.is_withdrawn(*self._subject, tip):
            raise PawError(f"{tip[:7]} {_WITHDRAWN}")
        _, _, agent = self._subject
        self.view.prompt = Prompt(f"Land {tip[:7]} on {agent.base}?{self._left_out()}", agree)

    def switch_scope(self) -> None:
        """Switch between all of the work and what is new since the last review."""
        reading = self.view.reading
        if not self.view.standing.reviewed_tip:
            raise PawError("you have not reviewed this agent yet, so all of its work is new")
        self.view.show(review.read(*self._subject, reading.tip, since_review=not reading.since_review))

    def update(self) -> None:
        """Move on to the agent's present commit."""
        self.refresh()
        view = self.view
        view.uncommitted = review.uncommitted(*self._subject)
        if view.standing.tip == view.reading.tip:
            view.notice = Span("This is its latest commit.")
            return
        view.show(review.read(*self._subject, view.standing.tip, since_review=view.standing.review == "changed"))

    def _left_out(self) -> str:
        text = ""
        if self.view.standing.tip != self.view.reading.tip:
            text += " Its newer commits are left out."
        if self.view.unsent:
            text += f" {counted(self.view.unsent, 'comment')} not sent."
        return text

    def _row_for_comment(self) -> Row:
        """Return the cursor's line or file. A hunk's heading stands for its first changed line."""
        rows = self.view.rows
        at = self.view.cursor
        if rows[at].kind == "hunk":
            while rows[at].kind not in ("added", "removed"):
                at += 1
            self.view.go_to(at)
        while rows[at].kind not in (*CODE, "file"):
            at -= 1
        return rows[at]

    def _place_of(self, row: Row) -> Place:
        reading = self.view.reading
        file = reading.files[row.file]
        if row.kind == "removed" or (row.kind == "file" and file.is_deleted):
            return Place(file.old.path, row.number, row.number, removed_from=reading.before)
        return Place(file.path, row.number, row.number)

    def _add(self, place: Place, text: str) -> None:
        if text.strip():
            review.comment(*self._subject, [(place, text)], self.view.reading.tip)
            self.refresh()

    def _reword(self, comment_id: str, text: str) -> None:
        review.reword(*self._subject, comment_id, text)
        self.refresh()
