"""The calls of a review. Each names the commit that is on the page, whatever the branch holds by now."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from paw.errors import UsageError
from paw.ops import review
from paw.review import comments, patch
from paw.review.comments import Comment, Place
from paw.system import trees
from paw.system.text import plain
from paw.web import diffs
from paw.web.calls import Call
from paw.web.recent import Recent


class _Anchor(NamedTuple):
    side: str
    first: int
    last: int


_anchors: Recent[dict[str, _Anchor | None]] = Recent(32)


def outline(call: Call) -> dict[str, Any]:
    """List the files of a commit, by default the present one. A review that is out of date opens on what is new."""
    found = review.standing(*call.subject)
    tip = call.object_id("tip") if call.has("tip") else found.tip
    since_review = call.flag("since_review") if call.has("since_review") else found.review == "changed"
    read = review.outline(*call.subject, tip, since_review)
    files = [_file(file) for file in read.files]
    return {"tip": read.tip, "before": read.before, "since_review": read.since_review, "files": files}


def standing(call: Call) -> dict[str, Any]:
    """Say how the review stands, and where each comment belongs in the diff from `before` to `tip`."""
    found = review.standing(*call.subject)
    is_behind = call.has("tip") and call.object_id("tip") != found.tip
    return {
        "tip": found.tip,
        "is_withdrawn": is_behind and review.is_withdrawn(*call.subject, call.object_id("tip")),
        "review": found.review,
        "reviewed_tip": found.reviewed_tip,
        "comments": _comments(call, found.comments),
        "viewed": review.viewed_files(*call.subject),
    }


def mark_viewed(call: Call) -> None:
    entry = trees.Entry(call.text("path"), call.matching("mode", "[0-7]{6}"), call.object_id("object_id"))
    review.mark_viewed(*call.subject, entry, call.flag("viewed"))


def comment(call: Call) -> None:
    line = call.number("line")
    last_line = call.number("last_line")
    if last_line < line:
        raise UsageError("a comment's last line comes before its first")
    removed_from = call.object_id("removed_from") if call.has("removed_from") else None
    place = Place(call.text("path"), line, last_line, removed_from)
    review.comment(*call.subject, [(place, call.words("text"))], call.object_id("tip"))


def reword(call: Call) -> None:
    review.reword(*call.subject, call.words("comment"), call.words("text"))


def send(call: Call) -> dict[str, Any]:
    sent = review.send(*call.subject, call.object_id("tip"))
    return {"comments": sent.comments, "state": sent.delivery.state, "said": sent.delivery.summary}


def approve(call: Call) -> dict[str, str]:
    return {"tip": review.approve(*call.subject, call.object_id("tip"))}


def _file(file: patch.Counted) -> dict[str, Any]:
    return {
        **file._asdict(),
        "name": patch.visible(file.new.path),
        "facts": [patch.visible(fact) for fact in patch.facts(file)],
        "is_image": diffs.image_type(file.new.path) is not None,
    }


def _comments(call: Call, listed: Sequence[Comment]) -> list[dict[str, Any]]:
    """Describe comments, each with its place in the diff."""
    if not listed:
        return []
    tip = call.object_id("tip")
    anchors = _find_anchors(call, [comment for comment in listed if comment.line and not comment.is_on_lines_of(tip)])
    described = []
    for comment in listed:
        anchor = anchors.get(comment.id)
        if comment.is_on_lines_of(tip):
            anchor = _Anchor("new", comment.line, comment.last_line)
        described.append({**comment._asdict(), "text": plain(comment.text), "where": comment.where, "anchor": anchor})
    return described


def _find_anchors(call: Call, listed: Sequence[Comment]) -> dict[str, _Anchor | None]:
    """Look for comments' lines in the diff, and return them by id. The page asks at all news, so this is done once."""
    if not listed:
        return {}
    before = call.object_id("before")
    tip = call.object_id("tip")

    def find() -> dict[str, _Anchor | None]:
        paths = sorted({comment.path for comment in listed})
        files = review.read_files(call.project, call.caller, before, tip, paths)
        by_path = {file.old.path: file for file in files} | {file.path: file for file in files}
        return {comment.id: _anchor(comment, by_path.get(comment.path), tip) for comment in listed}

    return _anchors.get((call.project.key, before, tip, tuple(comment.id for comment in listed)), find)


def _anchor(comment: Comment, file: patch.File | None, tip: str) -> _Anchor | None:
    at = comments.line_for(comment, file, tip) if file else None
    if not file or at is None:
        return None
    line = file.lines[at]
    side = "old" if line.kind == "removed" else "new"
    return _Anchor(side, line.number, line.number + comment.last_line - comment.line)
