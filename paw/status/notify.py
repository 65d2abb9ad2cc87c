"""Gets the person's attention, within the limits that they have set. The text reaches each back end as data."""

import os
import sys
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Literal, NamedTuple

from paw.config.settings import Notifications
from paw.errors import PawError, UsageError
from paw.state import tables, trust
from paw.state.project import Project
from paw.system import environment
from paw.system.run import run, run_logged, which
from paw.system.text import one_line
from paw.system.tmux import Tmux

Priority = Literal["low", "normal", "high"]
DUPLICATE_SECONDS = 30
TIMEOUT_SECONDS = 15
MAX_TITLE = 100
MAX_MESSAGE = 1000
MINUTES_A_DAY = 24 * 60
# Why a notification was not sent.
DISABLED = "notifications are turned off"
DUPLICATE = "the same one was just sent"
QUIET = "these are quiet hours"
LIMITED = "the hourly limit has been reached"
UNSEEN = "there is no desktop notifier, and no terminal is attached to tmux"


class Notice(NamedTuple):
    title: str
    message: str
    priority: Priority
    at: float

    def repeats(self, past: "Notice") -> bool:
        return self._replace(at=past.at) == past and self.at - past.at < DUPLICATE_SECONDS


class Sent(NamedTuple):
    sent: bool
    backend: str | None = None
    reason: str | None = None


def send(
    project: Project, message: str, title: str = "git-paw", priority: Priority = "normal", env: Mapping[str, str] = {}
) -> Sent:
    """Notify the person. High priority passes quiet hours and the hourly limit.

    `env` is added for a notification command. Raise if the back end fails, which may take TIMEOUT_SECONDS.
    """
    notice = Notice(one_line(title, MAX_TITLE) or "git-paw", one_line(message, MAX_MESSAGE), priority, time.time())
    if not notice.message:
        raise UsageError("there is nothing to notify of: the message is empty")
    if not project.config.notifications.enabled:
        return Sent(False, reason=DISABLED)
    settings = trust.settings(project, "notifications").notifications
    recent = project.table(tables.NOTICES, Notice)
    key = os.urandom(8).hex()
    with project.db.transaction():  # counted before it is sent, so that callers at once cannot pass the limit
        for past_key, past in recent.items().items():
            if not 0 <= time.time() - past.at < 3600:
                recent.delete(past_key)
        reason = withheld(settings, notice, recent.all())
        if reason:
            return Sent(False, reason=reason)
        recent.put(key, notice)

    backend = None
    try:
        backend = _dispatch(project, settings, notice, env)
    finally:
        if not backend:
            recent.delete(key)
    if not backend:
        return Sent(False, reason=UNSEEN)
    return Sent(True, backend)


def withheld(settings: Notifications, notice: Notice, last_hour: list[Notice]) -> str | None:
    """Say why a notice is not to be sent, or return None if it is."""
    if any(notice.repeats(past) for past in last_hour):
        return DUPLICATE
    if notice.priority == "high":
        return None
    if _in_quiet_hours(settings, notice.at):
        return QUIET
    counted = [past for past in last_hour if past.priority != "high"]
    if 0 < settings.max_per_hour <= len(counted):
        return LIMITED
    return None


def _in_quiet_hours(settings: Notifications, moment: float) -> bool:
    if not settings.quiet_hours_start or not settings.quiet_hours_end:
        return False
    start = _minutes(settings.quiet_hours_start)
    end = _minutes(settings.quiet_hours_end)
    now = _minutes(time.strftime("%H:%M", time.localtime(moment)))
    return (now - start) % MINUTES_A_DAY < (end - start) % MINUTES_A_DAY  # they may span midnight


def _minutes(time_of_day: str) -> int:
    hours, minutes = time_of_day.split(":")
    return int(hours) * 60 + int(minutes)


def _dispatch(project: Project, settings: Notifications, notice: Notice, env: Mapping[str, str]) -> str | None:
    """Show a notice, and return the back end that did, if any."""
    if settings.command and settings.backend in ("auto", "command"):
        _run_command(project, settings.command, notice, env)
        return "command"
    if settings.backend == "auto":
        return _show_anywhere(project, notice)
    if settings.backend == "tmux":
        return _show_in_tmux(project, notice)
    command = _osascript(notice) if settings.backend == "macos" else _notify_send(notice)
    run(command, timeout=TIMEOUT_SECONDS)
    return settings.backend


def _show_anywhere(project: Project, notice: Notice) -> str | None:
    """Try the desktop, and then tmux."""
    with suppress(PawError):  # there is no desktop, as over SSH
        if sys.platform == "darwin":
            run(_osascript(notice), timeout=TIMEOUT_SECONDS)
            # osascript succeeds without showing anything unless Script Editor may send notifications.
            _show_in_tmux(project, notice)
            return "macos"
        if which("notify-send"):
            run(_notify_send(notice), timeout=TIMEOUT_SECONDS)
            return "notify-send"
    return _show_in_tmux(project, notice)


def _run_command(project: Project, command: str, notice: Notice, env: Mapping[str, str]) -> None:
    env = {
        **environment.inherited(),
        **env,
        "GIT_PAW_NOTIFY_TITLE": notice.title,
        "GIT_PAW_NOTIFY_MESSAGE": notice.message,
        "GIT_PAW_NOTIFY_PRIORITY": notice.priority,
    }
    with tempfile.TemporaryFile() as output:
        code = run_logged(["sh", "-c", command], output, cwd=project.root, env=env, timeout=TIMEOUT_SECONDS)
        if code:
            said = one_line(os.pread(output.fileno(), 2000, 0).decode(errors="replace"))
            raise PawError(f"the [notifications] command exited with status {code}: {said or 'it said nothing'}")


def _osascript(notice: Notice) -> list[str]:
    show = "display notification (item 2 of argv) with title (item 1 of argv)"
    if notice.priority == "high":
        show += ' sound name "Glass"'
    return ["osascript", "-e", "on run argv", "-e", show, "-e", "end run", "--", notice.title, notice.message]


def _notify_send(notice: Notice) -> list[str]:
    from html import escape

    # notify-send expands backslashes in the body, and the desktop reads it as markup.
    body = escape(notice.message, quote=False).replace("\\", "\\\\")
    urgency = "critical" if notice.priority == "high" else notice.priority
    return ["notify-send", "--app-name=git-paw", f"--urgency={urgency}", "--", notice.title, body]


def _show_in_tmux(project: Project, notice: Notice) -> str | None:
    """Show it on every terminal of the server, since the person may be in another session."""
    session = project.session
    tmux = Tmux(session.socket if session else None)
    clients = tmux.run("list-clients", "-F", "#{client_name}").out.splitlines()
    tmux.announce(f"{notice.title}: {notice.message}", clients)
    return "tmux" if clients else None
