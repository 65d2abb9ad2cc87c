"""The last resort for a message: one bracketed paste into an idle CLI, and one Enter."""

import os
import time
from collections.abc import Callable

from paw.agent import conversation
from paw.ai_clis import screen
from paw.ai_clis.profile import Profile
from paw.delivery import screens
from paw.errors import PawError
from paw.mail.deliveries import Handing
from paw.system import processes
from paw.system.tmux import Pane, Tmux, script

MAX_PASTE_BYTES = 100_000
MAX_LINE_BYTES = 1000  # a line-buffered terminal drops the rest of a longer line on macOS
CONFIRM_SECONDS = 3
LOADING_SECONDS = 2  # for which a first prompt must stay gone from the input line, unless a hook reports it


def paste(tmux: Tmux, pane: Pane, text: str, bracketed: bool = True) -> None:
    """tmux itself checks that the CLI still runs, so nothing can reach the shell that follows it.

    Enter goes this way too: send-keys would obey copy mode and synchronize-panes.
    """
    name = f"paw-{os.urandom(4).hex()}"
    put = script(["paste-buffer", "-d", "-b", name, "-t", pane.id, *(["-p"] if bracketed else [])])
    refuse = script(["delete-buffer", "-b", name], ["display-message", "-p", "exited"])
    running = "#{==:#{@paw_exit}#{pane_dead},0}"
    result = tmux.run(
        "load-buffer", "-b", name, "-", ";", "if-shell", "-F", "-t", pane.id, running, put, refuse, input=text
    )
    if result.code or result.out:
        tmux.run("delete-buffer", "-b", name)
        raise PawError(f"the CLI of {pane.label} is not running; `git paw restart` resumes it")


def submit(tmux: Tmux, pane: Pane, profile: Profile, handing: Handing) -> bool:
    """Type the message into an empty input line. False if it is still standing there."""
    by_line = processes.line_buffered(pane.tty)
    text = handing.text(MAX_PASTE_BYTES)
    if by_line and max(len(line.encode(errors="replace")) for line in text.split("\n")) > MAX_LINE_BYTES:
        text = handing.text(0)
    paste(tmux, pane, text.rstrip("\n"))
    handing.pasted(pane.launch)
    if by_line:
        return handing.submit(lambda: _enter(tmux, pane), pane.launch)
    if profile.look.boxed:  # an input box that is only slow to fill must not pass for one that has been sent
        _until(lambda: not (seen := _see(tmux, pane, profile)) or seen.draft, 10)
    pause_after_paste(pane, profile)
    return press_enter(tmux, pane, profile, handing)


def pause_after_paste(pane: Pane, profile: Profile) -> None:
    """A CLI takes an Enter that comes hard on a paste as part of it, so the gap is timed from its reading."""
    _until(lambda: not processes.unread_input(pane.tty), 10)
    time.sleep(profile.submit_delay_ms / 1000)


def press_enter(tmux: Tmux, pane: Pane, profile: Profile, handing: Handing) -> bool:
    """Press Enter, unless a dialog has opened meanwhile. Return True once the input line is seen to have emptied."""
    before = _see(tmux, pane, profile)
    # Our own text is the last thing on a scrolling screen, and may well look like a question.
    if not before or (profile.look.footer_lines and before.shows == "dialog"):
        return False

    def emptied() -> bool:
        seen = _see(tmux, pane, profile)
        return not seen or not seen.draft

    def in_doubt() -> bool:
        seen = _see(tmux, pane, profile)
        return bool(seen and (seen.draft or seen.shows == "dialog"))

    def send() -> bool:
        _enter(tmux, pane)
        if not _until(emptied, CONFIRM_SECONDS):
            return False
        # Codex may put a start-up dialog over its input line, and bring the text back afterwards.
        loading = profile.look.boxed and handing.batch[0].tag == conversation.FIRST
        if loading:
            _until(lambda: in_doubt() or not handing.is_queued(), LOADING_SECONDS)
        return not (loading and in_doubt())

    return handing.submit(send, pane.launch)


def _enter(tmux: Tmux, pane: Pane) -> bool:
    paste(tmux, pane, "\n", bracketed=False)
    return True


def _see(tmux: Tmux, pane: Pane, profile: Profile) -> screen.Reading | None:
    sight = screens.capture(tmux, [pane]).get(pane.id)
    return screen.read(sight.screen, profile.look, still=False) if sight else None


def _until(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not (met := condition()) and time.monotonic() < deadline:
        time.sleep(0.03)  # a terminal announces neither of the things that are waited for here
    return met
