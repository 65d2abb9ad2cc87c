"""The dashboard's terminal: it sleeps until a key, a resize or a new picture, and draws the lines that changed."""

import os
import select
import signal
import sys
import threading
import time
from contextlib import suppress

from blessed import Terminal

from paw.dashboard import frame, keys
from paw.dashboard.actions import Actions
from paw.dashboard.cells import Span
from paw.dashboard.display import Display
from paw.dashboard.feed import Feed, Picture
from paw.dashboard.jobs import Jobs
from paw.dashboard.keyboard import Keyboard, Pasted
from paw.dashboard.screen import Screen
from paw.errors import PawError
from paw.state.caller import Caller
from paw.state.project import Project
from paw.system import environment
from paw.system.bell import Listener
from paw.system.run import run_attended

AGEING_SECONDS = 30  # between redraws when idle
PROGRESS_SECONDS = 0.5  # and while an action runs
_STDIN = 0


def run(project: Project, caller: Caller) -> None:
    """Show the dashboard until the person quits, the terminal hangs up or the session is purged."""
    for number in (signal.SIGHUP, signal.SIGTERM):
        signal.signal(number, lambda *_: sys.exit())
    with project.db.listen() as bell, suppress(KeyboardInterrupt, EOFError):
        Dashboard(project, caller, bell).run()


class Dashboard:
    def __init__(self, project: Project, caller: Caller, bell: Listener) -> None:
        settings = project.config.dashboard
        shown = settings.show_message_log
        if shown is None:
            shown = settings.broker_log.default_visible
        self.term = Terminal()
        self.screen = Screen(project.name, shown, settings.broker_log.height_lines)
        self._woken, self._waker = os.pipe()
        os.set_blocking(self._waker, False)
        self.feed = Feed(project, caller, bell, self._wake)
        self.jobs = Jobs(project, self._wake)
        self.actions = Actions(project, caller, self.screen, self.jobs)
        self._display = Display(self.term)
        self._keyboard = Keyboard(self.term)
        self._zoomed = False

    def run(self) -> None:
        signal.set_wakeup_fd(self._waker, warn_on_full_buffer=False)
        signal.signal(signal.SIGWINCH, lambda *_: self._display.forget())
        threading.Thread(target=self.feed.run, daemon=True).start()
        while True:
            with self._display.whole_terminal():
                picture = self._take_keys()
            if not picture or not self.actions.destination:
                self.jobs.see_off()
                return
            env = {name: value for name, value in environment.inherited().items() if name != "TMUX"}
            run_attended([*picture.here.tmux.argv, "attach-session", "-t", self.actions.destination], env=env)
            self.actions.destination = None

    def _take_keys(self) -> Picture | None:
        """Draw and take keys until it is time to leave, or to lend the terminal to tmux."""
        while not self.feed.ended and os.isatty(_STDIN):
            while not self.jobs.finished.empty():
                report_outcome = self.jobs.finished.get()
                report_outcome()
            picture = self.feed.picture
            self._draw(picture)
            has_keys = self._sleep(for_keys_too=picture is not None)
            # Keys act on the picture that the person saw, not on one that has arrived since.
            if picture and has_keys and not self._read_keys(picture):
                return picture
        return None

    def _sleep(self, for_keys_too: bool) -> bool:
        """Wait for something to draw, and say whether keys have come."""
        timeout = AGEING_SECONDS - time.time() % AGEING_SECONDS
        if self.jobs.running:
            timeout = PROGRESS_SECONDS
        sources = [self._woken, _STDIN] if for_keys_too else [self._woken]
        ready, _, _ = select.select(sources, [], [], timeout)
        if self._woken in ready:
            os.read(self._woken, 1 << 16)
        return _STDIN in ready and os.isatty(_STDIN)

    def _read_keys(self, picture: Picture) -> bool:
        types = self.screen.types
        for event in self._keyboard.events():
            try:
                if isinstance(event, Pasted):
                    keys.paste(event.text, self.screen)
                elif not keys.press(event, picture, self.screen, self.actions):
                    return False
            except PawError as error:
                self.screen.notice = Span(str(error), "bold_red")
        if self.screen.types != types:
            self.feed.show_only(self.screen.types)
        return not self.actions.destination

    def _draw(self, picture: Picture | None) -> None:
        width, height = os.get_terminal_size(1)
        trouble = ""
        if self.feed.trouble:
            trouble = f"cannot read the session: {self.feed.trouble}"
        if picture:
            self._make_room(picture, height)
            self._display.draw(frame.render(picture, self.screen, self.jobs.progress() or trouble, width, height))
        else:
            self._display.draw(frame.waiting(trouble, width))

    def _make_room(self, picture: Picture, height: int) -> None:
        """Let a pane that is too low for its page fill the window for as long as the page is open."""
        page = self.screen.page
        tmux = picture.here.tmux
        pane = os.environ.get("TMUX_PANE")
        wanted = page is not None and (self._zoomed or page.length > height - 3)
        if wanted != self._zoomed and pane and tmux.holds_caller():
            self._zoomed = wanted
            unlike = f"#{{!=:#{{window_zoomed_flag}},{int(wanted)}}}"
            tmux.run("if-shell", "-F", "-t", pane, unlike, f"resize-pane -Z -t {pane}")

    def _wake(self) -> None:
        with suppress(BlockingIOError):
            os.write(self._waker, b".")
