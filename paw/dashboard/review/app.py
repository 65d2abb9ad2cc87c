"""The review's terminal: it draws, sleeps until a key or a resize, and acts."""

import os
import select
import signal
from contextlib import suppress

from blessed import Terminal

from paw.dashboard.cells import Span
from paw.dashboard.display import Display
from paw.dashboard.keyboard import Keyboard, Pasted
from paw.dashboard.review import frame, keys
from paw.dashboard.review.actions import Actions
from paw.dashboard.review.colours import Colours
from paw.errors import PawError
from paw.state.caller import Caller
from paw.state.model import Agent
from paw.state.project import Project

REFRESH_SECONDS = 3  # nothing announces a commit where there is no broker
_STDIN = 0


def run(project: Project, caller: Caller, agent: Agent) -> str | None:
    """Show the review until the person leaves it. Return the commit that they chose to land, if they did."""
    return _Screen(project, caller, agent).run()


class _Screen:
    def __init__(self, project: Project, caller: Caller, agent: Agent) -> None:
        term = Terminal()
        self._display = Display(term)
        self._keyboard = Keyboard(term)
        self._actions = Actions(project, caller, agent, self._draw)
        self._view = self._actions.view
        self._colours = Colours(self._actions.content_of)

    def run(self) -> str | None:
        woken, waker = os.pipe()
        os.set_blocking(waker, False)
        signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
        signal.signal(signal.SIGWINCH, lambda *_: self._display.forget())
        for number in (signal.SIGHUP, signal.SIGTERM):
            signal.signal(number, lambda *_: self._actions.close())
        with self._display.whole_terminal(), suppress(EOFError):
            try:
                while not self._actions.closed and os.isatty(_STDIN):
                    self._draw()
                    self._take_turn(woken)
            finally:
                self._keep_what_is_typed()
        return self._actions.to_land

    def _take_turn(self, woken: int) -> None:
        ready, _, _ = select.select([woken, _STDIN], [], [], REFRESH_SECONDS)
        if woken in ready:
            os.read(woken, 1 << 16)
        try:
            if not ready:
                self._actions.refresh()
            elif _STDIN in ready and os.isatty(_STDIN):
                self._read_keys()
        except PawError as error:
            self._view.notice = Span(str(error), "bold_red")

    def _read_keys(self) -> None:
        for event in self._keyboard.events():
            prompt = self._view.prompt
            if not isinstance(event, Pasted):
                keys.press(event, self._actions)
            elif prompt and prompt.editor:  # elsewhere, pasted text must not act as keys
                prompt.editor.insert(event.text)
            if self._actions.closed:
                return

    def _draw(self) -> None:
        width, height = os.get_terminal_size(1)
        self._display.draw(frame.render(self._view, self._colours, width, height))

    def _keep_what_is_typed(self) -> None:
        """Store a comment that was being written when the terminal went away."""
        prompt = self._view.prompt
        if prompt and prompt.is_comment and prompt.editor and prompt.editor.text.strip():
            signal.signal(signal.SIGHUP, signal.SIG_IGN)  # it may be yet to come, and would end git
            prompt.then(prompt.editor.text)
