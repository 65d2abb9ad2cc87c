"""inquirer's list, taught to narrow as the person types and to tick several rows."""

from collections.abc import Iterator
from typing import Any

import inquirer
from blessed import Terminal
from inquirer.errors import EndOfInput
from inquirer.events import KeyEventGenerator
from inquirer.render import console
from readchar import key

from paw.system.text import one_line

PAGE = 12
_HEADER_AND_FOOTER_LINES = 3  # with the line on which the cursor rests
# By blessed's name for a key, or else by its character.
_KEYS = {
    "KEY_UP": key.UP,
    key.CTRL_P: key.UP,
    "KEY_DOWN": key.DOWN,
    key.CTRL_N: key.DOWN,
    "KEY_PGUP": key.PAGE_UP,
    "KEY_PGDOWN": key.PAGE_DOWN,
    "KEY_HOME": key.HOME,
    "KEY_END": key.END,
    "KEY_ENTER": key.ENTER,
    "KEY_BACKSPACE": key.BACKSPACE,
    "KEY_ESCAPE": key.CTRL_C,
    key.CTRL_D: key.CTRL_C,
}


class Question(inquirer.List):  # type: ignore[misc]
    """A list whose choices are the labels that match what has been typed."""

    def __init__(self, message: str, labels: list[str], first: str | None, many: bool, takes_new: bool) -> None:
        self.labels = labels
        self.many = many
        self.takes_new = takes_new
        self.typed = ""
        self.ticked: list[str] = []
        self.rows = labels
        self.lines_drawn = 0
        # inquirer would take plain strings for format templates, so it gets functions.
        super().__init__("answer", lambda _: message, lambda _: self.rows, default=lambda _: first, carousel=True)

    def is_new(self, label: str) -> bool:
        return label not in self.labels

    def narrow(self, typed: str) -> None:
        self.typed = typed
        self.rows = matching(typed, [*filter(self.is_new, self.ticked), *self.labels])
        if self.takes_new and typed and typed not in self.rows:
            # Letters scattered through an existing name are a weaker match than a name of one's own.
            whole_matches = sum(typed.casefold() in label.casefold() for label in self.rows)
            self.rows.insert(whole_matches, typed)


def ask(question: Question) -> list[str]:
    """Show the list until the person answers or cancels, then erase it."""
    screen = Terminal()
    render = _Console(event_generator=KeyEventGenerator(lambda: _read_key(screen)))
    with screen.cbreak(), screen.hidden_cursor():
        try:
            answers = inquirer.prompt([question], render=render, raise_keyboard_interrupt=True)
        finally:
            print(screen.move_up(question.lines_drawn + 1) + "\r" + screen.clear_eos, end="", flush=True)
    chosen: list[str] = answers["answer"]
    return chosen


def matching(typed: str, labels: list[str]) -> list[str]:
    """Keep the labels that hold the typed letters in order: the same text first, then those that hold it whole."""
    wanted = typed.casefold()

    def holds_the_letters(label: str) -> bool:
        letters = iter(label.casefold())
        return all(letter in letters for letter in wanted)

    found = filter(holds_the_letters, labels)
    return sorted(found, key=lambda label: (label != typed, wanted not in label.casefold()))


def _read_key(screen: Terminal) -> str:
    """Read through blessed, because inquirer's own reader drops pasted text and waits on a lone Escape."""
    print(screen.clear_eos, end="", flush=True)  # the rows of a longer list that was drawn before
    pressed = screen.inkey()
    if not pressed:
        raise EOFError
    return _KEYS.get(pressed.name or "") or _KEYS.get(str(pressed)) or str(pressed)


class _Console(console.ConsoleRender):  # type: ignore[misc]
    def render_factory(self, question_type: str) -> type:
        return _Rows


class _Rows(console.List):  # type: ignore[misc]
    """Draws the question and acts on keys. The base class scrolls, and moves the cursor up and down."""

    question: Question
    current: int

    def get_header(self) -> str:
        return self._fitted(self.question.message, self.terminal.width * 2 // 3)

    def get_current_value(self) -> str:
        room = self.terminal.width - self.terminal.length(f"[?] {self.get_header()}:  ")
        return self._fitted(self.question.typed[::-1], room)[::-1]  # the end is what the person is typing

    def get_options(self) -> Iterator[tuple[str, str, str]]:
        """Yield each line below the question, as its text, its cursor and its colour."""
        rows = self._within_height(list(super().get_options()))
        self.question.lines_drawn = len(rows) + 2
        width = self.terminal.width - len(" >  ")
        for label, cursor, colour in rows:
            yield self._fitted(self._row(label), width), cursor, colour
        yield self._fitted(self._footer(), width), " ", self.terminal.dim

    def process_input(self, pressed: str) -> None:
        question = self.question
        last = max(len(question.rows) - 1, 0)
        jumps = {key.HOME: 0, key.END: last, key.PAGE_UP: self.current - PAGE, key.PAGE_DOWN: self.current + PAGE}
        if pressed == key.ENTER:
            raise EndOfInput(self._answer())
        if pressed in jumps:
            self.current = min(max(jumps[pressed], 0), last)
        elif pressed in (key.SPACE, key.TAB) and question.many:
            self._tick()
        elif pressed == key.BACKSPACE:
            self._narrow(question.typed[:-1])
        elif pressed == key.CTRL_U:
            self._narrow("")
        elif pressed.isprintable():
            self._narrow(question.typed + pressed)
        elif question.rows or pressed == key.CTRL_C:
            super().process_input(pressed)

    def _answer(self) -> list[str]:
        """Return the ticked labels, and the one under the cursor if none is ticked or it has just been typed."""
        question = self.question
        chosen = list(question.ticked)
        if question.rows and (question.typed or not chosen):
            chosen.append(question.rows[self.current])
        return list(dict.fromkeys(chosen))

    def _narrow(self, typed: str) -> None:
        self.question.narrow(typed)
        self.current = 0

    def _tick(self) -> None:
        question = self.question
        if not question.rows:
            return
        label = question.rows[self.current]
        if label in question.ticked:
            question.ticked.remove(label)
            return
        question.ticked.append(label)
        if question.typed:  # make ready for the next name
            question.narrow("")
            self.current = question.rows.index(label)

    def _row(self, label: str) -> str:
        text = one_line(label)
        if self.question.is_new(label):
            text += " (new)"
        if self.question.many:
            box = "[x]" if label in self.question.ticked else "[ ]"
            text = f"{box} {text}"
        return text

    def _footer(self) -> str:
        question = self.question
        parts = [f"{self.current + 1}/{len(question.rows)}" if question.rows else "no match"]
        if question.many:
            parts += [f"{len(question.ticked)} ticked", "space ticks"]
        parts.append("type to filter or add" if question.takes_new else "type to filter")
        return " · ".join([*parts, "enter", "esc"])

    def _within_height(self, rows: list[Any]) -> list[Any]:
        """Keep the rows around the cursor that fit. inquirer shows thirteen, however short the pane is."""
        height = max(self.terminal.height - _HEADER_AND_FOOTER_LINES, 1)
        cursor_row = next((at for at, (_, cursor, _) in enumerate(rows) if cursor.strip()), 0)
        top = max(cursor_row - height + 1, 0)
        return rows[top : top + height]

    def _fitted(self, text: str, width: int) -> str:
        """Cut a line that would wrap, since inquirer counts lines to find its way back up."""
        return str(self.terminal.truncate(text, max(width, 1)))
