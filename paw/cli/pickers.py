"""Lists that a person chooses from, narrowing them by typing."""

import sys
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Generic, TypeVar

from paw.cli import terminal
from paw.errors import UsageError
from paw.system.text import one_line

if TYPE_CHECKING:
    from blessed import Terminal

T = TypeVar("T")
MAX_ROWS = 12
_STEPS = {"KEY_UP": -1, "\x10": -1, "KEY_DOWN": 1, "\x0e": 1, "KEY_PGUP": -MAX_ROWS, "KEY_PGDOWN": MAX_ROWS}
_CANCEL = ("KEY_ESCAPE", "\x03", "\x04", "")  # the last is the end of input


def pick_one(message: str, choices: Mapping[str, T], default: T | None = None) -> T:
    picker = _Picker(message, choices, many=False)
    picker.at = next((at for at, value in enumerate(choices.values()) if value == default), 0)
    return picker.ask()[0]


def pick_many(message: str, choices: Mapping[str, T], new: Callable[[str], T] | None = None) -> list[T]:
    """The ticked values, in the order of ticking. `new` makes a value of typed text that is no choice."""
    return _Picker(message, choices, many=True, new=new).ask()


def matching(typed: str, labels: list[str]) -> list[str]:
    """The labels that hold the typed letters in order: the same text first, then those that hold it whole."""
    wanted = typed.casefold()

    def scattered_in(label: str) -> bool:
        letters = iter(label.casefold())
        return all(letter in letters for letter in wanted)

    found = filter(scattered_in, labels)
    return sorted(found, key=lambda label: (label != typed, wanted not in label.casefold()))


class _Picker(Generic[T]):
    def __init__(
        self, message: str, choices: Mapping[str, T], many: bool, new: Callable[[str], T] | None = None
    ) -> None:
        self.message, self.choices, self.many, self.new = one_line(message).rstrip(":"), choices, many, new
        self.heading = self.message if self.message.endswith("?") else f"{self.message}:"
        self.ticked: list[str] = []
        self._filter("")

    def ask(self) -> list[T]:
        if not terminal.interactive():
            raise UsageError(f"there is no terminal on which to ask '{self.message}'; pass it as an option")
        if not self.choices and not self.new:
            raise UsageError(f"there is nothing to choose from for '{self.message}'")
        from blessed import Terminal

        screen = Terminal()
        with screen.cbreak():
            try:
                while True:
                    if not (key := screen.inkey(0)):  # pasted text is drawn once, not for each letter
                        self._draw(screen)
                        key = screen.inkey()
                    if key.name == "KEY_ENTER":
                        break
                    self._press(str(key) if len(key) == 1 and key not in "\x1b\x7f\b" else key.name or "")
            except (KeyboardInterrupt, EOFError):
                raise UsageError("cancelled") from None
            finally:
                print("\r" + screen.clear_eos, end="", flush=True)
        highlighted = self.rows[self.at : self.at + 1] if self.typed or not self.ticked else []
        if not (labels := list(dict.fromkeys([*self.ticked, *highlighted]))):
            raise UsageError("nothing was selected")
        terminal.say(f"{self.heading} {', '.join(map(one_line, labels))}")
        return [self.new(label) if self.new and self._is_new(label) else self.choices[label] for label in labels]

    def _is_new(self, label: str) -> bool:
        return label not in self.choices

    def _filter(self, typed: str) -> None:
        self.typed, self.at, self.top = typed, 0, 0
        self.rows = matching(typed, [*filter(self._is_new, self.ticked), *self.choices])
        if self.new and typed and typed not in self.rows:
            # Letters scattered through an existing name are a weaker match than a name of one's own.
            whole = sum(typed.casefold() in label.casefold() for label in self.rows)
            self.rows.insert(whole, typed)

    def _press(self, key: str) -> None:
        if key in _CANCEL:
            raise UsageError("cancelled")
        if key in _STEPS and self.rows:
            moved = self.at + _STEPS[key]
            last = len(self.rows) - 1
            self.at = moved % len(self.rows) if abs(_STEPS[key]) == 1 else min(max(moved, 0), last)
        elif key in ("KEY_HOME", "KEY_END"):
            self.at = 0 if key == "KEY_HOME" else max(len(self.rows) - 1, 0)
        elif key in (" ", "\t") and self.many:
            self._tick()
        elif key in ("KEY_BACKSPACE", "\x15"):
            self._filter(self.typed[:-1] if key == "KEY_BACKSPACE" else "")
        elif len(key) == 1 and key.isprintable():
            self._filter(self.typed + key)

    def _tick(self) -> None:
        for label in self.rows[self.at : self.at + 1]:
            if label in self.ticked:
                self.ticked.remove(label)
                continue
            self.ticked.append(label)
            if self.typed:  # ready for the next name
                self._filter("")
                self.at = self.rows.index(label)

    def _draw(self, screen: "Terminal") -> None:
        height, width = max(min(MAX_ROWS, screen.height - 2), 1), screen.width - 1
        self.top = min(max(self.top, self.at - height + 1), self.at)
        lines = [self._row(screen, at) for at in range(self.top, min(self.top + height, len(self.rows)))]
        place = f"{self.at + 1}/{len(self.rows)}" if self.rows else "no match"
        ticking = f"{len(self.ticked)} ticked · space ticks · " if self.many else ""
        typing = "type to filter or add" if self.new else "type to filter"
        lines.append(screen.dim(f"  {place} · {ticking}{typing} · enter · esc"))
        question = screen.truncate(f"{screen.bold(self.heading)} {self.typed}", width)
        below = "".join(f"\n{screen.truncate(line, width)}{screen.normal}" for line in lines)
        # The question comes last, which leaves the cursor where the person types.
        sys.stdout.write(f"\r{screen.clear_eos}{below}{screen.move_up(len(lines))}\r{question}")
        sys.stdout.flush()

    def _row(self, screen: "Terminal", at: int) -> str:
        label = self.rows[at]
        box = ("[x] " if label in self.ticked else "[ ] ") if self.many else ""
        text = f"{box}{one_line(label)}{' (new)' if self._is_new(label) else ''}"
        return screen.cyan(f"> {text}") if at == self.at else f"  {text}"
