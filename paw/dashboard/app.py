"""The dashboard's terminal: it sleeps until a key, a resize or a new picture, and draws the lines that changed."""

import os
import select
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress

from blessed import Terminal

from paw.config import settings
from paw.dashboard import frame, keys
from paw.dashboard.actions import Actions
from paw.dashboard.cells import Span
from paw.dashboard.display import Display
from paw.dashboard.feeds import Feeds
from paw.dashboard.jobs import Jobs
from paw.dashboard.keyboard import Keyboard, Pasted
from paw.dashboard.picture import Picture, Repository
from paw.dashboard.preview import Previewer
from paw.dashboard.screen import Screen
from paw.dashboard.zoom import Zoom
from paw.errors import PawError

AGEING_SECONDS = 30  # between redraws when idle
PROGRESS_SECONDS = 0.5  # and while an action runs
_STDIN = 0


def run(home: Repository | None, chosen: settings.Dashboard) -> None:
    """Show one repository, or with None all, until the person quits, the terminal hangs up or the session is purged."""
    for number in (signal.SIGHUP, signal.SIGTERM):
        signal.signal(number, lambda *_: sys.exit())
    with suppress(KeyboardInterrupt, EOFError):
        Dashboard(home, chosen).run()


class Dashboard:
    def __init__(self, home: Repository | None, chosen: settings.Dashboard) -> None:
        log_shown = chosen.show_message_log
        if log_shown is None:
            log_shown = chosen.broker_log.default_visible
        name = home.project.name if home else ""
        self.screen = Screen(name, log_shown, chosen.broker_log.height_lines, everywhere=not home)
        self._woken, self._waker = os.pipe()
        os.set_blocking(self._waker, False)
        self.feeds = Feeds(home, self._wake)
        self.previewer = Previewer(self._wake)
        self.jobs = Jobs(self._wake)
        self.actions = Actions(home, self.screen, self.jobs)
        term = Terminal()
        self._display = Display(term)
        self._keyboard = Keyboard(term)
        self._zoom = Zoom()

    def run(self) -> None:
        signal.set_wakeup_fd(self._waker, warn_on_full_buffer=False)
        signal.signal(signal.SIGWINCH, lambda *_: self._display.forget())
        while True:
            with self._display.whole_terminal():
                self._take_keys()
            program = self.actions.with_terminal
            if not program:
                self.jobs.see_off()
                return
            self.actions.with_terminal = None
            self._lend_terminal(program)

    def _lend_terminal(self, program: Callable[[], None]) -> None:
        self.previewer.follow(None)
        self._zoom.set(True)
        try:
            program()
        except (PawError, OSError) as error:
            self.screen.notice = Span(str(error), "bold_red")
        self._zoom.set(False)

    def _take_keys(self) -> None:
        """Draw and take keys until it is time to leave, or to lend the terminal to another program."""
        while not self.feeds.ended and os.isatty(_STDIN):
            while not self.jobs.finished.empty():
                report_outcome = self.jobs.finished.get()
                report_outcome()
            self.feeds.show(self.screen.types, self.screen.everywhere)
            picture = self.feeds.picture
            self._draw(picture)
            has_keys = self._sleep(for_keys_too=picture is not None)
            # Keys act on the picture that the person saw, not on one that has arrived since.
            if picture and has_keys and not self._read_keys(picture):
                return

    def _sleep(self, for_keys_too: bool) -> bool:
        """Wait for something to draw, and say whether keys have come."""
        timeout = AGEING_SECONDS - time.time() % AGEING_SECONDS
        if self.jobs.running or (self.screen.page and self.screen.page.source):
            timeout = PROGRESS_SECONDS
        sources = [self._woken, _STDIN] if for_keys_too else [self._woken]
        ready, _, _ = select.select(sources, [], [], timeout)
        if self._woken in ready:
            os.read(self._woken, 1 << 16)
        return _STDIN in ready and os.isatty(_STDIN)

    def _read_keys(self, picture: Picture) -> bool:
        """Act on the keys that have come, and say whether the dashboard keeps the screen."""
        in_view = self.screen.drawn.read
        if in_view:  # a key shows that the person is there to see it
            with suppress(PawError):
                self.actions.mark_read(in_view)
        for event in self._keyboard.events():
            try:
                if isinstance(event, Pasted):
                    keys.paste(event.text, self.screen)
                elif not keys.press(event, picture, self.screen, self.actions):
                    return False
            except PawError as error:
                self.screen.notice = Span(str(error), "bold_red")
            if self.actions.with_terminal:
                return False
        return True

    def _draw(self, picture: Picture | None) -> None:
        page = self.screen.page
        if page:
            page.refresh(self.screen.page_height)
        height = os.get_terminal_size(1).lines
        self._zoom.set(page is not None and (self._zoom.wanted or page.length > height - 3))

        width, height = os.get_terminal_size(1)
        if not picture:
            self._display.draw(frame.waiting(self.feeds.trouble, width))
            return
        self.screen.preview = self.previewer.preview
        busy = self.jobs.progress() or self.feeds.trouble
        self._display.draw(frame.render(picture, self.screen, busy, width, height))
        self.previewer.follow(self.screen.drawn.previewed)

    def _wake(self) -> None:
        with suppress(BlockingIOError):
            os.write(self._waker, b".")
