"""Every call that the page can make, by its name."""

from paw.web import actions, conflicts, diffs, gates, reviews
from paw.web.app import Route
from paw.web.board import Board
from paw.web.jobs import Jobs
from paw.web.news import News
from paw.web.previews import Previews


def table() -> dict[str, Route]:
    """Start following the repositories, and return the calls."""
    news = News()
    jobs = Jobs(news.announce)
    board = Board(news, jobs)
    previews = Previews(board)
    commands = actions.Commands(jobs)
    return {
        "board": board.await_change,
        "repositories": actions.repositories,
        "choices": actions.choices,
        "preview": previews.read,
        "choose": previews.choose,
        "answer": actions.answer,
        "dismiss": actions.dismiss,
        "tell": actions.tell,
        "mark-read": previews.mark_read,
        "add": commands.add,
        "run": commands.run,
        "compare": commands.compare,
        "undoable": actions.undoable,
        "undo": commands.undo,
        "outline": reviews.outline,
        "standing": reviews.standing,
        "file": diffs.page,
        "images": diffs.images,
        "viewed": reviews.mark_viewed,
        "comment": reviews.comment,
        "reword": reviews.reword,
        "send": reviews.send,
        "approve": reviews.approve,
        "queue": gates.merge_queue,
        "gate-output": gates.output,
        "scan": conflicts.scan,
        "conflict": conflicts.both_sides,
    }
