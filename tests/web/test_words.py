from hypothesis import given
from hypothesis import strategies as st

from paw.review.syntax import Piece
from paw.web import words

LINES = st.text("ab _(=é", max_size=30)


def test_the_changed_words_are_marked_unless_the_lines_have_little_in_common():
    _, marks = words.changed("total = price + tax", "total = price - rebate")
    pieces = words.marked([Piece("total = price - re", "name"), Piece("bate")], marks)
    assert [text for text, _, is_marked in pieces if is_marked] == ["-", "re", "bate"]
    assert words.changed("total = price + tax", "import something") == ([], [])


@given(LINES, LINES, st.integers(0, 30))
def test_marking_changes_no_text_and_leaves_only_what_is_shared_unmarked(old, new, cut):
    all_marks = words.changed(old, new)
    unmarked = []
    for line, marks in zip((old, new), all_marks, strict=True):
        pieces = words.marked([Piece(line[:cut], "name"), Piece(line[cut:])], marks)
        assert "".join(text for text, _, _ in pieces) == line
        unmarked.append("".join(text for text, _, is_marked in pieces if not is_marked))
    assert unmarked[0] == unmarked[1] or all_marks == ([], [])
