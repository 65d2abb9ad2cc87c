"""The dashboard's terminal: it sleeps until a key, a resize or a new picture, and draws the lines that changed."""

import os
import select
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from blessed import Terminal

from paw.dashboard import frame, keys
from paw.dashboard.actions import Actions
from paw.dashboard.cells import Line, Span
from paw.dashboard.feed import Feed, Picture
from paw.dashboard.jobs import Jobs
from paw.dashboard.keyboard import PASTE_OFF, PASTE_ON, Keyboard, Pasted
from paw.dashboard.screen import Screen
from paw.errors import PawError
from paw.state.caller import Caller
from paw.state.project import Project
from paw.system import environment
from paw.system.bell import Listener
from paw.system.run import run_attended

AGEING_SECONDS, PROGRESS_SECONDS = 30, 0.5  # between redraws when idle, and while an action runs


def run(project: Project, caller: Caller) -> None:
    """Returns when the person quits, the terminal hangs up or the session is purged."""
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
        self.term, self.screen = Terminal(), Screen(project.name, shown, settings.broker_log.height_lines)
        self._woken, self._waker = os.pipe()
        os.set_blocking(self._waker, False)
        self.feed, self.jobs = Feed(project, caller, bell, self._wake), Jobs(project, self._wake)
        self.actions = Actions(project, caller, self.screen, self.jobs)
        self._drawn: list[Line] = []
        self._keyboard, self._zoomed = Keyboard(self.term), False

    def run(self) -> None:
        signal.set_wakeup_fd(self._waker, warn_on_full_buffer=False)
        signal.signal(signal.SIGWINCH, lambda *_: self._drawn.clear())
        threading.Thread(target=self.feed.run, daemon=True).start()
        while True:
            with self._whole_terminal():
                picture = self._converse()
            if not picture or not self.actions.destination:
                self.jobs.see_off()
                return
            env = {name: value for name, value in environment.inherited().items() if name != "TMUX"}
            run_attended([*picture.here.tmux.argv, "attach-session", "-t", self.actions.destination], env=env)
            self.actions.destination = None

    def _converse(self) -> Picture | None:
        """Until it is time to leave, or to lend the terminal to tmux."""
        while not self.feed.ended and os.isatty(0):
            while not self.jobs.finished.empty():
                self.jobs.finished.get()()
            picture = self.feed.picture
            self._draw(picture)
            timeout = PROGRESS_SECONDS if self.jobs.running else AGEING_SECONDS - time.time() % AGEING_SECONDS
            ready = select.select([self._woken, *[0] * bool(picture)], [], [], timeout)[0]
            if self._woken in ready:
                os.read(self._woken, 1 << 16)
            # Keys act on the picture that the person saw, not on one that has arrived since.
            if picture and 0 in ready and os.isatty(0) and not self._read_keys(picture):
                return picture
        return None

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
        term, (width, height) = self.term, os.get_terminal_size(1)
        trouble = self.feed.trouble and f"cannot read the session: {self.feed.trouble}"
        if picture:
            self._make_room(picture, height)
            lines = frame.render(picture, self.screen, self.jobs.progress() or trouble, width, height)
        else:
            lines = frame.waiting(trouble, width)
        drawn, self._drawn = self._drawn, lines
        output: list[str] = [] if len(drawn) == len(lines) else [term.clear]
        for number, line in enumerate(lines):
            if len(drawn) != len(lines) or line != drawn[number]:
                output += [term.move_yx(number, 0), term.clear_eol]
                output += [getattr(term, style)(text) if style else text for text, style in line]
        if output:
            print("".join(output), end="", flush=True)

    def _make_room(self, picture: Picture, height: int) -> None:
        """A pane too low for its page fills the window for as long as the page is open."""
        page, tmux, pane = self.screen.page, picture.here.tmux, os.environ.get("TMUX_PANE", "")
        wanted = bool(page and (self._zoomed or page.length > height - 3))
        if wanted != self._zoomed and pane and tmux.holds_caller():
            self._zoomed = wanted
            unlike = f"#{{!=:#{{window_zoomed_flag}},{int(wanted)}}}"
            tmux.run("if-shell", "-F", "-t", pane, unlike, f"resize-pane -Z -t {pane}")

    @contextmanager
    def _whole_terminal(self) -> Iterator[None]:
        self._drawn = []
        stack = ExitStack()
        for mode in (self.term.fullscreen, self.term.hidden_cursor, self.term.no_line_wrap, self.term.raw):
            stack.enter_context(mode())
        print(PASTE_ON, end="", flush=True)
        try:
            yield
        finally:
            if not os.isatty(1):  # it has hung up, so there is nothing to restore and nobody to tell
                os._exit(0)
            print(PASTE_OFF, end="", flush=True)
            stack.close()

    def _wake(self) -> None:
        with suppress(BlockingIOError):
            os.write(self._waker, b".")
