"""Reads a CLI's screen: is it busy, asking a person something, or at an empty input line?

A mistake here can approve a command, so every doubt counts against typing.
"""

import re
from collections.abc import Sequence
from itertools import takewhile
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
        """The last lines that say something."""
        return [text for line in self.lines if (text := plain(line).strip(_FRAME))][-TAIL_LINES:]


class Reading(NamedTuple):
    shows: Literal["dialog", "busy", "prompt", "nothing"]
    question: str | None = None
    draft: bool = False
    marked: bool = False  # a readiness marker is in sight


def read(screen: Screen, look: Look, still: bool) -> Reading:
    """`still` says that the screen has not changed for a while."""
    tail = screen.tail
    marked = has(tail, look.ready)
    if _titled(screen, look.dialog_title) or _in_dialog(tail, look) or (not look.footer_lines and _in_menu(screen)):
        questions = [line for line in tail if "?" in line and not has([line], look.ready)]
        return Reading("dialog", one_line(re.sub(r"\?.*", "?", questions[-1]) if questions else "a dialog"))
    typed = _boxed_input(screen, look) if look.boxed else None
    at_sigil = typed is not None
    if typed is None:
        at_sigil, typed = _input_at_cursor(screen, look)
        at_sigil &= not look.footer_lines  # a CLI that we know has prompts of that kind only for logins
    at_prompt = marked or at_sigil
    # A scrolling CLI leaves its old busy line behind, above the prompt that came after it.
    outdated = still and (look.footer_lines or at_prompt) and not has(tail[-1:], look.busy)
    if _titled(screen, look.busy_title) or (has(tail[-8:], look.busy) and not outdated):
        return Reading("busy")
    return Reading("prompt" if at_prompt else "nothing", draft=bool(typed), marked=marked)


def has(lines: Sequence[str], markers: Words) -> bool:
    text = _squashed("".join(lines))
    return any(_squashed(marker) in text for marker in markers if marker.strip())


def _squashed(text: str) -> str:
    return "".join(text.split()).lower()


def _titled(screen: Screen, pattern: str) -> bool:
    return bool(pattern and re.search(pattern, screen.title))


def _in_dialog(tail: list[str], look: Look) -> bool:
    if look.footer_lines and has(tail[-look.footer_lines :], look.dialog):
        return True
    if not tail or has(tail[-1:], look.ready):
        return False
    # An answered dialog stays on a scrolling screen, so only what stands last counts.
    last = tail[-1]
    answered = re.search(r"(?i)[\])?]:?\s+(y|n|yes|no|\d)$", last)
    if not look.footer_lines and not answered and (has([last], look.dialog) or re.search(_ASKS, last)):
        return True
    if not look.footer_lines and re.fullmatch(r"\W+", last) and re.search(_YES_OR_NO, "".join(tail[-2:-1])):
        return True
    menu = tail[-5:-1] if re.search(_CHOOSE, last) and not look.footer_lines else tail[-4:]
    options = [bool(re.search(look.option_line, line)) for line in menu]
    numbered = bool(menu and re.match(_NUMBERED, menu[-1]))
    if look.footer_lines:  # its dialogs without a footer are numbered menus
        return numbered and any(options)
    asked = has(menu, look.dialog) or any(line.endswith("?") for line in menu)
    return any(options) and (options[-1] or numbered) and (sum(options) > 1 or asked)


def _in_menu(screen: Screen) -> bool:
    """Whether the screen ends in a list, whatever its words, of which one entry is marked as chosen."""
    lines = "\n".join(map(plain, screen.lines)).rstrip(_FRAME + "\n").split("\n")[-TAIL_LINES:]
    if re.search(r"\w", lines[-1]) and re.search(_CHOOSE, lines[-1]) and not re.match(_CHOSEN, lines[-1]):
        lines = "\n".join(lines[:-1]).rstrip(_FRAME + "\n").split("\n")
    marks = [re.match(_CHOSEN, line) for line in lines]
    at, mark = next(((at, mark) for at, mark in reversed(list(enumerate(marks))) if mark), (0, None))
    if not mark:
        return False
    aligned = [bool((text := re.match(_UNCHOSEN, line)) and text.end() == mark.end()) for line in lines]
    return all(aligned[at + 1 :]) and (at + 1 < len(lines) or (at > 0 and aligned[at - 1] and not marks[at - 1]))


def _boxed_input(screen: Screen, look: Look) -> str | None:
    """What is typed in the input box; None where there is no box. A suggestion is drawn dim."""
    for row, line in reversed(list(enumerate(screen.lines))):
        text = plain(re.sub(_DIM, "", line)).strip(_FRAME)
        if text[:1] in look.sigils and text[1:2] in ("", " ", "\xa0"):
            # A draft may go on below, as far as the rule that closes the box.
            below = takewhile(lambda more: not re.search("[─▀]", more), screen.lines[row + 1 : screen.cursor[1] + 1])
            return "" if has([text], look.placeholders) else plain(text[1:] + "".join(below)).strip(_FRAME)
    return None


def _input_at_cursor(screen: Screen, look: Look) -> tuple[bool, str]:
    """Whether the cursor's line starts with a prompt, and what stands between that and the cursor."""
    column, row = screen.cursor
    line = plain(re.sub(_DIM, "", screen.lines[row])) if row < len(screen.lines) else ""
    before = line.ljust(column)[:column].lstrip(_FRAME)
    sigils = "|".join(map(re.escape, {*look.sigils, *Look().sigils}))
    if prompt := re.match(rf"[\w.@~/:\[\]() -]{{0,30}}?(?:{sigils})+", before) or re.match(_ANY_PROMPT, before):
        return True, (before[prompt.end() :] + line[column:]).strip(_FRAME)
    return False, "" if has([before], look.ready) else before.strip(_FRAME)
