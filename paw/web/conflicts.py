"""Shows the lines at which two branches conflict, as each of them has those."""

from typing import Any

from paw.ops import changes
from paw.radar import sides
from paw.review import patch, syntax
from paw.system.text import plain
from paw.web import words
from paw.web.calls import Call
from paw.web.diffs import MAX_LINE_CHARACTERS

CONTEXT_LINES = 4
MAX_LINES = 300  # of one side of one file


def scan(call: Call) -> dict[str, Any]:
    """Have the radar look now. What it finds reaches the page with the board."""
    report = changes.radar(call.project, call.caller)
    return {"unread": [plain(f"{branch}: {reason}") for branch, reason in report.unread.items()]}


def both_sides(call: Call) -> dict[str, Any]:
    found = changes.both_sides(call.project, call.caller, call.text("one"), call.text("other"))
    files = []
    for file in found.files:
        both = [_side(file.path, side) for side in file.sides]
        files.append({"name": patch.visible(file.path), "kind": file.kind, "sides": both})
    return {"files": files, "more_files": [patch.visible(path) for path in found.more_files]}


def _side(path: str, side: sides.Side) -> dict[str, Any]:
    """Return the lines that conflict and those around them; where the whole file is at stake, its beginning."""
    text = side.text
    if text is None:
        return {"exists": side.exists, "lines": None}
    lines = text.removesuffix("\n").split("\n")
    wanted = set() if side.lines else set(range(1, len(lines) + 1))
    for first, last in side.lines:
        wanted.update(range(max(first - CONTEXT_LINES, 1), min(last + CONTEXT_LINES, len(lines)) + 1))

    source = syntax.Source(path, lambda: text, patch.visible)
    shown = []
    for number in sorted(wanted)[:MAX_LINES]:
        line = lines[number - 1].removesuffix("\r")
        pieces = words.marked(source.pieces(number, patch.visible(line[:MAX_LINE_CHARACTERS])), [])
        left_out = max(len(line) - MAX_LINE_CHARACTERS, 0)
        clashes = any(first <= number <= last for first, last in side.lines)
        shown.append({"number": number, "pieces": pieces, "left_out": left_out, "clashes": clashes})
    return {"exists": True, "lines": shown, "left_out": len(wanted) - len(shown)}
