"""Reads a CLI's screen: is it busy, asking a person something, or at an empty input line?

A mistake here can approve a command, so every doubt counts against typing.
"""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from paw.ai_clis.profile import Look, Words
from paw.system.text import one_line, plain

TAIL_LINES = 15
_FRAME = " \t\xa0│┃║|╭╮╰╯─━▀▄╹"
# Claude Code draws its cursor by reversing a letter, which may be the first of a dim suggestion.
_DIM = r"(?:\x1b\[7m.(?:\x1b\[(?:0|27)m)?)?\x1b\[(?:\d+;)?2m(?:(?!\x1b\[(?:0|22)?[;m]).)*"
_YES_OR_NO = r"(?i)([\[(]\s*y(es)?\s*[/|]\s*no?\b[^\])]*[\])]|\(y\)es.*\(n\)o.*|\by/n|\btrust\b.*\?)[\s:?>]*$"
_ASKS = (
    rf"{_YES_OR_NO}|(password|passphrase|api key)[^:]*:$"
    r"|\b(allow|approve|accept|proceed|continue|overwrite)\b.*\?[\s:>]*$"
    r"|\bpress (enter|return|any key)\b|\benter to (confirm|continue|select|accept)\b"
)
_ANSWERED = r"(?i)[\])?]:?\s+(y|n|yes|no|\d)$"
_CHOOSE = r"(?i)^\W*$|\b(choice|choose|select|answer|option|enter|arrows?)\b|[↑↓]"
_NUMBERED = r"\W*\d[.)\]]\s"
_CHOSEN = r"[\s│]*(?:[❯›>●◉▸→*]|[(\[][*•x][)\]]) +(?=\S)"
_UNCHOSEN = r"[\s│]*(?:(?:[○◯]|[(\[] [)\]]) +)?(?=\S)"
# How an unfamiliar prompt ends, as in `You: `, `agent# `, `(mine) ` or `[mine] ready`.
_ANY_PROMPT = r".{0,40}?(?:[:#%?)\]»→](?= )|\bready$)(?: ready$)?"


class Screen(NamedTuple):
    lines: Sequence[str]  # with their colours
    cursor: tuple[int, int]  # column and line
    title: str = ""

    @property
    def tail(self) -> list[str]:
        """Return the last lines that say something."""
        texts = [plain(line).strip(_FRAME) for line in self.lines]
        return list(filter(None, texts))[-TAIL_LINES:]


class Reading(NamedTuple):
    shows: Literal["dialog", "busy", "prompt", "nothing"]
    question: str | None = None
    draft: bool = False
    marked: bool = False  # a readiness marker is in sight


def read(screen: Screen, look: Look, still: bool) -> Reading:
    """Work out what a screen shows. `still` says that it has not changed for a while."""
    tail = screen.tail
    if _shows_dialog(screen, tail, look):
        return Reading("dialog", _question(tail, look))
    at_sigil, typed = _input(screen, look)
    marked = has(tail, look.ready)
    at_prompt = marked or at_sigil
    if _titled(screen, look.busy_title) or _says_busy(tail, look, still, at_prompt):
        return Reading("busy")
    return Reading("prompt" if at_prompt else "nothing", draft=bool(typed), marked=marked)


def has(lines: Sequence[str], markers: Words) -> bool:
    """Say whether the lines hold any of the markers, whatever their letter case and wrapping."""
    text = _squashed("".join(lines))
    return any(_squashed(marker) in text for marker in markers if marker.strip())


def _squashed(text: str) -> str:
    return "".join(text.split()).lower()


def _titled(screen: Screen, pattern: str) -> bool:
    return bool(pattern and re.search(pattern, screen.title))


def _says_busy(tail: list[str], look: Look, still: bool, at_prompt: bool) -> bool:
    if has(tail[-1:], look.busy):
        return True
    # A scrolling CLI leaves its old busy line behind, above the prompt that came after it.
    if still and (look.footer_lines or at_prompt):
        return False
    return has(tail[-8:], look.busy)


def _question(tail: list[str], look: Look) -> str:
    """Return the last question on the screen."""
    for line in reversed(tail):
        if "?" in line and not has([line], look.ready):
            return one_line(re.sub(r"\?.*", "?", line))
    return "a dialog"


def _shows_dialog(screen: Screen, tail: list[str], look: Look) -> bool:
    if _titled(screen, look.dialog_title):
        return True
    if look.footer_lines:
        return _known_cli_asks(tail, look)
    return _unknown_cli_asks(tail, look) or _in_menu(screen)


def _known_cli_asks(tail: list[str], look: Look) -> bool:
    """Look for a full-screen CLI's dialog, which has a footer or else is a numbered menu."""
    if has(tail[-look.footer_lines :], look.dialog):
        return True
    if not tail or has(tail[-1:], look.ready):
        return False
    if not re.match(_NUMBERED, tail[-1]):
        return False
    return any(re.search(look.option_line, line) for line in tail[-4:])


def _unknown_cli_asks(tail: list[str], look: Look) -> bool:
    """Look for a question in the last lines only, since an answered one stays on a scrolling screen."""
    if not tail or has(tail[-1:], look.ready):
        return False
    last = tail[-1]
    asks = has([last], look.dialog) or re.search(_ASKS, last)
    if asks and not re.search(_ANSWERED, last):
        return True
    line_before = "".join(tail[-2:-1])
    if re.fullmatch(r"\W+", last) and re.search(_YES_OR_NO, line_before):
        return True
    if re.search(_CHOOSE, last):
        return _ends_in_options(tail[-5:-1], look)
    return _ends_in_options(tail[-4:], look)


def _ends_in_options(menu: list[str], look: Look) -> bool:
    options = [line for line in menu if re.search(look.option_line, line)]
    if not options:
        return False
    if menu[-1] not in options and not re.match(_NUMBERED, menu[-1]):
        return False
    asked = has(menu, look.dialog) or any(line.endswith("?") for line in menu)
    return asked or len(options) > 1


def _in_menu(screen: Screen) -> bool:
    """Say whether the screen ends in a list, whatever its words, of which one entry is marked as chosen."""
    lines = _without_blank_end(list(map(plain, screen.lines)))[-TAIL_LINES:]
    if _is_menu_hint(lines[-1]):
        lines = _without_blank_end(lines[:-1])
    for row in reversed(range(len(lines))):
        mark = re.match(_CHOSEN, lines[row])
        if mark:
            return _has_other_entries(lines[:row], lines[row + 1 :], mark.end())
    return False


def _without_blank_end(lines: list[str]) -> list[str]:
    return "\n".join(lines).rstrip(_FRAME + "\n").split("\n")


def _is_menu_hint(line: str) -> bool:
    """Say whether a line tells how to choose, and is no entry itself."""
    if re.match(_CHOSEN, line) or not re.search(r"\w", line):
        return False
    return bool(re.search(_CHOOSE, line))


def _has_other_entries(above: list[str], below: list[str], column: int) -> bool:
    """Say whether the lines around a chosen entry are entries too, with their text in the same column."""
    if below:
        return all(_is_entry(line, column) for line in below)
    if not above or re.match(_CHOSEN, above[-1]):
        return False
    return _is_entry(above[-1], column)


def _is_entry(line: str, column: int) -> bool:
    indent = re.match(_UNCHOSEN, line)
    return indent is not None and indent.end() == column


def _input(screen: Screen, look: Look) -> tuple[bool, str]:
    """Return whether the screen has an input line, and what is typed there."""
    if look.boxed:
        in_box = _boxed_input(screen, look)
        if in_box is not None:
            return True, in_box
    at_sigil, typed = _input_at_cursor(screen, look)
    if look.footer_lines:  # a CLI that we know has prompts of that kind only for logins
        return False, typed
    return at_sigil, typed


def _boxed_input(screen: Screen, look: Look) -> str | None:
    """Return what is typed in the input box, or None where there is no box."""
    for row in reversed(range(len(screen.lines))):
        text = _without_suggestion(screen.lines[row]).strip(_FRAME)
        starts_with_sigil = text[:1] in look.sigils and text[1:2] in ("", " ", "\xa0")
        if not starts_with_sigil:
            continue
        if has([text], look.placeholders):
            return ""
        draft = text[1:] + _rest_of_box(screen, row)
        return plain(draft).strip(_FRAME)
    return None


def _rest_of_box(screen: Screen, row: int) -> str:
    """Join the lines of a draft that go on below this row, as far as the cursor or the rule that closes the box."""
    _, cursor_row = screen.cursor
    rest = ""
    for line in screen.lines[row + 1 : cursor_row + 1]:
        if re.search("[─▀]", line):
            break
        rest += line
    return rest


def _without_suggestion(line: str) -> str:
    """Return a line as plain text, less what is drawn dim."""
    return plain(re.sub(_DIM, "", line))


def _input_at_cursor(screen: Screen, look: Look) -> tuple[bool, str]:
    """Return whether the cursor's line starts with a prompt, and what is typed on that line."""
    column, row = screen.cursor
    line = ""
    if row < len(screen.lines):
        line = _without_suggestion(screen.lines[row])
    before = line.ljust(column)[:column].lstrip(_FRAME)
    sigils = "|".join(map(re.escape, {*look.sigils, *Look().sigils}))
    ends_in_sigil = rf"[\w.@~/:\[\]() -]{{0,30}}?(?:{sigils})+"
    prompt = re.match(ends_in_sigil, before) or re.match(_ANY_PROMPT, before)
    if prompt:
        typed = before[prompt.end() :] + line[column:]
        return True, typed.strip(_FRAME)
    if has([before], look.ready):
        return False, ""
    return False, before.strip(_FRAME)
