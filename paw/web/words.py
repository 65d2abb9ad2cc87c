"""Finds the words in which a changed line differs from the one that it replaces."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import accumulate, groupby

from paw.review.syntax import Piece

Mark = range  # of a line's characters

MAX_WORDS = 250  # comparing takes the square of this
LEAST_SHARED = 0.4  # of two lines' characters; with less, the marks would be noise
_WORD = re.compile(r"\w+|\s+|.")


def changed(old: str, new: str) -> tuple[list[Mark], list[Mark]]:
    """Return what to mark in each line."""
    old_words = _WORD.findall(old)
    new_words = _WORD.findall(new)
    if max(len(old_words), len(new_words)) > MAX_WORDS:
        return [], []
    old_offsets = [0, *accumulate(map(len, old_words))]
    new_offsets = [0, *accumulate(map(len, new_words))]

    old_marks = []
    new_marks = []
    shared = 0
    matcher = SequenceMatcher(None, old_words, new_words, autojunk=False)
    for kind, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if kind == "equal":
            shared += len("".join(old_words[old_start:old_end]).strip())
        else:
            old_marks.append(range(old_offsets[old_start], old_offsets[old_end]))
            new_marks.append(range(new_offsets[new_start], new_offsets[new_end]))
    if shared < LEAST_SHARED * min(len(old.strip()), len(new.strip())):
        return [], []
    return old_marks, new_marks


def marked(pieces: Sequence[Piece], marks: Sequence[Mark]) -> list[tuple[str, str, bool]]:
    """Cut a line's pieces where the marks begin and end. Each result is its text, its role and whether it is marked."""
    cut = []
    marked_offsets = {offset for mark in marks for offset in mark}
    start = 0
    for role, run in groupby(pieces, key=lambda piece: piece.role):
        text = "".join(piece.text for piece in run)
        if not marked_offsets:
            cut.append((text, role, False))
            continue
        for is_marked, characters in groupby(enumerate(text, start), key=lambda pair: pair[0] in marked_offsets):
            cut.append(("".join(character for _, character in characters), role, is_marked))
        start += len(text)
    return [piece for piece in cut if piece[0]]
